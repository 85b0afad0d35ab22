#include "actors/job.hpp"

#include <algorithm>
#include <utility>

#include "actors/merger.hpp"
#include "runtime/core/log.hpp"
#include "runtime/core/text.hpp"
#include "runtime/jobs/job_client.hpp"
#include "runtime/jobs/job_codec.hpp"

namespace shoal {
namespace {

JobActor::behavior_type job_actor(const std::shared_ptr<HostedJob>& job,
                                  const std::shared_ptr<Control>& work) {
  return {[job, work](JobCall& call) {
    const JobPayload payload = std::move(call.payload);
    Control control(work);
    payload.respond(reply_from([&] {
      return call.message.read([&](auto in) {
        return job->answer(in.getJob().getNamed(), payload.columns, payload.arrived_at, control);
      });
    }));
  }};
}

}  // namespace

NamedJobs::NamedJobs(ActorHost& actors, const std::filesystem::path& directory,
                     std::shared_ptr<Link> peers, std::shared_ptr<Control> work)
    : actors_(actors),
      surroundings_{merge_settings(actors, {0, directory}), std::move(peers)},
      work_(std::move(work)) {
  if (!surroundings_.peers) return;
  for (const auto& file : std::filesystem::directory_iterator(directory)) {
    if (file.path().extension() != JobJournal::extension) continue;
    try {
      const JobJournal journal(file.path());
      add(journal.head().id, printable(journal.head().name),
          std::make_shared<HostedJob>(journal, surroundings_), Seconds(0))
          ->second.is_wanted = false;
    } catch (const Error& error) {
      log(LogLevel::warning, fmt::format("A job is left out. {}", error.describe()));
    }
  }
}

NamedJobs::Entries::iterator NamedJobs::add(std::uint64_t id, std::string name,
                                            std::shared_ptr<HostedJob> job, Seconds now) {
  if (jobs_.size() == jobs_max)
    fail(Errc::limit_exceeded, "There are at most {} jobs at a time. Close one.", jobs_max);
  auto actor = spawn<caf::detached>(actors_.system(), job_actor, job, work_);
  return jobs_.emplace(id, Entry{std::move(name), std::move(job), std::move(actor), now}).first;
}

NamedJobs::Entries::iterator NamedJobs::find_named(const std::string& name) {
  return std::ranges::find_if(
      jobs_, [&](const auto& job) { return job.second.is_wanted && job.second.name == name; });
}

NamedJobs::Entries::iterator NamedJobs::find_or_add(wire::NamedCall::Reader call, Seconds now) {
  const std::string name = read_name(call.getName());
  const std::uint64_t id = call.getId();
  if (ended_.contains(id)) fail_unknown_job(name);
  const auto known = id == 0 ? find_named(name) : jobs_.find(id);
  if (known != jobs_.end()) return known;
  if (id == 0 || !(call.isCreate() || call.isCopy()))
    fail(Errc::not_found, "It has no job {}.", quote(name));
  if (call.isCreate() && find_named(name) != jobs_.end()) fail_job_exists(name);
  const JobJournal::Head head{id, 0, to_string(call.getName())};
  return add(id, name, std::make_shared<HostedJob>(head, surroundings_), now);
}

void NamedJobs::end(std::uint64_t id, Seconds now) {
  constexpr std::size_t ended_max = 65'536;
  if (const auto entry = jobs_.extract(id)) entry.mapped().job->discard();
  if (id != 0 && ended_.size() < ended_max) ended_.emplace(id, now);
}

void NamedJobs::hand(wire::NamedCall::Reader call, JobCall whole) {
  const Seconds now = whole.payload.arrived_at;
  std::unique_lock lock(mutex_);
  Reply reply = done_reply();
  if (call.isClose()) {
    end(call.getId(), now);
  } else if (Entry& entry = find_or_add(call, now)->second; call.isKeep()) {
    entry.kept_at = now;
    entry.is_wanted = true;
  } else if (const JournalState state = entry.job->state();
             call.isLocate() || (call.isCopy() && call.getCopy().getTerm() < state.term)) {
    // Not by its actor, which may itself be waiting for the caller's.
    reply = journal_reply(state);
  } else if (!entry.is_wanted && !call.isCopy()) {
    fail(Errc::not_ready, "It has restarted, and waits to hear from the owner of job {}.",
         quote(entry.name));
  } else {
    return tell(entry.actor, std::move(whole));
  }
  lock.unlock();
  whole.payload.respond(std::move(reply));
}

void NamedJobs::expire(Seconds now) {
  const std::scoped_lock lock(mutex_);
  for (auto next = jobs_.begin(); next != jobs_.end();) {
    const auto& [id, entry] = *next++;
    if (now - entry.kept_at > job_lifetime) end(std::uint64_t{id}, now);
  }
  std::erase_if(ended_, [&](const auto& job) { return now - job.second > 2 * job_lifetime; });
}

std::vector<JobProgress> NamedJobs::progress() const {
  const std::scoped_lock lock(mutex_);
  std::vector<JobProgress> all;
  for (const auto& [id, entry] : jobs_) {
    if (auto progress = entry.job->progress()) all.push_back(std::move(*progress));
  }
  std::ranges::sort(all, {}, &JobProgress::name);
  return all;
}

void NamedJobs::clear() {
  const std::scoped_lock lock(mutex_);
  jobs_.clear();
}

}  // namespace shoal
