#include "runtime/jobs/job_client.hpp"

#include <algorithm>
#include <cstring>
#include <thread>
#include <utility>

#include "runtime/jobs/job_codec.hpp"
#include "runtime/matrix/kept_matrix.hpp"

namespace shoal {
namespace {

constexpr std::size_t chunk_bytes = 4 * mebibyte;

auto with_state(const Reply& reply, const auto& use) {
  return reply.message.read([&](wire::Reply::Reader in) { return use(in.getJob().getState()); });
}

}  // namespace

JobLink::Describe RemoteJob::addressed(Describe fill, std::uint64_t attempt) const {
  return [this, fill = std::move(fill), attempt](wire::JobRequest::Builder request) {
    auto out = request.initNamed();
    out.setName(name_);
    out.setId(spec_.id);
    out.setAttempt(attempt);
    fill(out);
  };
}

RemoteJob RemoteJob::find(JobLink server, std::string name, Control& control) {
  RemoteJob job(std::move(server), std::move(name), {});
  job.spec_ = job.call([](auto out) { out.setAttach(); }, control).message.read([](auto in) {
    return read_spec(in.getJob().getSpec());
  });
  return job;
}

JobProgress RemoteJob::progress(Control& control) const {
  JobProgress progress = with_state(call([](auto out) { out.setAdvance(); }, control),
                                    [](auto in) { return read_as<JobProgress>(in); });
  progress.name = name_;
  return progress;
}

Buffer RemoteJob::rows(std::span<const std::uint64_t> rows, Control& control) const {
  const std::size_t row_bytes = spec_.columns * size_of(spec_.dtype);
  const std::size_t rows_at_once =
      divide_up(chunk_bytes, std::max(row_bytes, sizeof(std::uint64_t)));
  Buffer values = Buffer::allocate(rows.size() * row_bytes);
  for (std::size_t first = 0; first < rows.size(); first += rows_at_once) {
    const auto chunk = rows.subspan(first, std::min(rows_at_once, rows.size() - first));
    const Buffer part =
        call([](auto out) { out.setRows(); }, control, 0, {Buffer::copy_of(chunk)}).columns.at(0);
    expect_of_reply(part.size() == chunk.size() * row_bytes);
    std::memcpy(values.data() + first * row_bytes, part.data(), part.size());
  }
  return values;
}

void RemoteJob::copy_result(MatrixMerge& to, Control& control) const {
  Cutter values = to.source(1);
  std::uint64_t entry = 0;
  do {
    const Reply reply = call([&](auto out) { out.setTiles(entry); }, control);
    entry = reply.message.read([](auto in) { return in.getJob().getNextEntry(); });
    to.complete_rows(KeptMatrix::unpack(reply.columns.at(0), values));
  } while (entry != 0);
}

std::optional<Task> TaskRunner::next(Control& control) try {
  if (attempt_ != 0) fail(Errc::invalid_argument, "Finish a task before taking the next.");
  const JobSpec& spec = job_.spec();
  std::optional<Task> task;
  for (Seconds pause(0.001); !task; pause = std::min(2 * pause, Seconds(0.1))) {
    const std::uint64_t attempt = fresh_id();
    const Reply reply =
        job_.call([](auto out) { out.setTake(own_process_name()); }, control, attempt);
    const bool goes_on = with_state(reply, [&](wire::JobState::Reader in) {
      if (in.getHoldsTask()) task = {in.getTask(), in.getFirst(), in.getCount()};
      return in.getIterationsDone() < in.getIterations();
    });
    if (!goes_on) return std::nullopt;
    // The tasks that others hold may yet come back.
    if (task)
      attempt_ = attempt;
    else
      std::this_thread::sleep_for(pause);
  }
  writes_ = 0;
  renewals_ = job_.server().keep_sending(job_.addressed([](auto out) { out.setRenew(); }, attempt_),
                                         Seconds(spec.expiry_seconds));
  if (spec.need.empty()) return task;
  try {
    lease_ = std::make_unique<HeldLease>(
        job_.server().to_nearest(),
        LeaseTerms{spec.need, job_.name(), spec.bitstream, spec.expiry_seconds}, control);
  } catch (const Error& error) {
    abandon(error.describe());
    throw;
  } catch (...) {
    abandon("");
    throw;
  }
  return task;
} catch (const Error& error) {
  if (error.code() == Errc::unknown_job) return std::nullopt;
  throw;
}

void TaskRunner::abandon(const std::string& cause) {
  renewals_.reset();
  job_.server().post(
      job_.addressed([&](auto out) { out.setGiveUp(cause); }, std::exchange(attempt_, 0)));
}

void TaskRunner::write(const Block& block, Control& control) {
  if (attempt_ == 0) fail(Errc::invalid_argument, "The task has ended, and takes no more values.");
  const std::size_t row_bytes =
      size_of(job_.spec().dtype) * std::max<std::uint64_t>(block.columns, 1);
  if (block.values.size() != block.rows.size() * row_bytes ||
      (block.columns == 0 && block.cell_columns.size() != block.rows.size())) {
    fail(Errc::invalid_argument, "The values do not match the {} rows that are listed.",
         block.rows.size());
  }
  const std::size_t rows_at_once = divide_up(chunk_bytes, row_bytes + 2 * sizeof(std::uint64_t));
  for (std::size_t first = 0; first < block.rows.size(); first += rows_at_once, ++writes_) {
    const std::size_t count = std::min(rows_at_once, block.rows.size() - first);
    Columns columns{Buffer::copy_of(block.rows.subspan(first, count))};
    columns.push_back(Buffer::copy_of(block.values.substr(first * row_bytes, count * row_bytes)));
    if (block.columns == 0)
      columns.push_back(Buffer::copy_of(block.cell_columns.subspan(first, count)));
    const auto fill = [&](wire::NamedCall::Builder call) {
      auto out = call.initWrite();
      out.setNumber(writes_);
      out.setFirstColumn(block.first_column);
      out.setColumns(block.columns);
    };
    job_.call(fill, control, attempt_, std::move(columns));
  }
}

bool TaskRunner::end_attempt(const RemoteJob::Describe& fill, Control& control) try {
  if (attempt_ == 0) return false;
  const std::shared_ptr<void> renewals = std::move(renewals_);
  const std::uint64_t attempt = std::exchange(attempt_, 0);
  if (const auto lease = std::move(lease_)) lease->release(control);
  return with_state(job_.call(fill, control, attempt), [](auto in) { return in.getHoldsTask(); });
} catch (const Error& error) {
  if (error.code() == Errc::unknown_job) return false;
  throw;
}

bool TaskRunner::finish(Control& control) {
  return end_attempt([](auto out) { out.setFinish(); }, control);
}

void TaskRunner::give_up(const std::string& cause, Control& control) {
  end_attempt([&](auto out) { out.setGiveUp(cause); }, control);
}

}  // namespace shoal
