#include "runtime/propagation/hop_worker.hpp"

#include <algorithm>
#include <utility>

#include "runtime/cluster/cluster_view.hpp"
#include "runtime/core/text.hpp"
#include "runtime/jobs/job_codec.hpp"
#include "runtime/jobs/result_pieces.hpp"
#include "runtime/sampling/snapshot_view.hpp"

namespace shoal {
namespace {

/// The client may go by a later roster than the version does.
void require_holder(const Snapshot& snapshot, std::span<const Key> keys) {
  for (const Key key : keys) {
    const std::uint32_t partition = snapshot.partitioner().place(key).partition;
    if (snapshot.holds(partition)) continue;
    fail(Errc::not_ready, "It does not hold partition {} of version {}.", partition,
         snapshot.version());
  }
}

Buffer keys_of_rows(const OpenPropagation& job, std::uint32_t step, std::uint64_t first,
                    std::uint64_t count, Source& source) {
  const std::vector<Key> places = job.order(step).places(first, count);
  require_holder(*job.snapshot(), places);
  return source.keys_at({false, job.node_type(step)}, places);
}

void require_task_size(std::uint64_t rows, std::size_t row_bytes) {
  expect_of_request(rows > 0 && rows <= sweep_keys, "rows");
  if (rows * row_bytes > part_bytes_max)
    fail(Errc::limit_exceeded, "A task's result has at most {}.", format_bytes(part_bytes_max));
}

template <class T>
std::uint64_t count_nonzeros(const Buffer& values) {
  return values.as<T>().size() - static_cast<std::uint64_t>(std::ranges::count(values.as<T>(), 0));
}

Reply report_reply(const TaskReport& report, Columns columns = {}) {
  return job_reply([&](auto out) { write_fields(report, out.initTask()); }, std::move(columns));
}

}  // namespace

Reply HopWorker::answer(Call call, const Columns& columns, const SnapshotPtr& snapshot, Seconds now,
                        Workspace& work, Control& control) {
  if (call.isOpen()) {
    auto plan = read_as<PropagationPlan>(call.getOpen());
    plan.job = read_name(call.getOpen().getJob());
    const Opened opened{
        open_.open(call.getId(), std::move(plan), snapshot, now),
        static_cast<std::uint32_t>(std::min(resources_.survey().capacity[vcores_resource], 1e6))};
    return job_reply([&](auto out) { write_fields(opened, out.initOpened()); });
  }
  const std::shared_ptr<OpenPropagation> job = open_.find(call.getId());
  const SnapshotView view(job->snapshot());
  const auto source = view.open(work, control);
  if (call.isStore()) return store(*job, call.getStore(), columns, *source);
  expect_of_request(call.isTask(), "kind");
  return run(*job, read_as<HopTask>(call.getTask()), columns, *source);
}

Reply HopWorker::merge(Call call, const Columns& columns) {
  expect_of_request(columns.size() == 1, "columns");
  const auto block = call.getBlock();
  open_.find(call.getId())->put(read_as<TableName>(block.getTable()), block.getFirst(), columns[0]);
  return done_reply();
}

Reply HopWorker::run(OpenPropagation& job, const HopTask& task, const Columns& columns,
                     Source& source) {
  const bool replies = task.count == 0;
  expect_of_request(columns.size() == (replies ? 1 : 0), "keys");
  require_task_size(replies ? columns[0].as<Key>().size() : task.count, job.row_bytes(task.table));
  if (replies) require_holder(*job.snapshot(), columns[0].as<Key>());
  const Buffer keys =
      replies ? columns[0] : keys_of_rows(job, task.table.step, task.first, task.count, source);
  HopRunner::Run done = runner_.run({job, task, keys.as<Key>(), source});
  TaskReport report{std::move(done.ran_on), std::move(done.warnings)};
  if (replies) return report_reply(report, {done.values});
  report.missed = deliver(job, task, done.values, source.control());
  return report_reply(report);
}

std::vector<TaskReport::Miss> HopWorker::deliver(OpenPropagation& job, const HopTask& task,
                                                 const Buffer& rows, Control& control) const {
  expect_of_request(task.recipients.size() <= servers_max, "recipients");
  Ranks others = task.recipients;
  if (!peers_ || std::erase(others, peers_->nearest()) > 0) job.put(task.table, task.first, rows);
  if (!peers_) return {};
  const auto fill = [&](wire::Request::Builder request) {
    auto call = request.initJob().initPropagation();
    call.setId(job.id());
    auto out = call.initBlock();
    write_fields(task.table, out.initTable());
    out.setFirst(task.first);
  };
  const std::vector<Outcome> outcomes =
      peers_->call(others, peers_->request(fill, {rows}), control);
  std::vector<TaskReport::Miss> missed;
  for (std::size_t i = 0; i < others.size(); ++i) {
    if (const auto& error = outcomes[i].error)
      missed.push_back({others[i], std::string(name_of(error->code())), error->what()});
  }
  return missed;
}

Reply HopWorker::store(OpenPropagation& job, wire::StoreTask::Reader task, const Columns& columns,
                       Source& source) {
  expect_of_request(peers_ && columns.size() == 1, "write");
  const PropagationPlan& plan = job.plan();
  const ValueType type = plan.result_type(job.schema());
  require_task_size(task.getCount(), type.row_bytes());
  const Buffer keys = keys_of_rows(job, plan.hops, task.getFirst(), task.getCount(), source);
  const Buffer rows = job.result(task.getFirst(), task.getCount());
  if (task.getNewestVersion() != plan.version) {
    // Types are only ever appended, so the old schema names this one rightly.
    const ClusterView newest(peers_, {task.getNewestVersion(), {job.snapshot(), &job.schema()}});
    require_result_nodes(job.schema().node_types[job.node_type(plan.hops)].name, [&] {
      newest.open(source.work(), source.control())
          ->require_nodes(job.node_type(plan.hops), keys.as<Key>());
    });
  }
  send_result_piece(*peers_, read_as<PieceOrder>(task.getPiece()), columns[0], "", keys.as<Key>(),
                    {type, task.getCount(), rows.data()}, source.control());
  return report_reply({.nonzeros = type.dtype == DType::float32 ? count_nonzeros<float>(rows)
                                                                : count_nonzeros<double>(rows)});
}

}  // namespace shoal
