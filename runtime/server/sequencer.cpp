#include "runtime/server/sequencer.hpp"

#include <utility>

#include "runtime/server/resolve.hpp"
#include "runtime/storage/record_codec.hpp"
#include "runtime/storage/write_codec.hpp"
#include "runtime/writes/write_check.hpp"

namespace shoal {
namespace {

/// The client asks again for as long as it cares to wait.
constexpr std::uint64_t commit_wait_ticks = 2 * Replica::ticks_per_second + 1;

void prepare_everywhere(const EntryHeader& entry, std::uint32_t pieces, const Link& link,
                        Control& control) {
  const Request request = link.request([&](wire::Request::Builder whole) {
    auto out = whole.initPrepare();
    out.setWrite(entry.id);
    out.setPieces(pieces);
    out.setVersion(entry.version);
    out.setAttempt(entry.prepared);
    out.setRestores(entry.restores);
    out.setTerm(entry.term);
  });
  link.call_all_when_ready(request, control);
}

std::shared_ptr<Write> decode(const WriteCall& call, const ClusterLayout& layout) {
  auto write = std::make_shared<Write>(decode_write(call.request.columns[0].chars()));
  check_piece(*write, Partitioner(layout.partitions));
  check_counts(*write);
  return write;
}

/// Whether other servers hold edges that it removes, or ids that its own may collide with.
bool needs_owners(const Write& write, const Roster& roster) {
  const auto has_ids = [](const NodeChanges& nodes) { return !nodes.string_ids.empty(); };
  return !roster.is_fully_replicated() &&
         (write.removes() || std::ranges::any_of(write.nodes, has_ids));
}

[[noreturn]] void fail_uncommitted(std::uint64_t version, const Link& link, Control& control) {
  std::string problems;
  for (const ServerStatus& server : link.statuses(control)) {
    if (!server.problem.empty()) problems += " " + server.problem;
  }
  fail(Errc::outcome_unknown, "It has logged version {}, but too few other servers have.{}",
       version, problems);
}

}  // namespace

Sequencer::~Sequencer() {
  for (const Queued& call : queue_) {
    if (call.step != Step::commit) continue;
    call.respond(error_reply(
        {Errc::outcome_unknown,
         fmt::format("It has logged version {}, and is stopping.", call.entry.version)}));
  }
}

void Sequencer::advance() {
  while (!queue_.empty()) {
    Queued& call = queue_.front();
    Reply reply;
    try {
      if (!advance_first(call)) return;
      reply = version_reply(call.entry.version);
    } catch (...) {
      const Error error = current_error();
      if (call.step == Step::build) driver_.abandon();
      reply = error_reply(call.step == Step::commit ? Error(Errc::outcome_unknown, error.what())
                                                    : error);
    }
    // Its spilled rows are gone before the caller hears the answer.
    const Respond respond = std::move(call.respond);
    queue_.pop_front();
    respond(std::move(reply));
  }
}

bool Sequencer::advance_first(Queued& call) {
  if (call.failure) throw Error(*call.failure);
  if (call.step == Step::admit) {
    admit(call);
    stalled_ticks_ = 0;
    if (call.step == Step::build)
      call.request.message.read(
          [&](wire::Request::Reader in) { begin_build(call, in.getWrite()); });
  }
  const bool is_deposed = call.entry.term != driver_.leading_term();
  if (pending_.valid()) {
    if (is_deposed) call.control->cancel();
    if (pending_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return false;
    auto ended = std::move(pending_);
    if (driver_.applied() < call.entry.version && !is_deposed) ended.get();
  }
  // Its version may be another write's by now.
  if (is_deposed) fail(Errc::not_ready, "It is no longer the leader.");
  if (call.step == Step::build) build_and_log(call);
  if (driver_.applied() >= call.entry.version) return true;
  if (stalled_ticks_ >= commit_wait_ticks) {
    ask_peers([version = call.entry.version, link = server_.link, control = call.control] {
      fail_uncommitted(version, *link, *control);
    });
  }
  return false;
}

void Sequencer::admit(Queued& call) {
  call.request.message.read([&](wire::Request::Reader request) {
    const auto commit = request.getWrite();
    const bool is_bulk = server_.is_embedded ? !call.write->fits_log() : commit.getPieces() > 0;
    if (commit.getId() == 0 ||
        call.request.columns.size() != (is_bulk || server_.is_embedded ? 0 : 1) ||
        commit.getRestoredVersion() > restored_version_max) {
      fail(Errc::bad_format, "A write has an id, and either pieces or one column.");
    }
    const std::uint64_t attempt = is_bulk ? fresh_id() : 0;
    const auto [version, is_logged] = driver_.admit(commit.getId(), commit.getAfter(), attempt);
    call.entry = {version, commit.getId(), attempt, false, 0, driver_.leading_term()};
    call.step = is_logged ? Step::commit : Step::build;
  });
}

void Sequencer::begin_build(Queued& call, wire::Commit::Reader commit) {
  EntryHeader& entry = call.entry;
  const std::shared_ptr<Link>& link = server_.link;
  if (entry.prepared != 0 && commit.getRestoredVersion() != 0) {
    require_unwritten(entry.version - 1);
    entry.version = commit.getRestoredVersion();
    entry.restores = true;
  }
  if (entry.prepared != 0 && server_.is_embedded) {
    const auto built = std::make_shared<std::promise<void>>();
    driver_.prepare(
        entry, [write = call.write] { return write; }, call.control,
        [built](const std::optional<Error>& error) {
          error ? built->set_exception(std::make_exception_ptr(*error)) : built->set_value();
        });
    pending_ = built->get_future();
  } else if (entry.prepared != 0) {
    prepared_by_ = driver_.roster();
    ask_peers([entry, pieces = commit.getPieces(), link, control = call.control] {
      prepare_everywhere(entry, pieces, *link, *control);
    });
  } else if (!server_.is_embedded) {
    const auto write = decode(call, link->layout());
    call.write = write;
    if (!needs_owners(*write, *driver_.roster())) return;
    ask_peers([write, current = server_.versions.latest(), link, control = call.control] {
      write->removed_edges = resolve_write(*write, current, link, *control);
    });
  }
}

Entry Sequencer::entry_of(const Queued& call) const {
  if (call.entry.prepared != 0) return make_entry(call.entry, {}, {});
  if (!server_.is_embedded)
    return make_entry(call.entry, call.request.columns[0].chars(), call.write->removed_edges);
  return driver_.has_log() ? make_entry(call.entry, encode_write(*call.write), {})
                           : Entry{call.entry};
}

bool Sequencer::join_group(Queued& call, std::vector<Entry>& group) try {
  if (call.step != Step::admit) return false;
  if (!call.write && call.request.columns.size() == 1)
    call.write = decode(call, server_.link->layout());
  if (!call.write || !call.write->fits_log() || !driver_.can_wait(*call.write)) return false;
  admit(call);
  if (std::exchange(call.step, Step::admit) != Step::build ||
      std::ranges::find(group, call.entry.id, &Entry::id) != group.end()) {
    return false;
  }
  call.entry.version = group.back().version + 1;
  call.entry.place_in_group = static_cast<std::uint32_t>(group.size());
  Entry entry = entry_of(call);
  group.reserve(group.size() + 1);
  call.control->begin_commit();
  driver_.stage(call.write, true, *call.control);
  group.push_back(std::move(entry));
  return true;
} catch (const Error&) {
  return false;  // It meets that error again in its own turn.
}

void Sequencer::build_and_log(Queued& call) {
  constexpr std::size_t group_writes_max = 64;
  constexpr std::size_t group_bytes_max = 4 * mebibyte;
  const bool is_small = call.entry.prepared == 0;
  if (!is_small && prepared_by_ && driver_.roster()->has_newcomer_since(*prepared_by_))
    fail(Errc::unavailable, "A server joined while the rows were sent. Write them again.");
  const bool waits =
      is_small && (server_.is_embedded || queue_.size() > 1) && driver_.can_wait(*call.write);
  if (is_small) driver_.stage(call.write, waits, *call.control);
  std::vector<Entry> group{entry_of(call)};
  call.control->begin_commit();
  if (waits) {
    std::size_t bytes = call.write->bytes;
    while (group.size() < std::min(queue_.size(), group_writes_max) && bytes < group_bytes_max &&
           join_group(queue_[group.size()], group)) {
      bytes += queue_[group.size() - 1].write->bytes;
    }
  }
  try {
    driver_.propose(group);
  } catch (const Error& error) {
    for (std::size_t i = 1; i < group.size(); ++i) queue_[i].failure = error;
    throw;
  }
  for (std::size_t i = 0; i < group.size(); ++i) queue_[i].step = Step::commit;
  stalled_ticks_ = 0;
}

void Sequencer::ask_peers(std::function<void()> work) {
  std::packaged_task<void()> task(std::move(work));
  auto result = task.get_future();
  asker_ = std::jthread([task = std::move(task), on_ended = on_work_ended_]() mutable {
    task();
    on_ended();
  });
  pending_ = std::move(result);
}

}  // namespace shoal
