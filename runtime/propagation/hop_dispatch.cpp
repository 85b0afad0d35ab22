#include "runtime/propagation/hop_dispatch.hpp"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "runtime/cluster/remote_rows.hpp"
#include "runtime/cluster/scatter.hpp"
#include "runtime/core/text.hpp"
#include "runtime/jobs/job_codec.hpp"
#include "runtime/matrix/tiling.hpp"

namespace shoal {
namespace {

std::uint64_t rows_per_task(std::uint64_t width) {
  return std::clamp<std::uint64_t>(band_cells / std::max<std::uint64_t>(width, 1), 1, sweep_keys);
}

}  // namespace

Request HopDispatch::request(const auto& fill, Columns columns) const {
  const auto addressed = [&](wire::Request::Builder whole) {
    auto out = whole.initJob().initPropagation();
    out.setId(id_);
    fill(out);
  };
  return link_.request(addressed, std::move(columns));
}

HopDispatch::HopDispatch(Link& link, PropagationPlan plan, Source& source, TaskSummary& summary)
    : link_(link),
      plan_(std::move(plan)),
      schema_(source.schema()),
      control_(source.control()),
      summary_(summary) {
  find_orders(source);
  open();
  std::set<std::uint32_t> listed;
  // Devices leave the last hop's rows on the servers too, to be looked up by key.
  const std::uint32_t tables = plan_.hops + (plan_.device >= DeviceChoice::opencl ? 1 : 0);
  for (std::uint32_t step = 0; step < tables; ++step) {
    const std::uint32_t type = plan_.node_type(step, schema_);
    if (listed.insert(type).second && !source.view().totals(control_).nodes[type].is_consecutive())
      fill({step}, [](std::uint64_t) {});
  }
}

void HopDispatch::find_orders(Source& source) {
  std::vector<Key> partitions;
  for (const Routes::Group& group : routes_->groups)
    partitions.insert(partitions.end(), group.partitions.begin(), group.partitions.end());
  for (std::uint32_t step = 0; step <= plan_.hops; ++step) {
    const std::uint32_t type = plan_.node_type(step, schema_);
    if (std::ranges::count(plan_.orders, type, &PropagationPlan::Order::node_type) > 0) continue;
    const NodeTotals& totals = source.view().totals(control_).nodes[type];
    const Buffer counts = source.count({false, type}, partitions);
    plan_.orders.push_back({type,
                            {partitions.begin(), partitions.end()},
                            {counts.as<std::uint64_t>().begin(), counts.as<std::uint64_t>().end()},
                            totals.is_consecutive(),
                            totals.min_key});
  }
}

void HopDispatch::open() {
  constexpr std::size_t cores_max = 30;
  renewals_ = link_.hold(request([](auto out) { out.setKeep(); }),
                         request([](auto out) { out.setClose(); }));
  const Request opening = request([&](auto out) { write_fields(plan_, out.initOpen()); });
  // A server may be a moment behind the version.
  Retry retry(Seconds(1));
  for (Ranks ranks = routes_->roster->ranks(); !ranks.empty();) {
    const Ranks asked = std::exchange(ranks, {});
    const std::vector<Outcome> outcomes = link_.call(asked, opening, control_);
    for (std::size_t i = 0; i < asked.size(); ++i) {
      const auto& error = outcomes[i].error;
      if (error && error->code() == Errc::not_ready && retry.pause(*error, control_)) {
        ranks.push_back(asked[i]);
      } else if (error && other_replica_may_help(outcomes[i])) {
        leave_out(asked[i], *error);
      } else {
        const auto opened = outcomes[i].get().message.read(
            [](auto in) { return read_as<Opened>(in.getJob().getOpened()); });
        memory_bytes_ = std::min(memory_bytes_, opened.memory_bytes);
        window_ = std::max(window_, 2 + std::min<std::size_t>(opened.cores, cores_max));
      }
    }
  }
  for (const Routes::Group& group : routes_->groups) std::ignore = remaining(group.holders);
}

void HopDispatch::leave_out(std::uint32_t rank, const Error& cause) {
  left_out_.emplace(rank, cause);
}

Ranks HopDispatch::remaining(const Ranks& ranks) const {
  Ranks found = ranks;
  std::erase_if(found, [&](std::uint32_t rank) { return left_out_.contains(rank); });
  if (!found.empty()) return found;
  // One that may come back is the best hope.
  const auto hopeful =
      std::ranges::find_if(ranks, [&](std::uint32_t rank) { return may_pass(left_out_.at(rank)); });
  throw Error(left_out_.at(hopeful == ranks.end() ? ranks.at(0) : *hopeful));
}

std::vector<HopDispatch::Backlog> HopDispatch::backlogs(std::uint32_t step) const {
  auto count = std::ranges::find(plan_.orders, plan_.node_type(step, schema_),
                                 &PropagationPlan::Order::node_type)
                   ->counts.begin();
  std::vector<Backlog> all;
  for (const Routes::Group& group : routes_->groups) {
    const std::uint64_t first = all.empty() ? 0 : all.back().end;
    const auto begin = std::exchange(count, count + std::ssize(group.partitions));
    all.push_back({first, std::accumulate(begin, count, first)});
  }
  return all;
}

TaskReport HopDispatch::read_report(const Reply& reply, bool is_hop) {
  auto report =
      reply.message.read([](auto in) { return read_as<TaskReport>(in.getJob().getTask()); });
  if (is_hop) summary_.ran_on.insert(printable(report.ran_on));
  for (const std::string& warning : report.warnings) summary_.warnings.insert(printable(warning));
  for (const TaskReport::Miss& miss : report.missed)
    leave_out(miss.rank, {errc_named(miss.code), printable(miss.message)});
  return report;
}

void HopDispatch::run(std::vector<Backlog> backlogs, std::uint64_t task_rows,
                      const Describe& describe, const Collect& collect) {
  const Inbox inbox;
  std::map<std::uint64_t, std::pair<Range, std::uint32_t>> sent;  // By tag, with the rank.
  std::map<std::uint32_t, std::size_t> loads;
  std::uint64_t tags = 0;
  std::uint32_t ranges = 0;
  const auto start = [&](std::size_t group) {
    Backlog& backlog = backlogs[group];
    if (backlog.again.empty() && backlog.first == backlog.end) return false;
    const std::uint32_t rank = std::ranges::min(remaining(routes_->groups[group].holders), {},
                                                [&](std::uint32_t each) { return loads[each]; });
    if (loads[rank] >= window_) return false;
    if (backlog.again.empty()) {
      const std::uint64_t count = std::min(task_rows, backlog.end - backlog.first);
      backlog.again.push_back({group, backlog.first, count, ranges++});
      backlog.first += count;
    }
    sent.emplace(tags, std::pair(backlog.again.back(), rank));
    link_.send(rank, describe(backlog.again.back()), inbox.slot(tags++));
    backlog.again.pop_back();
    ++loads[rank];
    return true;
  };
  std::size_t turn = 0;
  for (StallTimer stall(link_.timeout() * timeout_share);; control_.idle()) {
    for (std::size_t refusals = 0; refusals < backlogs.size();)
      refusals = start(turn++ % backlogs.size()) ? 0 : refusals + 1;
    if (sent.empty()) return;
    for (const auto& [tag, outcome] : inbox.take(wait_slice)) {
      const auto [range, rank] = sent.extract(tag).mapped();
      --loads[rank];
      stall.reset();
      if (outcome.error &&
          (other_replica_may_help(outcome) || outcome.error->code() == Errc::io_error)) {
        leave_out(rank, *outcome.error);
        backlogs[range.group].again.push_back(range);
      } else {
        collect(range, outcome.get());
      }
    }
    if (!sent.empty() && stall.has_expired(link_.progress())) {
      fail(Errc::timeout,
           "{} is up, but does not finish a task. Check its disk and memory, or raise the timeout.",
           link_.name(sent.begin()->second.second));
    }
  }
}

void HopDispatch::fill(const TableName& table, const Advance& advance) {
  const bool is_result = table.step == plan_.hops && !table.is_keys();
  const auto describe = [&](const Range& range) {
    const HopTask task{
        table, range.first, range.count,
        remaining(is_result ? routes_->groups[range.group].holders : routes_->roster->ranks())};
    return request([&](auto out) { write_fields(task, out.initTask()); });
  };
  run(backlogs(table.step), rows_per_task(table.width), describe,
      [&](const Range& range, const Reply& reply) {
        std::ignore = read_report(reply, table.step > 0 && !table.is_keys());
        advance(range.count);
      });
}

std::uint64_t HopDispatch::store(Upload& upload, const Buffer& shape, std::uint64_t newest_version,
                                 const Advance& advance) {
  const std::uint64_t task_rows = rows_per_task(plan_.input(schema_).type.width());
  std::uint64_t pieces = 0;
  for (const Backlog& backlog : backlogs(plan_.hops))
    pieces += divide_up(backlog.end - backlog.first, task_rows);
  const PieceOrder first = upload.delegate(pieces);
  const auto describe = [&](const Range& range) {
    const auto fill = [&](wire::PropagationCall::Builder call) {
      auto out = call.initStore();
      write_fields(PieceOrder{first.write, first.number + range.number, first.roster},
                   out.initPiece());
      out.setFirst(range.first);
      out.setCount(range.count);
      out.setNewestVersion(newest_version);
    };
    return request(fill, {shape});
  };
  // A task fails whichever server is missing, which says nothing of the one that ran it.
  const std::shared_ptr<void> restorer(nullptr,
                                       [this, before = left_out_](void*) { left_out_ = before; });
  std::uint64_t nonzeros = 0;
  run(backlogs(plan_.hops), task_rows, describe, [&](const Range& range, const Reply& reply) {
    nonzeros += read_report(reply, false).nonzeros;
    advance(range.count);
  });
  return nonzeros;
}

void HopDispatch::fetch(const TableName& table, std::span<const Key> keys, const Take& take) {
  const std::size_t row_bytes = table.width * size_of(plan_.result_type(schema_).dtype);
  Request asking = request([&](auto out) { write_fields(HopTask{table}, out.initTask()); });
  Scatter scatter = Scatter::of_tasks(
      link_, {plan_.version, std::move(asking), rows_per_task(table.width), window_}, keys);
  while (const auto block = scatter.next(control_)) {
    for (const Reply& reply : block->replies)
      std::ignore = read_report(reply, table.step > 0 && table.step <= plan_.hops);
    const std::vector<const char*> rows = rows_in_order(*block, row_bytes);
    Buffer joined = block->replies[0].columns[0];
    if (block->replies.size() > 1) {
      joined = pool_.take(rows.size() * row_bytes);
      for (std::size_t i = 0; i < rows.size(); ++i)
        std::memcpy(joined.data() + i * row_bytes, rows[i], row_bytes);
    }
    take(joined);
  }
}

}  // namespace shoal
