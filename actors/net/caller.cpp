#include "actors/net/caller.hpp"

#include <capnp/rpc.capnp.h>
#include <capnp/serialize.h>
#include <kj/debug.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "runtime/core/wire.hpp"

namespace shoal {
namespace {

// For one connection.
constexpr std::size_t running_max = 4;
constexpr std::size_t running_tasks_max = 64;
constexpr std::size_t calls_max = 512;
constexpr std::size_t unsent_bytes_max = 16 * mebibyte;
constexpr std::size_t unsent_messages_max = 256;
constexpr int stuck_seconds_max = 20;

// For all of them together.
constexpr std::size_t all_calls_max = 4096;
constexpr std::size_t all_unsent_bytes_max = 512 * mebibyte;
constexpr std::size_t all_request_bytes_max = 256 * mebibyte;

// Smaller requests are bounded by their number, so that pings and polls always get in.
constexpr std::size_t small_request_bytes = mebibyte / 16;
constexpr std::size_t request_words_max = 16 * mebibyte / sizeof(capnp::word);

/// Whether its reply may be large. The others must not wait behind those, nor hold them up.
bool is_bulky(wire::Request::Reader request) {
  if (request.isJob() && request.getJob().isNamed()) {
    const auto call = request.getJob().getNamed();
    return call.isTiles() || call.isRows() || call.isSums();
  }
  return request.isPart() || request.isMap() || request.isPoll() || is_whole_read(request);
}

bool is_task(wire::Request::Reader request) {
  if (!request.isJob() || !request.getJob().isPropagation()) return false;
  const auto call = request.getJob().getPropagation();
  return call.isTask() || call.isStore();
}

/// Marks a call that stands in for one that there was no memory for.
constexpr std::uint32_t dropped_protocol = ~std::uint32_t{0};

/// It has the same question's number, so that its client gets the error as an ordinary answer.
Buffer stand_in_for(kj::ArrayPtr<const capnp::word> start) {
  capnp::SegmentArrayMessageReader dropped(kj::arrayPtr(&start, 1));
  const auto in = dropped.getRoot<capnp::rpc::Message>().getCall();
  capnp::MallocMessageBuilder message(64);
  auto out = message.initRoot<capnp::rpc::Message>().initCall();
  out.setQuestionId(in.getQuestionId());
  out.setInterfaceId(in.getInterfaceId());
  out.setMethodId(in.getMethodId());
  out.initTarget().setImportedCap(0);  // The gateway is a connection's only capability.
  out.initParams().getContent().initAs<wire::Gateway::CallParams>().initRequest().setProtocol(
      dropped_protocol);
  return Buffer::copy_of(to_bytes(capnp::messageToFlatArray(message).asBytes()));
}

/// Why a call is not taken, if it is not.
std::optional<Error> refusal_of(wire::Request::Reader request, bool is_busy) {
  if (request.getProtocol() == dropped_protocol) {
    return Error(Errc::out_of_memory,
                 "It has no memory for this request. Send less at a time, or give it more.");
  }
  if (request.totalSize().wordCount > request_words_max)
    return Error(Errc::limit_exceeded, "A whole read has at most 2,000,000 ids. Split it.");
  if (is_busy && !request.isPing())
    return Error(Errc::not_ready, "It has too many requests in flight.");
  return std::nullopt;
}

}  // namespace

class Caller::Capability final : public wire::Gateway::Server {
 public:
  explicit Capability(std::weak_ptr<Caller> caller) : caller_(std::move(caller)) {}

 protected:
  kj::Promise<void> call(CallContext context) override {
    const auto caller = caller_.lock();
    return caller ? caller->take(context) : kj::Promise<void>(kj::READY_NOW);
  }

