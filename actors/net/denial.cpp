#include "actors/net/denial.hpp"

#include <utility>

#include "actors/net/caller.hpp"

namespace shoal {
namespace {

class Denial final : public Service {
 public:
  Denial(const Error& error, std::function<void()> on_request)
      : reply_(error_reply(error)), on_request_(std::move(on_request)) {}

  void handle(Request /*request*/, Respond respond, Presence /*caller*/) override {
    on_request_();
    respond(reply_);
  }
  [[nodiscard]] std::uint64_t progress(bool /*with_relayed*/) const override { return 0; }

 private:
  Reply reply_;
  std::function<void()> on_request_;
};

}  // namespace

kj::Promise<void> deny(kj::Own<kj::AsyncIoStream> stream, const Error& error,
                       std::function<void()> on_request, kj::Timer& timer,
                       std::shared_ptr<EventThread::Mailbox> mailbox) {
  auto denial = kj::heap<Denial>(error, std::move(on_request));
  auto gateway =
      kj::heap<GatewayState>(GatewayState{*denial, timer, std::move(mailbox), mebibyte / 16});
  auto caller = std::make_shared<Caller>(kj::mv(stream), *gateway);
  auto served =
      caller->serve().exclusiveJoin(timer.afterDelay(Caller::greeting_seconds * kj::SECONDS));
  // Each outlives the one before it, which refers to it.
  return served.attach(kj::mv(caller)).attach(kj::mv(gateway)).attach(kj::mv(denial));
}

}  // namespace shoal
