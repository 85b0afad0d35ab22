#include "runtime/jobs/job.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <numeric>

#include "runtime/core/text.hpp"
#include "runtime/core/wire.hpp"
#include "runtime/jobs/job_codec.hpp"
#include "runtime/jobs/result_pieces.hpp"

namespace shoal {

Job::Job(std::string name, const JobSpec& spec, MergeSettings settings)
    : name_(std::move(name)),
      spec_(spec),
      queue_(TaskPlan(spec.loop().size(), spec.partitioning), Seconds(spec.expiry_seconds),
             spec.tries),
      result_(spec.rows, spec.columns, spec.dtype, settings.spill.directory) {
  settings.spill.memory_bytes = spec.memory_bytes;
  merge_ = std::make_unique<MatrixMerge>(result_, rules(), std::move(settings));
}

// Mergers call these only once every task is done, when the queue no longer changes.
MergeRules Job::rules() const {
  MergeRules rules{spec_.accumulate, conflict_rule_named(spec_.on_conflict)};
  rules.part_of = [this](std::uint64_t attempt) {
    const auto task = queue_.task_of(attempt);
    return task ? std::optional(*task + 1) : std::nullopt;
  };
  rules.name_of = [this](std::uint64_t part) {
    return fmt::format("task {} ({})", part - 1, queue_.worker_of(part - 1));
  };
  rules.sums_repeats = [this](std::uint64_t /*part*/) { return spec_.accumulate; };
  return rules;
}

JobProgress Job::progress() const {
  const std::uint64_t iterations = spec_.loop().size();
  const char* const state = failure_                                 ? "failed"
                            : !merge_                                ? "done"
                            : queue_.iterations_done() == iterations ? "merging"
                                                                     : "running";
  return {name_, state, iterations, queue_.iterations_done(), queue_.running(), queue_.retries()};
}

Reply Job::state(bool holds_task, const Task& task) const {
  return job_reply([&](wire::JobReply::Builder reply) {
    auto out = reply.initState();
    write_fields(progress(), out);
    out.setNonzeros(nonzeros_);
    out.setHoldsTask(holds_task);
    out.setTask(task.number);
    out.setFirst(task.first);
    out.setCount(task.count);
  });
}

void Job::or_fail(const std::function<void()>& step) try { step(); } catch (...) {
  const Error error = current_error();
  merge_.reset();
  failure_.emplace(error.code(), fmt::format("Job {}: {}", quote(name_), error.what()));
  throw Error(*failure_);
}

void Job::give_up(std::uint64_t attempt, const std::string& cause) {
  ++changes_;
  writes_.erase(attempt);
  or_fail([&] { queue_.give_up(attempt, cause); });
}

Reply Job::answer(wire::NamedCall::Reader call, const Columns& columns, Seconds now,
                  Control& control) {
  constexpr std::size_t cause_bytes_max = 2000;
  if (failure_) throw Error(*failure_);
  const std::uint64_t attempt = call.getAttempt();
  const bool was_running = queue_.is_running(attempt);
  // A host that has taken over from a journal that was behind may lack some of an attempt's writes.
  const std::uint64_t expected = call.isWrite()    ? call.getWrite().getNumber()
                                 : call.isFinish() ? call.getWrites()
                                                   : 0;
  if (was_running && expected > writes_[attempt]) give_up(attempt, "");
  switch (call.which()) {
    case wire::NamedCall::ATTACH:
      return job_reply([&](wire::JobReply::Builder out) { write_spec(spec_, out.initSpec()); });
    case wire::NamedCall::ADVANCE: or_fail([&] { advance(); }); break;
    case wire::NamedCall::CANCEL:
      if (!merge_) break;
      ++changes_;
      or_fail([] { fail(Errc::job_cancelled, "It was cancelled."); });
      break;
    case wire::NamedCall::TAKE: {
      const auto task = queue_.take(attempt, read_name(call.getTake()), now);
      if (task && !was_running) ++changes_;
      return state(task.has_value(), task.value_or(Task{}));
    }
    case wire::NamedCall::WRITE:
      if (queue_.renew(attempt, now)) write(attempt, call.getWrite(), columns);
      [[fallthrough]];
    case wire::NamedCall::RENEW: return state(queue_.renew(attempt, now));
    case wire::NamedCall::FINISH:
      if (was_running) ++changes_;
      writes_.erase(attempt);
      return state(queue_.finish(attempt));
    case wire::NamedCall::GIVE_UP:
      if (was_running)
        give_up(attempt, printable(to_string(call.getGiveUp()).substr(0, cause_bytes_max)));
      break;
    case wire::NamedCall::TILES:
    case wire::NamedCall::ROWS:
    case wire::NamedCall::SUMS: require_result(control); return read(call, columns);
    default: break;
  }
  return state();
}

void Job::require_inside(std::span<const std::uint64_t> indices, std::uint64_t count,
                         std::string_view kind) const {
  for (const std::uint64_t index : indices) {
    if (index < count) continue;
    fail(Errc::invalid_argument, "There is no {} {} in the matrix of job {}, which is {} x {}.",
         kind, static_cast<std::int64_t>(index), quote(name_), spec_.rows, spec_.columns);
  }
}

void Job::write(std::uint64_t attempt, wire::NamedCall::Write::Reader in, const Columns& columns) {
  std::uint64_t& written = writes_[attempt];
  if (in.getNumber() < written) return;
  const bool has_cells = in.getColumns() == 0;
  expect_of_request(columns.size() == (has_cells ? 3 : 2), "columns");
  const auto rows = columns[0].as<const std::uint64_t>();
  require_inside(rows, spec_.rows, "row");
  const std::array ends{in.getFirstColumn(),
                        in.getFirstColumn() + std::min(in.getColumns() - 1, matrix_side_max)};
  const std::span<const std::uint64_t> listed =
      has_cells ? columns[2].as<const std::uint64_t>() : std::span<const std::uint64_t>(ends);
  require_inside(listed, spec_.columns, "column");
  const std::size_t row_bytes = size_of(spec_.dtype) * (has_cells ? 1 : in.getColumns());
  expect_of_request(!rows.empty() && columns[1].size() % rows.size() == 0 &&
                        columns[1].size() / rows.size() == row_bytes &&
                        (!has_cells || listed.size() == rows.size()),
                    "sizes");
  or_fail([&] {
    Cutter to = merge_->source(attempt);
    for (std::size_t i = 0, end = 0; i < rows.size(); i = end) {
      end = i + 1;
      if (has_cells) {
        to.add_cell(
            rows[i], listed[i],
            spec_.dtype == DType::float32 ? columns[1].as<float>()[i] : columns[1].as<double>()[i]);
        continue;
      }
      while (end < rows.size() && rows[end] == rows[end - 1] + 1) ++end;
      // Not shared, because the gateway counts a request's bytes for as long as they are held.
      to.add_dense({rows[i], ends[0], end - i, in.getColumns()}, spec_.dtype,
                   columns[1].slice(i * row_bytes, (end - i) * row_bytes), false);
    }
    to.flush();
  });
  ++written;
  ++changes_;
}

void Job::advance() {
  if (progress().state != "merging") return;
  for (const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
       merge_->write_next();) {
    if (std::chrono::steady_clock::now() > end) return;
  }
  nonzeros_ = merge_->finish().nonzeros;
  merge_.reset();
}

void Job::require_result(Control& control) {
  if (failure_) throw Error(*failure_);
  for (; progress().state == "merging"; control.checkpoint()) or_fail([&] { advance(); });
  if (merge_)
    fail(Errc::invalid_argument, "Job {} has no result yet. Wait for its tasks first.",
         quote(name_));
}

void Job::require_room(std::uint64_t rows) const {
  if (rows <= part_bytes_max / (spec_.columns * size_of(spec_.dtype))) return;
  fail(Errc::limit_exceeded, "A server reads at most {} of a result's rows at a time.",
       format_bytes(part_bytes_max));
}

Reply Job::read(wire::NamedCall::Reader call, const Columns& columns) const {
  if (call.isTiles()) {
    std::uint64_t entry = call.getTiles();
    Buffer entries = result_.entries(entry);
    return job_reply([&](wire::JobReply::Builder out) { out.setNextEntry(entry); },
                     {std::move(entries)});
  }
  expect_of_request(columns.size() == (call.isSums() ? 3 : 1), "rows");
  const auto rows = columns[0].as<const std::uint64_t>();
  require_inside(rows, spec_.rows, "row");
  if (call.isRows()) {
    require_room(rows.size());
    return done_reply({result_.rows(rows)});
  }
  const auto ends = columns[1].as<const std::uint32_t>();
  require_room(ends.size());
  expect_of_request(
      !ends.empty() && std::ranges::is_sorted(ends) && ends.back() == rows.size() &&
          (columns[2].size() == 0 || columns[2].size() == rows.size() * size_of(spec_.dtype)),
      "terms");
  return done_reply({result_.sums(rows, ends, columns[2])});
}

void Job::store(wire::NamedCall::Store::Reader call, const Columns& columns, const Link& peers,
                Control& control) {
  require_result(control);
  require_room(call.getCount());
  std::vector<std::uint64_t> rows(call.getCount());
  std::iota(rows.begin(), rows.end(), call.getFirst());
  require_inside(rows, spec_.rows, "row");
  const Buffer values = result_.rows(rows);
  send_result_piece(peers, read_as<PieceOrder>(call.getPiece()), columns[0],
                    to_string(call.getNodeType()),
                    columns[1].size() == 0 ? std::span(rows) : columns[1].as<Key>(),
                    {{spec_.dtype, {spec_.columns}}, rows.size(), values.data()}, control);
}

}  // namespace shoal
