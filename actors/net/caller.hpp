#pragma once

#include <capnp/rpc-twoparty.h>
#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <optional>

#include "actors/net/channel.hpp"
#include "actors/net/event_thread.hpp"
#include "messages/gateway.capnp.h"
#include "runtime/cluster/calls.hpp"

namespace shoal {

/// What all of a gateway's connections hold, on any thread.
struct GatewayLoad {
  BufferPool pool;
  /// Each request holds a copy until it is answered, which may be after its client has left.
  std::shared_ptr<void> calls = std::make_shared<char>();
  std::atomic<std::size_t> unsent_bytes = 0;
  std::atomic<std::size_t> request_bytes = 0;  ///< Of the large requests.
};

/// What the connections of one thread share.
struct GatewayState {
  Service& service;
  kj::Timer& timer;
  std::shared_ptr<EventThread::Mailbox> mailbox;
  std::size_t message_bytes_max = request_bytes_max;
  std::shared_ptr<GatewayLoad> load = std::make_shared<GatewayLoad>();
};

/// One client's connection to a gateway. It bounds what that client can make the server hold: a
/// client that does not read its replies is itself not read, and in the end is dropped.
class Caller : public std::enable_shared_from_this<Caller> {
 public:
  /// For the TLS handshake, and again for the first request.
  static constexpr int greeting_seconds = 10;

  Caller(kj::Own<kj::AsyncIoStream> stream, GatewayState& gateway);
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  ~Caller();

  /// Ends when the client leaves, and fails if it has to be dropped.
  [[nodiscard]] kj::Promise<void> serve();

 private:
  class Capability;
  using Context = capnp::CallContext<wire::Gateway::CallParams, wire::Gateway::CallResults>;

  /// Calls with large replies take turns. Tasks may wait long for a lease, so reads do not queue
  /// behind them.
  struct Lane {
    std::deque<std::uint64_t> queued;
    std::size_t running = 0;
  };

  struct Call {
    Context context;
    kj::Own<kj::PromiseFulfiller<void>> done;
    Request request;
    Lane* lane;
    std::shared_ptr<void> claim;
  };

  [[nodiscard]] kj::Promise<std::shared_ptr<void>> admit(std::size_t bytes);
  void inspect(capnp::MessageReader& message);
  [[nodiscard]] kj::Promise<void> take(Context context);
  void start(std::uint64_t id);
  void start_queued();
  void finish(std::uint64_t id, const Reply& reply);
  [[nodiscard]] kj::Promise<void> watch(int seconds_open, int seconds_stuck);

  GatewayState& gateway_;
  std::map<std::uint64_t, Columns> unsent_;  // First, so that it outlives the writes of it.
  std::size_t unsent_bytes_ = 0;
  Channel channel_;
  capnp::TwoPartyVatNetwork network_;
  std::optional<capnp::RpcSystem<capnp::rpc::twoparty::VatId>> rpc_;
  std::map<std::uint64_t, Call> calls_;
  Lane reads_lane_;
  Lane tasks_lane_;
  std::uint64_t next_id_ = 0;
  std::int64_t open_questions_ = 0;
  TaskErrorLog errors_;
  kj::TaskSet tasks_{errors_};
};

}  // namespace shoal
