#include "runtime/jobs/hosted_job.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "runtime/core/text.hpp"
#include "runtime/jobs/job_codec.hpp"
#include "runtime/jobs/result_pieces.hpp"

namespace shoal {
namespace {

[[noreturn]] void fail_elsewhere(const std::string& name) {
  fail(Errc::not_ready, "Another server has job {}.", quote(name));
}

std::optional<JournalState> journal_of(const Outcome& outcome) {
  if (outcome.error) return std::nullopt;
  return outcome.reply.message.read(
      [](auto in) { return read_as<JournalState>(in.getJob().getJournal()); });
}

}  // namespace

Reply journal_reply(const JournalState& state) {
  return job_reply([&](auto out) { write_fields(state, out.initJournal()); });
}

HostedJob::HostedJob(JobJournal::Head head, Surroundings surroundings)
    : head_(std::move(head)), surroundings_(std::move(surroundings)) {}

HostedJob::HostedJob(JobJournal journal, Surroundings surroundings)
    : head_(journal.head()), surroundings_(std::move(surroundings)), journal_(std::move(journal)) {
  show();
}

HostedJob::~HostedJob() {
  std::error_code ignored;  // What stays expires after the next start.
  if (is_discarded_ && journal_) std::filesystem::remove(journal_->path(), ignored);
}

JournalState HostedJob::state() const {
  const std::scoped_lock lock(mutex_);
  return state_;
}

std::optional<JobProgress> HostedJob::progress() const {
  const std::scoped_lock lock(mutex_);
  return progress_;
}

void HostedJob::show() {
  const std::scoped_lock lock(mutex_);
  state_ = {journal_ ? journal_->head().term : 0, journal_ ? journal_->bytes() : 0,
            job_ != nullptr};
  progress_ = job_ ? std::optional(job_->progress()) : std::nullopt;
}

JobJournal& HostedJob::journal() {
  return journal_ ? *journal_ : journal_.emplace(surroundings_.merge.spill.directory, head_);
}

Request HostedJob::request(const auto& fill, Columns columns) const {
  const auto addressed = [&](wire::Request::Builder whole) {
    auto out = whole.initJob().initNamed();
    out.setName(head_.name);
    out.setId(head_.id);
    fill(out);
  };
  return surroundings_.peers->request(addressed, std::move(columns));
}

Reply HostedJob::answer(wire::NamedCall::Reader call, const Columns& columns, Seconds now,
                        Control& control) {
  Reply reply = reply_from([&] { return carry_out(call, columns, now, control); });
  show();
  return reply;
}

Reply HostedJob::carry_out(wire::NamedCall::Reader call, const Columns& columns, Seconds now,
                           Control& control) {
  if (call.isCopy()) {
    take_copy(call.getCopy(), columns);
    show();
    return journal_reply(state());
  }
  if (call.isCreate() && !job_ && state().bytes == 0) {
    start(call.getCreate());
    if (surroundings_.peers) journal().set_term(servers_max + surroundings_.peers->nearest());
    record(call, {});
  }
  if (!job_) take_over(now, control);
  for (const std::uint64_t attempt : job_->silent_attempts(now)) {
    const auto giving_up = Message<wire::NamedCall>::build([&](wire::NamedCall::Builder out) {
      out.setAttempt(attempt);
      out.setGiveUp(
          fmt::format("It was silent for {} s, and may have died.", job_->spec().expiry_seconds));
    });
    std::ignore = giving_up.read([&](auto in) { return apply(in, {}, now, control); });
  }
  Reply reply = apply(call, columns, now, control);
  send_copies(control);
  return reply;
}

Reply HostedJob::apply(wire::NamedCall::Reader call, const Columns& columns, Seconds now,
                       Control& control) {
  const std::uint64_t changes = job_->changes();
  Reply reply = reply_from([&] {
    if (!call.isStore()) return job_->answer(call, columns, now, control);
    expect_of_request(surroundings_.peers && columns.size() == 2, "columns");
    job_->store(call.getStore(), columns, *surroundings_.peers, control);
    return done_reply();
  });
  if (job_->changes() != changes) record(call, columns);
  return reply;
}

void HostedJob::record(wire::NamedCall::Reader call, const Columns& columns) try {
  if (surroundings_.peers) journal().append({Message<wire::NamedCall>::copy_of(call), columns});
} catch (...) {
  job_.reset();  // It must never be ahead of its journal.
  throw;
}

void HostedJob::start(wire::JobSpec::Reader spec) {
  job_ = std::make_unique<Job>(printable(head_.name), read_spec(spec), surroundings_.merge);
  others_.clear();
  for (const std::uint32_t rank : job_->spec().hosts) {
    if (surroundings_.peers && rank != surroundings_.peers->nearest()) others_[rank] = {};
  }
}

void HostedJob::take_over(Seconds now, Control& control) try {
  const JournalState own = state();
  if (own.bytes == 0) fail(Errc::not_found, "It has no record of job {}.", quote(head_.name));
  Link& peers = *surroundings_.peers;
  const std::uint32_t self = peers.nearest();
  Ranks ranks = peers.roster()->ranks();
  std::erase(ranks, self);
  const auto outcomes = peers.call(ranks, request([](auto out) { out.setLocate(); }), control);
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    const auto other = journal_of(outcomes[i]);
    if (!other || other->bytes == 0) continue;
    const auto merit = [](const JournalState& of, std::uint32_t rank) {
      return std::tuple(of.term, of.is_running, of.bytes, servers_max - rank);
    };
    if (merit(*other, ranks[i]) > merit(own, self)) fail_elsewhere(head_.name);
  }
  // The rank is part of the term, so that no two hosts choose the same.
  journal().set_term((own.term / servers_max + 1) * servers_max + self);
  show();
  journal().replay([&](const Packet<wire::NamedCall>& past) {
    control.checkpoint();
    past.message.read([&](wire::NamedCall::Reader call) {
      if (!job_) return start(call.getCreate());
      std::ignore = reply_from([&] { return job_->answer(call, past.columns, now, control); });
    });
  });
  if (!job_) fail(Errc::not_found, "Its record of job {} is damaged.", quote(head_.name));
} catch (...) {
  job_.reset();
  throw;
}