 private:
  std::weak_ptr<Caller> caller_;
};

Caller::Caller(kj::Own<kj::AsyncIoStream> stream, GatewayState& gateway)
    : gateway_(gateway),
      channel_(kj::mv(stream), {gateway.message_bytes_max, gateway.load->pool,
                                std::bind_front(&Caller::admit, this),
                                std::bind_front(&Caller::inspect, this), stand_in_for}),
      network_(channel_, capnp::rpc::twoparty::Side::SERVER, Channel::unlimited()) {}

Caller::~Caller() { gateway_.load->unsent_bytes -= unsent_bytes_; }

kj::Promise<void> Caller::serve() {
  rpc_.emplace(capnp::makeRpcServer(network_, kj::heap<Capability>(weak_from_this())));
  return network_.onDisconnect().exclusiveJoin(watch(0, 0));
}

kj::Promise<void> Caller::watch(int seconds_open, int seconds_stuck) {
  constexpr int period = 2;
  const std::uint64_t progress = channel_.signs_of_life() + channel_.bytes_written();
  return gateway_.timer.afterDelay(period * kj::SECONDS).then([=, this] {
    const bool is_stuck = (channel_.is_mid_read() || network_.getCurrentQueueCount() > 0) &&
                          progress == channel_.signs_of_life() + channel_.bytes_written();
    if (next_id_ == 0 && seconds_open + period >= greeting_seconds)
      KJ_FAIL_REQUIRE("It sent no request.");
    if (is_stuck && seconds_stuck + period >= stuck_seconds_max) {
      KJ_FAIL_REQUIRE("It stopped in the middle of a message, or does not read its replies.");
    }
    return watch(std::min(seconds_open + period, greeting_seconds),
                 is_stuck ? seconds_stuck + period : 0);
  });
}

kj::Promise<std::shared_ptr<void>> Caller::admit(std::size_t bytes) {
  const auto again = [this, bytes] { return admit(bytes); };
  if (network_.getCurrentQueueCount() > unsent_messages_max) {
    return channel_.when_written(channel_.messages_written() + 1).then(again);
  }
  if (bytes <= small_request_bytes) return std::shared_ptr<void>();
  const auto all_bytes = gateway_.load->request_bytes += bytes;
  if (all_bytes > all_request_bytes_max) {
    gateway_.load->request_bytes -= bytes;
    return gateway_.timer.afterDelay(2 * kj::MILLISECONDS).then(again);
  }
  return std::shared_ptr<void>(
      nullptr, [load = gateway_.load, bytes](void*) { load->request_bytes -= bytes; });
}

// The RPC layer keeps a little for each question until the client finishes it, and has no limit.
void Caller::inspect(capnp::MessageReader& message) {
  const auto root = message.getRoot<capnp::rpc::Message>();
  open_questions_ += root.isCall() || root.isBootstrap() ? 1 : root.isFinish() ? -1 : 0;
  if (open_questions_ > static_cast<std::int64_t>(2 * all_calls_max) ||
      (root.isCall() && root.getCall().getParams().getCapTable().size() > 0)) {
    KJ_FAIL_REQUIRE("It leaves too many calls open, or passes capabilities.");
  }
}

kj::Promise<void> Caller::take(Context context) {
  const auto in = context.getParams();
  const bool is_busy = calls_.size() >= calls_max ||
                       std::cmp_greater(gateway_.load->calls.use_count(), all_calls_max);
  if (const auto error = refusal_of(in.getRequest(), is_busy)) {
    error_reply(*error).message.read([&](auto reply) { context.getResults().setReply(reply); });
    return kj::READY_NOW;
  }
  Request request{Message<wire::Request>::copy_of(in.getRequest())};
  request.columns = channel_.share(in.getColumns());
  Lane* const lane = is_task(in.getRequest())    ? &tasks_lane_
                     : is_bulky(in.getRequest()) ? &reads_lane_
                                                 : nullptr;
  // With columns, the request's bytes are held, and counted, by those.
  if (!request.columns.empty()) context.releaseParams();
  auto pair = kj::newPromiseAndFulfiller<void>();
  const std::uint64_t id = next_id_++;
  calls_.emplace(
      id, Call{context, kj::mv(pair.fulfiller), std::move(request), lane, gateway_.load->calls});

  if (lane != nullptr) {
    lane->queued.push_back(id);
    start_queued();
  } else {
    start(id);
  }
  return kj::mv(pair.promise);
}

void Caller::start_queued() {
  for (const auto& [lane, most] :
       {std::pair(&reads_lane_, running_max), std::pair(&tasks_lane_, running_tasks_max)}) {
    while (!lane->queued.empty() && lane->running < most && unsent_bytes_ < unsent_bytes_max) {
      // When the server is short of room, a connection gets one reply at a time.
      if (gateway_.load->unsent_bytes > all_unsent_bytes_max && lane->running + unsent_.size() > 0)
        break;
      ++lane->running;
      start(lane->queued.front());
      lane->queued.pop_front();
    }
  }
}

void Caller::start(std::uint64_t id) {
  Call& call = calls_.at(id);
  gateway_.service.handle(
      std::move(call.request),
      [mailbox = gateway_.mailbox, weak = weak_from_this(), id,
       claim = std::move(call.claim)](Reply reply) {
        mailbox->post([weak, id, reply = std::move(reply)] {
          if (const auto caller = weak.lock()) caller->finish(id, reply);
        });
      },
      Presence(weak_from_this()));
}

void Caller::finish(std::uint64_t id, const Reply& reply) {
  // Each column that is sent in place is a segment, and a message has a few hundred at most.
  constexpr std::size_t lent_bytes_min = 16384;
  constexpr unsigned lent_columns_max = 128;
  Call call = std::move(calls_.extract(id).mapped());

  if (call.lane != nullptr) --call.lane->running;
  auto out = call.context.getResults(
      capnp::MessageSize{reply.message.bytes().size() / sizeof(capnp::word) + 64, 0});
  reply.message.read([&](wire::Reply::Reader in) { out.setReply(in); });
  auto columns = out.initColumns(list_size(reply.columns));
  std::size_t bytes = reply.message.bytes().size();
  for (unsigned i = 0; i < columns.size(); ++i) {
    const auto data = to_data(reply.columns[i].chars());
    bytes += data.size();
    if (data.size() >= lent_bytes_min && data.size() % sizeof(capnp::word) == 0 &&
        i < lent_columns_max) {
      columns.adopt(i, capnp::Orphanage::getForMessageContaining(out).referenceExternalData(data));
    } else {
      columns.set(i, data);
    }
  }
  call.done->fulfill();
  unsent_.emplace(id, reply.columns);
  unsent_bytes_ += bytes;
  gateway_.load->unsent_bytes += bytes;
  // By the end of this turn of the loop, the RPC layer has queued the reply.
  tasks_.add(kj::evalLast([this] {
               return channel_.when_written(channel_.messages_written() +
                                            network_.getCurrentQueueCount());
             })
                 .then(
                     [this, id, bytes] {
                       unsent_.erase(id);
                       unsent_bytes_ -= bytes;
                       gateway_.load->unsent_bytes -= bytes;
                       start_queued();
                     },
                     [](const kj::Exception&) {}));
  start_queued();
}

}  // namespace shoal
