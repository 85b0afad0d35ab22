#include "actors/server/embedded_link.hpp"

#include <cstdint>
#include <functional>

#include "actors/net/gateway.hpp"

namespace shoal {
namespace {

class EmbeddedService final : public Service, public Transport {
 public:
  EmbeddedService(std::shared_ptr<JobHost> host, SnapshotPtr snapshot, const std::string& address)
      : host_(std::move(host)),
        snapshot_(std::move(snapshot)),
        status_{.cluster = fresh_id(),
                .roster = std::make_shared<Roster>(
                    Roster::fixed({1, 1, snapshot_->partitioner().count()}, {address})),
                .state = "serving",
                .version = snapshot_->version(),
                .commit = snapshot_->version(),
                .id = 1,
                .is_leader = true} {
    status_.schema = {snapshot_, &snapshot_->schema()};
  }

  [[nodiscard]] ClusterMap map() const { return {status_.roster, status_.cluster}; }

  void handle(Request request, Respond respond, Presence /*caller*/) override {
    try {
      const auto kind = request.message.read([](auto in) { return in.which(); });
      switch (kind) {
        case wire::Request::PING:
          return respond(make_reply([&](auto out) { out.setProgress(progress()); }));
        case wire::Request::STATUS: return respond(encode_status(status_));
        case wire::Request::PIN: return respond(done_reply());
        case wire::Request::PART:
        case wire::Request::JOB:
          return host_->handle(request, respond,
                               [&](std::uint64_t /*version*/) { return snapshot_; });
        default: fail(Errc::unsupported, "A job's worker can only read the graph.");
      }
    } catch (...) {
      respond(error_reply(current_error()));
    }
  }

  void send(const std::string& /*address*/, Request request,
            std::function<void(Outcome)> done) override {
    handle(std::move(request),
           [done = std::move(done)](Reply reply) { done(Outcome::of(std::move(reply))); }, {});
  }

  [[nodiscard]] std::uint64_t progress(bool /*with_relayed*/) const override { return progress(); }
  [[nodiscard]] std::uint64_t progress() const override { return host_->progress(); }
  [[nodiscard]] Traffic traffic() const override { return {}; }
  void close() override {}

 private:
  std::shared_ptr<JobHost> host_;
  SnapshotPtr snapshot_;
  ServerStatus status_;
};

}  // namespace

std::shared_ptr<Link> link_to_embedded(std::shared_ptr<JobHost> host, SnapshotPtr snapshot,
                                       Seconds timeout) {
  const auto service =
      std::make_shared<EmbeddedService>(std::move(host), std::move(snapshot), "this process");
  return std::make_shared<Link>(service, service->map(), timeout);
}

std::shared_ptr<void> expose_embedded(std::shared_ptr<JobHost> host, SnapshotPtr snapshot,
                                      const std::string& address) {
  struct Exposed {
    std::unique_ptr<Service> service;
    std::shared_ptr<void> gateway = {};
  };
  const auto exposed = std::make_shared<Exposed>(
      Exposed{std::make_unique<EmbeddedService>(std::move(host), std::move(snapshot), address)});
  GatewayOptions options;
  options.local_address = address;
  exposed->gateway = open_gateway(options, *exposed->service);
  return exposed;
}

}  // namespace shoal
