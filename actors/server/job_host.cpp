#include "actors/server/job_host.hpp"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <string>
#include <utility>

#include "actors/merger.hpp"
#include "messages/metrics.codec.h"
#include "runtime/core/machine.hpp"
#include "runtime/jobs/job_codec.hpp"
#include "runtime/jobs/lease_service.hpp"

namespace shoal {
namespace {

// Time is counted in ticks, so that a server that was suspended ends nobody's lease.
constexpr std::chrono::milliseconds tick(100);
constexpr std::uint64_t ticks_between_surveys = 5;

}  // namespace

WorkerActor::behavior_type JobHost::worker_actor(const std::shared_ptr<Workspace>& scratch,
                                                 JobHost* host) {
  return {[host, scratch](JobCall& call) {
    Reply reply = reply_from([&] {
      return call.message.read([&](auto in) { return host->answer(in, call.payload, *scratch); });
    });
    // It is idle before the reply prompts the next request.
    const Respond respond = std::exchange(call.payload, {}).respond;
    respond(std::move(reply));
  }};
}

JobHost::JobHost(ActorHost& actors, Options options, std::shared_ptr<Control> work)
    : actors_(actors),
      options_(std::move(options)),
      work_(std::make_shared<Control>(std::move(work))),
      resources_(actors, options_.settings,
                 options_.peers ? options_.directory / "leases.json" : ""),
      hops_(resources_, options_.directory, options_.peers),
      named_jobs_(actors, options_.directory, options_.peers, work_) {}

void JobHost::start_clock() { clock_ = std::jthread(std::bind_front(&JobHost::keep_time, this)); }

Seconds JobHost::now() const { return ticks_.load() * tick; }

void JobHost::keep_time(const std::stop_token& stop) {
  std::mutex mutex;
  std::condition_variable_any never;
  for (std::unique_lock lock(mutex);
       !never.wait_for(lock, stop, tick, [&] { return stop.stop_requested(); });) {
    ++ticks_;
    resources_.pass_time(now());
    if (options_.peers && ticks_ % ticks_between_surveys == 0)
      resources_.ask_peers(*options_.peers);
    if (hops_.propagations().expire(now())) resources_.free_device_memory();
    named_jobs_.expire(now());
  }
}

void JobHost::close() {
  {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(is_closed_, true)) return;
  }
  work_->cancel();
  clock_ = {};
  const auto await = [](const std::shared_ptr<void>& claims) {
    while (claims.use_count() > 1) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  };
  for (const Worker& worker : workers_) await(worker.claims);
  await(block_claims_);
  block_merger_ = nullptr;
  workers_.clear();
  named_jobs_.clear();
  resources_.close();
}

void JobHost::give_to_worker(JobCall call) {
  constexpr std::size_t workers_max = 256;
  auto idle = std::ranges::find_if(
      workers_, [](const Worker& worker) { return worker.claims.use_count() == 1; });
  if (idle == workers_.end()) {
    if (workers_.size() == workers_max)
      fail(Errc::not_ready, "It has {} tasks under way.", workers_max);
    const auto scratch = std::make_shared<Workspace>(Workspace{actors_.buffers()});
    scratch->disk->cache = actors_.disk_cache();
    idle = workers_.insert(workers_.end(),
                           {spawn<caf::detached>(actors_.system(), worker_actor, scratch, this)});
  }
  call.payload.claim = idle->claims;
  tell(idle->actor, std::move(call));
}

Survey JobHost::survey() {
  Survey survey = resources_.survey();
  survey.jobs = named_jobs_.progress();
  return survey;
}

Vitals JobHost::vitals() {
  return {{},
          survey(),
          steady_microseconds() - started_at_us_,
          resident_bytes(),
          actors_.duties().read()};
}

void JobHost::handle(const Request& request, const Respond& respond,
                     const FindSnapshot& find_snapshot) {
  const std::scoped_lock lock(mutex_);
  if (is_closed_) fail(Errc::closed, "The server has stopped.");
  JobCall call{request.message, {request.columns, respond, now()}};
  request.message.read([&](wire::Request::Reader in) {
    if (in.isPart()) call.payload.snapshot = find_snapshot(in.getPart().getVersion());
    if (!in.isJob()) return give_to_worker(std::move(call));
    const auto job = in.getJob();
    if (job.isLease() && job.getLease().getAction() != wire::LeaseRequest::Action::ACQUIRE)
      return resources_.hand(std::move(call));
    if (job.isNamed()) return named_jobs_.hand(job.getNamed(), std::move(call));
    if (job.isPropagation()) return route(job.getPropagation(), std::move(call), find_snapshot);
    give_to_worker(std::move(call));
  });
}

void JobHost::route(wire::PropagationCall::Reader request, JobCall call,
                    const FindSnapshot& find_snapshot) {
  if (request.isKeep()) hops_.propagations().keep(request.getId(), now());
  if (request.isClose()) hops_.propagations().close(request.getId());
  if (request.isKeep() || request.isClose()) return call.payload.respond(done_reply());
  if (request.isOpen()) call.payload.snapshot = find_snapshot(request.getOpen().getVersion());
  if (!request.isBlock()) return give_to_worker(std::move(call));
  if (!block_merger_) block_merger_ = spawn_block_merger(actors_, hops_);
  call.payload.claim = block_claims_;
  tell(block_merger_, std::move(call));
}

Reply JobHost::answer(wire::Request::Reader request, const JobPayload& payload,
                      Workspace& scratch) {
  Control control(work_);
  if (request.isPart()) {
    const std::scoped_lock core(*actors_.cores());
    return serve_part({payload.snapshot, lender_}, request.getPart(), payload.columns, scratch,
                      control);
  }
  if (request.isVitals()) {
    return make_reply([&](wire::Reply::Builder reply) {
      auto out = reply.initVitals();
      write_fields(vitals(), out);
      write_texts({duty::names.begin(), duty::names.end()}, out.initNames(list_size(duty::names)));
    });
  }
  switch (const auto job = request.getJob(); job.which()) {
    case wire::JobRequest::SURVEY:
      for (const std::string& kind : resources_.catalog().kinds()) {
        if (job.getSurvey()) resources_.devices(kind, control);
      }
      return job_reply([&](auto out) { write_fields(survey(), out.initSurvey()); });
    case wire::JobRequest::PROPAGATION:
      return hops_.answer(job.getPropagation(), payload.columns, payload.snapshot, now(), scratch,
                          control);
    case wire::JobRequest::LEASE: return acquire_for_client(job.getLease(), resources_, control);
    default:
      fail(Errc::unsupported,
           "The server does not know this request. Run one release of Shoal everywhere.");
  }
}

}  // namespace shoal
