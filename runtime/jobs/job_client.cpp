#include "runtime/jobs/job_client.hpp"

#include <algorithm>
#include <cstring>
#include <thread>
#include <utility>

#include "runtime/core/text.hpp"
#include "runtime/jobs/job_codec.hpp"
#include "runtime/matrix/kept_matrix.hpp"

namespace shoal {
namespace {

constexpr std::size_t chunk_bytes = 4 * mebibyte;

auto with_state(const Reply& reply, const auto& use) {
  return reply.message.read([&](wire::Reply::Reader in) { return use(in.getJob().getState()); });
}

}  // namespace

void fail_unknown_job(const std::string& name) {
  fail(Errc::unknown_job,
       "There is no job {}. It has yet to start, its owner has closed it or ended, or every server "
       "that had it is gone.",
       quote(name));
}

void fail_job_exists(const std::string& name) {
  fail(Errc::locked,
       "There is a job called {} already. Close it, or choose another name. A job whose owner has "
       "died goes after {} s.",
       quote(name), job_lifetime.count());
}

JobLink::Describe RemoteJob::addressed(Describe fill, std::uint64_t attempt) const {
  return [this, fill = std::move(fill), attempt](wire::JobRequest::Builder request) {
    auto out = request.initNamed();
    out.setName(name_);
    out.setId(spec_.id);
    out.setAttempt(attempt);
    fill(out);
  };
}

Reply RemoteJob::call(Describe fill, Control& control, std::uint64_t attempt,
                      Columns columns) const {
  const Link& link = *server_.link();
  const Ranks& hosts = server_.ranks();
  const Request whole = server_.request(addressed(std::move(fill), attempt), std::move(columns));
  for (Retry retry(link.timeout());;) {
    std::optional<Error> hope;
    for (std::size_t tries = 0, host = *running_on_; tries < hosts.size(); ++tries, ++host) {
      Outcome outcome = link.call(hosts[host % hosts.size()], whole, control);
      if (!outcome.error) {
        *running_on_ = host % hosts.size();
        return std::move(outcome.reply);
      }
      if (serves_one_job_ && outcome.nobody_listens) fail_unknown_job(name_);
      if (outcome.error->code() == Errc::not_found) continue;
      if (!outcome.may_pass()) throw Error(*outcome.error);
      // A search by name asks every server, and most never had the job.
      if (spec_.id != 0 || outcome.error->code() == Errc::not_ready) hope = outcome.error;
    }
    if (!hope) fail_unknown_job(name_);
    if (!retry.pause({Errc::not_ready, ""}, control)) throw Error(*hope);
  }
}

RemoteJob RemoteJob::place(const std::shared_ptr<Link>& link, std::string name, JobSpec spec,
                           Control& control) {
  Ranks ranks = link->roster()->ranks();
  std::ranges::rotate(ranks, std::ranges::find(ranks, link->leader()));
  const RemoteJob any({link, ranks}, name, {});
  const Request asking = any.server_.request(any.addressed([](auto out) { out.setLocate(); }));
  for (Retry retry(link->timeout()); spec.hosts.empty();) {
    const std::vector<Outcome> outcomes = link->call(ranks, asking, control);
    std::optional<Error> failure;
    for (std::size_t i = 0; i < ranks.size(); ++i) {
      const auto& error = outcomes[i].error;
      if (!error) fail_job_exists(name);
      if (error->code() != Errc::not_found) failure = error;
      if (error->code() == Errc::not_found && spec.hosts.size() < link->layout().replicas)
        spec.hosts.push_back(ranks[i]);
    }
    if (spec.hosts.empty() && failure) retry.pause_or_throw(*failure, control);
  }
  spec.id = fresh_id();
  return {{link, spec.hosts}, std::move(name), spec};
}

RemoteJob RemoteJob::find(const std::shared_ptr<Link>& link, std::string name, bool serves_one_job,
                          Control& control) {
  const RemoteJob any({link, link->roster()->ranks()}, name, {}, serves_one_job);
  const JobSpec spec =
      any.call([](auto out) { out.setAttach(); }, control).message.read([](auto in) {
        return read_spec(in.getJob().getSpec());
      });
  expect_of_reply(!spec.hosts.empty());
  return {{link, spec.hosts}, std::move(name), spec, serves_one_job};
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

Buffer RemoteJob::sums(std::span<const std::uint64_t> rows, std::span<const std::uint32_t> ends,
                       std::string_view weights, Control& control) const {
  constexpr std::size_t terms_max = chunk_bytes / sizeof(std::uint64_t);
  const std::size_t size = size_of(spec_.dtype);
  const std::size_t row_bytes = spec_.columns * size;
  if (!std::ranges::is_sorted(ends) || (ends.empty() ? 0 : ends.back()) != rows.size() ||
      (!weights.empty() && weights.size() != rows.size() * size))
    fail(Errc::invalid_argument, "The ends and the weights do not match the {} rows.", rows.size());
  Buffer values = Buffer::allocate(ends.size() * row_bytes);
  // A hub's terms take several calls, whose sums are added up here.
  bool is_continued = false;
  for (std::size_t sum = 0, term = 0; sum < ends.size();) {
    std::vector<std::uint32_t> own_ends;
    do {
      own_ends.push_back(static_cast<std::uint32_t>(
          std::min<std::size_t>(ends[sum + own_ends.size()] - term, terms_max)));
    } while (sum + own_ends.size() < ends.size() && own_ends.back() < terms_max &&
             own_ends.size() * row_bytes < chunk_bytes);
    const std::size_t terms = own_ends.back();
    Columns columns{
        Buffer::copy_of(rows.subspan(term, terms)), Buffer::copy_of(std::span(own_ends)),
        Buffer::copy_of(weights.empty() ? "" : weights.substr(term * size, terms * size))};
    const Buffer part =
        call([](auto out) { out.setSums(); }, control, 0, std::move(columns)).columns.at(0);
    expect_of_reply(part.size() == own_ends.size() * row_bytes);
    const auto keep = [&]<class T>(T) {
      T* const to = values.as<T>().data() + sum * spec_.columns;
      const std::size_t added = is_continued ? spec_.columns : 0;
      std::transform(to, to + added, part.as<T>().begin(), to, std::plus());
      std::ranges::copy(part.as<T>().subspan(added), to + added);
    };
    spec_.dtype == DType::float32 ? keep(float{}) : keep(double{});
    term += terms;
    sum += own_ends.size();
    is_continued = term < ends[sum - 1];
    if (is_continued) --sum;
  }
  return values;
}

void RemoteJob::send_result(Upload& upload, const Buffer& shape, const std::string& node_type,
                            std::span<const Key> keys, Control& control) const {
  const std::uint64_t rows_at_once =
      divide_up(chunk_bytes, spec_.columns * size_of(spec_.dtype) + sizeof(Key));
  for (std::uint64_t first = 0; first < spec_.rows; first += rows_at_once) {
    const std::uint64_t count = std::min(rows_at_once, spec_.rows - first);
    const PieceOrder piece = upload.delegate(1);
    const auto fill = [&](wire::NamedCall::Builder whole) {
      auto out = whole.initStore();
      write_fields(piece, out.initPiece());
      out.setFirst(first);
      out.setCount(count);
      out.setNodeType(node_type);
    };
    call(fill, control, 0,
         {shape, Buffer::copy_of(keys.empty() ? keys : keys.subspan(first, count))});
  }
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
        JobLink::to_nearest(job_.server().link()),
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
  const auto fill = [&](wire::NamedCall::Builder out) {
    out.setFinish();
    out.setWrites(writes_);
  };
  return end_attempt(fill, control);
}

void TaskRunner::give_up(const std::string& cause, Control& control) {
  end_attempt([&](auto out) { out.setGiveUp(cause); }, control);
}

}  // namespace shoal