void HostedJob::send_copies(Control& control) {
  constexpr std::uint64_t copy_bytes_max = 16 * mebibyte;
  constexpr std::chrono::seconds period(1);
  for (auto& [rank, other] : others_) {
    const auto began = SteadyClock::now();
    const std::uint64_t term = journal().head().term;
    // Even with no news it asks now and then, to learn whether it has been replaced.
    while (began >= other.retry_at &&
           (other.bytes != journal().bytes() || began - other.heard_at > period)) {
      const std::uint64_t offset = std::min(other.bytes, journal().bytes());
      const auto fill = [&](wire::NamedCall::Builder call) {
        auto out = call.initCopy();
        out.setTerm(term);
        out.setOffset(offset);
      };
      const Buffer bytes =
          journal().read(offset, std::min(journal().bytes() - offset, copy_bytes_max));
      const auto asked_at = SteadyClock::now();
      const auto copy =
          journal_of(surroundings_.peers->call(rank, request(fill, {bytes}), control));
      other.heard_at = SteadyClock::now();
      if (copy && copy->term > term) {
        job_.reset();
        fail_elsewhere(head_.name);
      }
      if (copy && copy->bytes <= journal().bytes()) {
        other.bytes = copy->bytes;
      } else {
        // A silent host must not take most of the job's time.
        other.retry_at = other.heard_at + period + 10 * (other.heard_at - asked_at);
      }
      control.checkpoint();
    }
  }
}

void HostedJob::take_copy(wire::NamedCall::Copy::Reader copy, const Columns& columns) {
  expect_of_request(surroundings_.peers && columns.size() <= 1, "journal");
  if (copy.getTerm() < journal().head().term) return;
  if (copy.getTerm() > journal().head().term) {
    // The new host's journal may have gone another way.
    job_.reset();
    journal().cut(0);
    journal().set_term(copy.getTerm());
  }
  if (!columns.empty() && copy.getOffset() == journal().bytes())
    journal().append_bytes(columns[0].chars());
}

}  // namespace shoal
