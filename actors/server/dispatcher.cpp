#include "actors/server/dispatcher.hpp"

#include <utility>

#include "actors/replica.hpp"
#include "runtime/cluster/tag_calls.hpp"
#include "runtime/core/numbers.hpp"

namespace shoal {
namespace {

/// None for those that only watch or wait, which would make an idle server look busy.
std::optional<std::size_t> duty_of(wire::Request::Reader request) {
  if (is_whole_read(request)) return duty::reads;
  switch (request.which()) {
    case wire::Request::MAP:
    case wire::Request::PART: return duty::reads;
    case wire::Request::WRITE:
    case wire::Request::PIECE:
    case wire::Request::PREPARE: return duty::writes;
    case wire::Request::COMPACT:
    case wire::Request::TAG:
    case wire::Request::CHECK: return duty::requests;
    case wire::Request::JOB:
      if (!request.getJob().isSurvey() && !request.getJob().isLease()) return duty::requests;
      [[fallthrough]];
    default: return std::nullopt;
  }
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

Dispatcher::Dispatcher(const ClusterServerOptions& options, std::shared_ptr<Link> link,
                       std::shared_ptr<Store> store, MemberSettings member)
    : actors_(options.threads, 0,
              options.feature_cache.empty()
                  ? std::nullopt
                  : std::optional(parse_byte_size(options.feature_cache))),
      server_(std::make_shared<ServerContext>(std::move(link), store->identity().id,
                                              absolute(options.directory), actors_.all_calls())),
      gatherers_(actors_.system(), actors_.threads() + 1, actors_.buffers(),
                 std::make_shared<CoreBudget>(actors_.threads() + 1), actors_.disk_cache()) {
  Settings settings = Settings::read(options.config);
  if (!options.job_capacity.empty()) settings.set("", "job-capacity", options.job_capacity);
  JobHost::Options host{std::move(settings), absolute(options.directory), server_->link};
  jobs_ = std::make_unique<JobHost>(actors_, std::move(host), server_->work);
  replica_ = open_replica(actors_, server_, std::move(store), std::move(member));
}

void Dispatcher::tick() const {
  if (tick_claims_.use_count() == 1)
    tell(replica_, Tick{empty_message<wire::Tick>(), tick_claims_});
}

void Dispatcher::close() {
  if (closed_.exchange(true)) return;
  actors_.end();
  jobs_->close();
  gatherers_.dismiss_all();
  close_replica(replica_);
  server_->link->close();
  dismiss(replica_);
  server_->versions.clear();
}

std::uint64_t Dispatcher::progress(bool with_relayed) const {
  return server_->work->ticks() + (with_relayed ? server_->relayed->ticks() : 0);
}

Vitals Dispatcher::vitals() const {
  Vitals vitals = jobs_->vitals();
  vitals.status = server_->status(0);
  vitals.missing_replicas = server_->member.health().missing_replicas;
  return vitals;
}

Respond Dispatcher::measured(wire::Request::Reader request, Respond respond) const {
  const auto kind = duty_of(request);
  if (!kind) return respond;
  struct Calls {
    Meters::Call any;
    Meters::Call own;
  };
  const auto& meters = actors_.duties().meters();
  const auto calls = std::make_shared<std::unique_ptr<Calls>>(
      new Calls{{meters, duty::requests}, {*kind == duty::requests ? nullptr : meters, *kind}});
  return [calls, respond = std::move(respond)](Reply reply) {
    if (const auto ended = std::move(*calls);
        !reply.message.read([](auto in) { return in.isError(); })) {
      std::uint64_t bytes = 0;
      for (const Buffer& column : reply.columns) bytes += column.size();
      ended->any.deliver(bytes);
      ended->own.deliver(bytes);
    }
    respond(std::move(reply));
  };
}

void Dispatcher::handle(Request request, Respond respond, Presence caller) {
  try {
    request.message.read([&](wire::Request::Reader in) {
      respond = exactly_once(measured(in, respond));
      route(in,
            {request.message, {std::move(request.columns), respond, server_, std::move(caller)}});
    });
  } catch (...) {
    respond(error_reply(current_error()));
  }
}

void Dispatcher::fail_unformed() const {
  const std::string problem = server_->member.health().etcd_problem;
  if (!problem.empty()) fail(Errc::not_ready, "It has not found its cluster. {}", problem);
  const ClusterLayout layout = server_->member.report().registration.layout;
  fail(Errc::not_ready,
       "Its cluster forms once {} have started with the same --etcd, --name, --replicas and "
       "--partitions.",
       counted(layout.servers > 0 ? layout.servers : layout.replicas, "server"));
}

void Dispatcher::route(wire::Request::Reader request, Call call) {
  const Respond& respond = call.payload.respond;
  if (request.isPing())
    return respond(make_reply([&](auto out) { out.setProgress(progress(true)); }));
  if (closed_) fail(Errc::closed, "The server has stopped.");
  check_origin(request, server_->membership().cluster);
  if (server_->link->roster()->members.empty() && !request.isStop()) fail_unformed();
  if (is_whole_read(request)) return gatherers_.hand(std::move(call));
  switch (request.which()) {
    case wire::Request::STATUS: return respond(server_->status(request.getStatus()));
    case wire::Request::TAGS: return respond(encode_tags(server_->versions.tags()));
    case wire::Request::PINS: return respond(server_->pins());
    case wire::Request::DRAIN:
      server_->member.request_drain(request.getDrain());
      return respond(done_reply());
    case wire::Request::STOP:
      server_->log(LogLevel::info, "A client asked it to stop");
      respond(done_reply());
      return server_->request_stop();
    case wire::Request::PIN:
      if (const auto pin = request.getPin(); pin.getRelease()) {
        server_->versions.release(pin.getLease());
      } else {
        server_->versions.pin(pin.getLease(), pin.getVersion(), SteadyClock::now());
      }
      return respond(done_reply());
    case wire::Request::JOIN_EPOCH: return respond(server_->join_epoch(request.getJoinEpoch()));
    case wire::Request::MAP:
    case wire::Request::PART:
    case wire::Request::DISK_BYTES:
    case wire::Request::PIECE: return actors_.readers().hand(std::move(call));
    case wire::Request::CHECK: return gatherers_.hand(std::move(call));
    case wire::Request::VITALS:
    case wire::Request::JOB:
      return jobs_->handle({call.message, call.payload.columns}, respond,
                           [&](std::uint64_t version) { return server_->versions.at(version); });
    case wire::Request::POLL:
    case wire::Request::PREPARE:
    case wire::Request::TAG:
    case wire::Request::UNTAG:
    case wire::Request::ERASE_LOG:
    case wire::Request::COMPACT: return tell(replica_, std::move(call));
    case wire::Request::WRITE:
      if (server_->link->roster()->is_fixed() && server_->id != 1)
        fail(Errc::wrong_cluster, "Writes go to rank 0, and it is rank {}.", server_->id - 1);
      return tell(replica_, std::move(call));
    default: fail(Errc::unsupported, "The server does not know this request. Upgrade it.");
  }
}

}  // namespace shoal
