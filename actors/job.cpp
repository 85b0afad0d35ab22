#include "actors/job.hpp"

#include "actors/merger.hpp"
#include "runtime/core/text.hpp"
#include "runtime/jobs/job.hpp"
#include "runtime/jobs/job_client.hpp"
#include "runtime/jobs/job_codec.hpp"

namespace shoal {
namespace {

JobActor::behavior_type job_actor(const std::shared_ptr<Job>& job,
                                  const std::shared_ptr<NamedJobs::Shown>& shown) {
  return {[job, shown](JobCall& call) {
    JobPayload payload = std::move(call.payload);
    Reply reply = reply_from([&] {
      return call.message.read([&](auto in) {
        return job->answer(in.getJob().getNamed(), payload.columns, payload.arrived_at);
      });
    });
    {
      const std::scoped_lock lock(shown->mutex);
      shown->progress = job->progress();
    }
    payload.respond(std::move(reply));
  }};
}

}  // namespace

void NamedJobs::create(wire::NamedCall::Reader call, Seconds now) {
  const std::string name = read_name(call.getName());
  const JobSpec spec = read_spec(call.getCreate());
  const auto job = std::make_shared<Job>(name, spec, merge_settings(actors_, {0, directory_}));
  const std::scoped_lock lock(mutex_);
  if (const auto known = jobs_.find(name); known != jobs_.end()) {
    if (known->second.id == spec.id) return;
    fail(Errc::locked,
         "There is a job called {} already. Close it, or choose another name. A job whose owner "
         "has died goes after {} s.",
         quote(name), job_lifetime.count());
  }
  if (jobs_.size() == jobs_max)
    fail(Errc::limit_exceeded, "There are at most {} jobs at a time. Close one.", jobs_max);
  const auto shown = std::make_shared<Shown>();
  shown->progress = job->progress();
  jobs_.emplace(name, Entry{spec.id, spawn<caf::detached>(actors_.system(), job_actor, job, shown),
                            shown, now});
}

void NamedJobs::hand(wire::NamedCall::Reader call, JobCall whole) {
  const std::string name = read_name(call.getName());
  std::unique_lock lock(mutex_);
  const auto job = jobs_.find(name);
  const bool exists = job != jobs_.end() && (call.isAttach() || job->second.id == call.getId());
  if (!exists && !call.isClose()) {
    fail(Errc::unknown_job,
         "There is no job {}. It has yet to start, its owner has closed it or ended, or the leader "
         "has restarted or been replaced.",
         quote(name));
  }
  if (!call.isClose() && !call.isKeep()) return tell(job->second.actor, std::move(whole));
  if (call.isKeep()) job->second.kept_at = whole.payload.arrived_at;
  if (call.isClose() && exists) jobs_.erase(job);
  lock.unlock();
  whole.payload.respond(done_reply());
}

void NamedJobs::expire(Seconds now) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(jobs_, [&](const auto& job) { return now - job.second.kept_at > job_lifetime; });
}

std::vector<JobProgress> NamedJobs::progress() const {
  const std::scoped_lock lock(mutex_);
  std::vector<JobProgress> all;
  all.reserve(jobs_.size());
  for (const auto& [name, job] : jobs_) {
    const std::scoped_lock reading(job.shown->mutex);
    all.push_back(job.shown->progress);
  }
  return all;
}

void NamedJobs::clear() {
  const std::scoped_lock lock(mutex_);
  jobs_.clear();
}

}  // namespace shoal
