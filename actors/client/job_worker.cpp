#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "actors/client/jobs.hpp"
#include "actors/client/session.hpp"
#include "runtime/cluster/address.hpp"
#include "runtime/cluster/cluster_view.hpp"
#include "runtime/jobs/job_client.hpp"
#include "runtime/jobs/job_codec.hpp"

namespace shoal {

struct JobWorker::State {
  std::shared_ptr<const Session> session;
  std::unique_ptr<TaskRunner> runner;

  auto run(const auto& work) const {
    return session->on_this_thread([&](Control& control) { return work(*runner, control); });
  }
};

JobWorker::JobWorker(const OpenOptions& graph, const std::string& name,
                     const ClientOptions& options)
    : state_(make_fork_safe<State>()) {
  const std::string target = graph.target.value_or("");
  refuse_mistaken_address(target);
  const bool is_local = !names_cluster(target);
  std::shared_ptr<Engine> engine =
      is_local ? nullptr : Client::open(graph, options).session()->engine;
  for (StallTimer absence(options.timeout);; std::this_thread::sleep_for(wait_slice)) {
    options.observer.poll();
    try {
      if (!engine)
        engine = make_worker_engine(local_job_address(target, name), graph.threads, options);
      if (!engine)
        fail(Errc::unknown_job, "No process of this user runs a job {} on {}. Check both names.",
             quote(name), quote(target));
      const Session session{engine, options};
      const auto link = engine->job_link(session);
      RemoteJob job = session.on_this_thread(
          [&](Control& control) { return RemoteJob::find(link, name, is_local, control); });
      // The owner keeps the version, and a later schema describes it too.
      auto pin = std::make_shared<Pin>(std::make_shared<ClusterView>(
          link, Head{job.spec().version, engine->head(session).schema}));
      state_->session = std::make_shared<Session>(Session{engine, options, std::move(pin)});
      state_->runner = std::make_unique<TaskRunner>(std::move(job));
      return;
    } catch (const Error& error) {
      if (error.code() != Errc::unknown_job || absence.has_expired()) throw;
    }
  }
}

const JobSpec& JobWorker::spec() const { return state_->runner->job().spec(); }

Client JobWorker::graph() const { return Client(state_->session); }

std::optional<Task> JobWorker::next() const {
  return state_->run([](TaskRunner& runner, Control& control) { return runner.next(control); });
}

std::vector<std::string> JobWorker::devices() const { return state_->runner->devices(); }

void JobWorker::write_rows(std::span<const std::uint64_t> rows, std::uint64_t first_column,
                           std::uint64_t columns, std::string_view values) const {
  if (columns > 0)
    state_->run([&](TaskRunner& runner, Control& control) {
      runner.write({rows, values, first_column, columns}, control);
    });
}

void JobWorker::write_cells(std::span<const std::uint64_t> rows,
                            std::span<const std::uint64_t> columns, std::string_view values) const {
  state_->run([&](TaskRunner& runner, Control& control) {
    runner.write({rows, values, 0, 0, columns}, control);
  });
}

bool JobWorker::finish() const {
  return state_->run([](TaskRunner& runner, Control& control) { return runner.finish(control); });
}

void JobWorker::give_up(const std::string& cause) const {
  state_->run([&](TaskRunner& runner, Control& control) { runner.give_up(cause, control); });
}

Array JobWorker::rows(std::span<const std::uint64_t> rows) const {
  Buffer values = state_->run(
      [&](TaskRunner& runner, Control& control) { return runner.job().rows(rows, control); });
  return {{spec().dtype, {spec().columns}}, rows.size(), std::move(values)};
}

Array JobWorker::sums(std::span<const std::uint64_t> rows, std::span<const std::uint32_t> ends,
                      std::string_view weights) const {
  Buffer values = state_->run([&](TaskRunner& runner, Control& control) {
    return runner.job().sums(rows, ends, weights, control);
  });
  return {{spec().dtype, {spec().columns}}, ends.size(), std::move(values)};
}

void JobWorker::close() const { state_->session->engine->close(); }

}  // namespace shoal
