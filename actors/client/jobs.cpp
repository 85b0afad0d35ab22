#include "actors/client/jobs.hpp"

#include <algorithm>

#include "actors/client/delivery.hpp"
#include "actors/merger.hpp"
#include "runtime/jobs/held_lease.hpp"
#include "runtime/propagation/propagation.hpp"

namespace shoal {

JobResult propagate(const Client& graph, const PropagateOptions& options,
                    const ResultTarget& target) {
  check_target(target);
  const Client pinned = graph.snapshot();
  const auto session = pinned.session();
  const ViewPtr view = session->view(true);
  const auto link = session->engine->job_link(*session, view.get());
  return session->on_this_thread([&](Control& control) {
    Propagation work(*view, *link, options, control, session->observer());
    const bool is_stored = !target.feature.empty();
    const bool row_is_key = !is_stored && target.row_ids.empty();
    PendingResult pending{
        {work.rows(), work.result_type(), work.node_type().name, true, {}, work.merge_bytes()},
        [&](MatrixMerge& merge) { work.run(merge, row_is_key); },
        [&](const Array& matrix) { work.run(matrix, row_is_key); }};
    ResultShape& shape = pending.shape;
    JobResult result{{shape.rows, shape.row_type.width()}};
    const auto send = [&](Upload& upload, const Buffer& empty_write) {
      const ViewPtr newest = graph.session()->view(true);
      result.matrix.nonzeros = work.store(upload, empty_write, newest->version());
    };
    const auto keep = [&] { work.keep_result(); };
    if (const auto version =
            is_stored ? store_from_servers(graph, target.feature, {&pending, 1}, keep, send)
                      : std::nullopt) {
      result.version = *version;
    } else {
      shape.keys = work.keys();
      if (row_is_key) shape.rows = rows_for_ids(shape.keys, work.node_type().id_kind);
      result = is_stored ? store_results(graph, target.feature, {&pending, 1})
                         : deliver_result(pinned, target, pending);
    }
    result.version = std::max(result.version, view->version());
    result.ran_on.assign(work.summary().ran_on.begin(), work.summary().ran_on.end());
    result.warnings.assign(work.summary().warnings.begin(), work.summary().warnings.end());
    return result;
  });
}

std::optional<MergeSummary> merge_files(const MergeRequest& request, const Observer& observer) {
  ActorHost host(request.threads);
  const std::unique_ptr<ActorHost, void (*)(ActorHost*)> ender(
      &host, [](ActorHost* actors) { actors->end(); });
  return merge_matrix_files(request, merge_settings(host, {}, observer));
}

std::vector<Survey> survey(const Client& graph, bool finds_devices) {
  const auto session = graph.session();
  const auto link = session->engine->job_link(*session);
  return session->on_this_thread(
      [&](Control& control) { return survey_servers(*link, finds_devices, control); });
}

std::vector<Vitals> vitals(const Client& graph) {
  const auto session = graph.session();
  if (session->engine->is_embedded()) return {};
  return session->on_this_thread([&](Control& control) {
    return fetch_vitals(*session->engine->job_link(*session), control);
  });
}

struct ResourceLease::State {
  std::shared_ptr<const Session> session;  // First, so that it outlives the rest.
  std::unique_ptr<HeldLease> lease;
};

ResourceLease::ResourceLease(const Client& graph, const LeaseTerms& terms)
    : state_(make_fork_safe<State>()) {
  const Session& session = *(state_->session = graph.session());
  const JobLink server = JobLink::to_nearest(session.engine->job_link(session));
  state_->lease = session.on_this_thread(
      [&](Control& control) { return std::make_unique<HeldLease>(server, terms, control); });
}

std::vector<std::string> ResourceLease::devices() const { return state_->lease->devices(); }

bool ResourceLease::is_held() const {
  return !state_->session->engine->closed() && state_->lease->is_held();
}

void ResourceLease::release() const {
  if (state_->session->engine->closed() || state_->session->engine->forked()) return;
  state_->session->on_this_thread([&](Control& control) { state_->lease->release(control); });
}

}  // namespace shoal
