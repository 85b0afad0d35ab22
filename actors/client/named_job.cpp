#include <algorithm>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>

#include "actors/client/delivery.hpp"
#include "actors/client/jobs.hpp"
#include "runtime/cluster/address.hpp"
#include "runtime/cluster/cluster_view.hpp"
#include "runtime/jobs/job_client.hpp"
#include "runtime/jobs/job_codec.hpp"

namespace shoal {

struct NamedJob::State {
  std::shared_ptr<const Session> session;  // First, so that its engine outlives the rest.
  RemoteJob job;
  std::mutex mutex;
  ViewPtr view;
  std::shared_ptr<void> renewals;
  std::shared_ptr<void> exposure;

  State(std::shared_ptr<const Session> of, ViewPtr version, RemoteJob remote)
      : session(std::move(of)), job(std::move(remote)), view(std::move(version)) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    if (renewals) job.server().post(job.addressed([](auto out) { out.setClose(); }));
  }

  void call(const RemoteJob::Describe& fill) const {
    session->on_this_thread([&](Control& control) { job.call(fill, control); });
  }
};

NamedJob::NamedJob(const Client& graph, const std::string& name, JobSpec spec) {
  if (name.empty()) fail(Errc::invalid_argument, "A job needs a name.");
  if (spec.dtype != DType::float32 && spec.dtype != DType::float64) {
    fail(Errc::invalid_argument, "A job's matrix is float32 or float64, not {}.",
         name_of(spec.dtype));
  }
  const auto session = graph.session();
  const ViewPtr view = session->view(true);
  spec.version = view->version();
  const auto link = session->engine->job_link(*session, view.get());
  state_ = make_fork_safe<State>(session, view, session->on_this_thread([&](Control& control) {
    return RemoteJob::place(link, name, std::move(spec), control);
  }));
  const RemoteJob& job = state_->job;
  // First, so that a job whose creation is interrupted is closed too.
  state_->renewals =
      job.server().keep_sending(job.addressed([](auto out) { out.setKeep(); }), job_lifetime);
  state_->call([&](wire::NamedCall::Builder out) { write_spec(job.spec(), out.initCreate()); });
  state_->exposure = session->engine->expose(*view, name);
}

std::string NamedJob::address() const { return state_->session->engine->address(); }

JobProgress NamedJob::progress() const {
  return state_->session->on_this_thread(
      [&](Control& control) { return state_->job.progress(control); });
}

void NamedJob::wait() const {
  const Session& session = *state_->session;
  StallTimer unattended(session.options.timeout);
  for (Seconds pause(0.001);; pause = std::min(2 * pause, wait_slice)) {
    const JobProgress now = progress();
    if (now.state == "done") return;
    session.options.observer.progress("Running tasks", now.iterations_done, now.iterations);
    if (now.state != "running") continue;
    if (now.running > 0) unattended.reset();
    if (unattended.has_expired(now.iterations_done) && now.running == 0) {
      fail(Errc::timeout,
           "No worker has worked on job {} for {} s. Attach one, or raise the timeout. The job "
           "goes on.",
           quote(now.name), session.options.timeout.count());
    }
    std::this_thread::sleep_for(pause);
  }
}

PendingResult NamedJob::await_result(const std::string& node_type,
                                     std::span<const Key> keys) const {
  const JobSpec& spec = state_->job.spec();
  if (!keys.empty() && keys.size() != spec.rows)
    fail(Errc::invalid_argument, "The job's matrix has {} rows, but there are {} ids.", spec.rows,
         keys.size());
  wait();
  return {
      {spec.rows, {spec.dtype, {spec.columns}}, node_type, !keys.empty(), keys, spec.memory_bytes},
      [this](MatrixMerge& to) {
        state_->session->on_this_thread(
            [&](Control& control) { state_->job.copy_result(to, control); });
      }};
}

JobResult NamedJob::deliver(const Client& graph, const ResultTarget& target,
                            const std::string& node_type, std::span<const Key> keys) const {
  check_target(target);
  if (!target.feature.empty())
    return {.version = store_together(graph, target.feature, {{this, node_type, keys}})};
  JobResult result = deliver_result(graph, target, await_result(node_type, keys));
  result.version = state_->job.spec().version;
  return result;
}

std::uint64_t NamedJob::store_together(const Client& graph, const std::string& feature,
                                       const std::vector<Part>& parts) {
  std::vector<PendingResult> results;
  results.reserve(parts.size());
  for (const Part& part : parts)
    results.push_back(part.job->await_result(part.node_type, part.keys));
  const auto send = [&](Upload& upload, const Buffer& empty_write) {
    for (const Part& part : parts) {
      const State& state = *part.job->state_;
      state.session->on_this_thread([&](Control& control) {
        state.job.send_result(upload, empty_write, part.node_type, part.keys, control);
      });
    }
  };
  const auto version = store_from_servers(graph, feature, results, {}, send);
  return version ? *version : store_results(graph, feature, results).version;
}

void NamedJob::cancel() const try {
  state_->call([](auto out) { out.setCancel(); });
} catch (const Error& error) {
  if (error.code() != Errc::job_cancelled) throw;
}

void NamedJob::close() const {
  const Engine& engine = *state_->session->engine;
  if (engine.forked()) return;
  std::unique_lock lock(state_->mutex);
  const ViewPtr view = std::move(state_->view);
  const std::shared_ptr<void> exposure = std::move(state_->exposure);
  if (!std::exchange(state_->renewals, nullptr) || engine.closed()) return;
  lock.unlock();
  // A host that is away lets it expire.
  const JobLink& hosts = state_->job.server();
  const Request closing = hosts.request(state_->job.addressed([](auto out) { out.setClose(); }));
  std::ignore = state_->session->on_this_thread(
      [&](Control& control) { return hosts.link()->call(hosts.ranks(), closing, control); });
}

}  // namespace shoal
