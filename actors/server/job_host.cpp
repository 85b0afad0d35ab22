#include "actors/server/job_host.hpp"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <string>
#include <utility>

#include "runtime/jobs/job_codec.hpp"
#include "runtime/jobs/lease_service.hpp"
#include "runtime/resources/survey_codec.hpp"

namespace shoal {
namespace {

// Time is counted in ticks, so that a server that was suspended ends nobody's lease.
constexpr std::chrono::milliseconds tick(100);

WorkerActor::behavior_type worker_actor(const std::shared_ptr<Workspace>& scratch) {
  return {[scratch](WorkCall& order) {
    WorkPayload payload = std::move(order.payload);
    Reply reply = reply_from(
        [&] { return order.message.read([&](auto in) { return payload.work(in, *scratch); }); });
    // It is idle before the reply prompts the next request.
    payload.work = {};
    payload.claim.reset();
    payload.respond(std::move(reply));
  }};
}

}  // namespace

JobHost::JobHost(ActorHost& actors, Options options, std::shared_ptr<Control> work)
    : actors_(actors),
      options_(std::move(options)),
      work_(std::make_shared<Control>(std::move(work))),
      resources_(actors, options_.settings,
                 options_.is_embedded ? "" : options_.directory / "leases.json"),
      tables_(options_.directory, options_.is_embedded),
      hops_(resources_, tables_),
      named_jobs_(actors, options_.directory) {}

void JobHost::start_clock() { clock_ = std::jthread(std::bind_front(&JobHost::keep_time, this)); }

Seconds JobHost::now() const { return ticks_.load() * tick; }

void JobHost::keep_time(const std::stop_token& stop) {
  std::mutex mutex;
  std::condition_variable_any never;
  for (std::unique_lock lock(mutex);
       !never.wait_for(lock, stop, tick, [&] { return stop.stop_requested(); });) {
    ++ticks_;
    resources_.pass_time(now());
    tables_.expire(now());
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
  for (const Worker& worker : workers_) {
    while (worker.claims.use_count() > 1) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  workers_.clear();
  named_jobs_.clear();
  resources_.close();
}

void JobHost::give_to_worker(const Request& request, const Respond& respond, Work work) {
  constexpr std::size_t workers_max = 256;
  auto idle = std::ranges::find_if(
      workers_, [](const Worker& worker) { return worker.claims.use_count() == 1; });
  if (idle == workers_.end()) {
    if (workers_.size() == workers_max)
      fail(Errc::not_ready, "It has {} tasks under way.", workers_max);
    const auto scratch = std::make_shared<Workspace>(Workspace{actors_.buffers()});
    idle = workers_.insert(workers_.end(),
                           {spawn<caf::detached>(actors_.system(), worker_actor, scratch)});
  }
  const auto controlled = [work = std::move(work), parent = work_](wire::Request::Reader in,
                                                                   Workspace& scratch) {
    Control control(parent);
    return work(in, scratch, control);
  };
  tell(idle->actor, WorkCall{request.message, {controlled, respond, idle->claims}});
}

Survey JobHost::survey() {
  Survey survey = resources_.survey();
  survey.jobs = named_jobs_.progress();
  return survey;
}

Reply JobHost::answer_survey(bool finds_devices, Control& control) {
  for (const std::string& kind : resources_.catalog().kinds()) {
    if (finds_devices) resources_.devices(kind, control);
  }
  const Survey found = survey();
  return job_reply([&](wire::JobReply::Builder out) { write_survey(found, out.initSurvey()); });
}

void JobHost::handle(const Request& request, const Respond& respond,
                     const FindSnapshot& find_snapshot) {
  const std::scoped_lock lock(mutex_);
  if (is_closed_) fail(Errc::closed, "The server has stopped.");
  request.message.read(
      [&](wire::Request::Reader in) { route(in, request, respond, find_snapshot); });
}

void JobHost::answer_later(const Request& request, const Respond& respond,
                           std::function<Reply()> answer) {
  const std::scoped_lock lock(mutex_);
  if (is_closed_) fail(Errc::closed, "The server has stopped.");
  give_to_worker(request, respond,
                 [answer = std::move(answer)](wire::Request::Reader, Workspace&, Control&) {
                   return answer();
                 });
}

void JobHost::route(wire::Request::Reader in, const Request& request, const Respond& respond,
                    const FindSnapshot& find_snapshot) {
  using In = wire::Request::Reader;
  const auto later = [&](Work work) { give_to_worker(request, respond, std::move(work)); };
  const auto share_at = [&](std::uint64_t version) {
    return HeldShare{find_snapshot(version), options_.layout, options_.rank, lender_};
  };
  const Columns& columns = request.columns;
  if (in.isPart()) {
    return later([this, columns, share = share_at(in.getPart().getVersion())](
                     In whole, Workspace& work, Control& control) {
      const std::scoped_lock core(*actors_.cores());
      return serve_part(share, whole.getPart(), columns, work, control);
    });
  }
  switch (const auto job = in.getJob(); job.which()) {
    case wire::JobRequest::SURVEY:
      return later([this](In whole, Workspace&, Control& control) {
        return answer_survey(whole.getJob().getSurvey(), control);
      });
    case wire::JobRequest::TABLE:
      return later([this, columns](In whole, Workspace&, Control&) {
        tables_.take(whole.getJob().getTable(), columns, now());
        return done_reply();
      });
    case wire::JobRequest::HOP:
      return later([this, columns, share = share_at(job.getHop().getVersion())](
                       In whole, Workspace& work, Control& control) {
        return hops_.run(whole.getJob().getHop(), columns, share, work, control);
      });
    case wire::JobRequest::LEASE:
      if (job.getLease().getAction() == wire::LeaseRequest::Action::ACQUIRE) {
        return later([this](In whole, Workspace&, Control& control) {
          return acquire_for_client(whole.getJob().getLease(), resources_, control);
        });
      }
      if (job.getLease().getAction() == wire::LeaseRequest::Action::RELEASE)
        resources_.release(job.getLease().getId());
      // After a release, this finds the lease gone, and so answers once that has been recorded.
      return resources_.renew(
          job.getLease().getId(),
          [respond, action = job.getLease().getAction()](const Scheduler::Decision& decision) {
            respond(action == wire::LeaseRequest::Action::RELEASE ? done_reply()
                                                                  : grant_reply(decision));
          });
    case wire::JobRequest::NAMED:
      if (!job.getNamed().isCreate())
        return named_jobs_.hand(job.getNamed(), {request.message, {columns, respond, now()}});
      return later([this](In whole, Workspace&, Control&) {
        named_jobs_.create(whole.getJob().getNamed(), now());
        return done_reply();
      });
  }
  fail(Errc::unsupported, "The server does not know this request. Upgrade it.");
}

}  // namespace shoal
