#include "actors/dispatcher.hpp"

#include <utility>

#include "actors/replica_actor.hpp"

namespace shoal {
namespace {

/// Answers for an actor that ends with the request still in its mailbox.
Respond at_most_once(Respond respond) {
  struct Owed {
    Respond respond;

    explicit Owed(Respond to) : respond(std::move(to)) {}
    Owed(const Owed&) = delete;
    Owed& operator=(const Owed&) = delete;
    ~Owed() {
      if (respond) respond(error_reply({Errc::closed, ""}));
    }
  };
  return [owed = std::make_shared<Owed>(std::move(respond))](Reply reply) {
    if (owed->respond) std::exchange(owed->respond, {})(std::move(reply));
  };
}

void check_origin(wire::Request::Reader request, std::uint64_t cluster) {
  if (request.getProtocol() != protocol_version) {
    fail(Errc::wrong_cluster, "It speaks protocol {}, not {}. Run one release of Shoal everywhere.",
         protocol_version, request.getProtocol());
  }
  if (request.getCluster() != 0 && cluster != 0 && request.getCluster() != cluster) {
    fail(Errc::wrong_cluster,
         "It belongs to cluster {:016x}, not {:016x}. Check the address, and the server's "
         "directory.",
         cluster, request.getCluster());
  }
}

}  // namespace

Dispatcher::Dispatcher(const ClusterServerOptions& options, std::shared_ptr<Link> link)
    : actors_(options.threads),
      holdings_(std::make_shared<Holdings>(std::move(link), options.rank,
                                           absolute(options.directory), actors_.all_calls())),
      gatherers_(actors_.system(), actors_.threads() + 1, actors_.buffers(),
                 std::make_shared<CoreBudget>(actors_.threads() + 1)) {
  auto store =
      std::make_shared<ServerStore>(options.directory, holdings_->link->layout(), options.rank);
  replica_ = spawn_replica(
      actors_.system(),
      {holdings_, std::move(store), nullptr, actors_.cores(), actors_.threads(), {}, {}});
  ask<Answer<>>(replica_, Envelope<wire::OpenRequest>{empty_message<wire::OpenRequest>()}).get();
  if (options.rank == ClusterLayout::sequencer)
    coordinator_ = spawn_coordinator(actors_.system(), replica_);
}

void Dispatcher::tick() const {
  if (tick_claims_.use_count() == 1)
    tell(replica_, Tick{empty_message<wire::Tick>(), tick_claims_});
}

void Dispatcher::close() {
  if (closed_.exchange(true)) return;
  actors_.end();
  gatherers_.dismiss_all();
  if (coordinator_) dismiss(coordinator_);
  ask<Answer<>>(replica_, Envelope<wire::CloseRequest>{empty_message<wire::CloseRequest>()}).wait();
  holdings_->link->close();
  dismiss(replica_);
  holdings_->shelf.clear();
}

std::uint64_t Dispatcher::progress(bool with_relayed) const {
  return holdings_->work->ticks() + (with_relayed ? holdings_->relayed->ticks() : 0);
}

void Dispatcher::handle(Request request, Respond respond) {
  const Call call{request.message,
                  {std::move(request.columns), at_most_once(std::move(respond)), holdings_}};
  try {
    request.message.read([&](wire::Request::Reader in) { route(in, call); });
  } catch (...) {
    call.cargo.respond(error_reply(current_error()));
  }
}

void Dispatcher::route(wire::Request::Reader request, Call call) {
  const Respond& respond = call.cargo.respond;
  if (request.isPing())
    return respond(make_reply([&](auto out) { out.setProgress(progress(true)); }));
  if (closed_) fail(Errc::closed, "The server has stopped.");
  check_origin(request, holdings_->membership().cluster);
  switch (request.which()) {
    case wire::Request::STATUS:
      return respond(encode_status(holdings_->status(request.getStatus().getKnownVersion())));
    case wire::Request::STOP:
      holdings_->log(LogLevel::info, "A client asked it to stop");
      respond(done_reply());
      return holdings_->request_stop();
    case wire::Request::PIN:
      if (const auto pin = request.getPin(); pin.getRelease()) {
        holdings_->shelf.release(pin.getLease());
      } else {
        holdings_->shelf.pin(pin.getLease(), pin.getVersion(), SteadyClock::now());
      }
      return respond(done_reply());
    case wire::Request::PART:
    case wire::Request::PIECE: return actors_.readers().hand(std::move(call));
    case wire::Request::SAMPLE:
    case wire::Request::NEIGHBORS:
    case wire::Request::FEATURES:
    case wire::Request::STRING_IDS:
    case wire::Request::NODES:
    case wire::Request::RANDOM_NODES:
    case wire::Request::CHECK: return gatherers_.hand(std::move(call));
    case wire::Request::POLL:
    case wire::Request::PREPARE:
    case wire::Request::COMPACT: return tell(replica_, std::move(call));
    case wire::Request::WRITE:
      if (!coordinator_)
        fail(Errc::wrong_cluster, "Writes go to rank 0, and it is rank {}.", holdings_->rank);
      return tell(coordinator_, std::move(call));
    default: fail(Errc::unsupported, "The server does not know this request. Upgrade it.");
  }
}

}  // namespace shoal
