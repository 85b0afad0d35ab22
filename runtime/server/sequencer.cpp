#include "runtime/server/sequencer.hpp"

#include <utility>

#include "runtime/cluster/cluster_view.hpp"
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
  });
  std::vector<std::uint32_t> ranks = link.layout().ranks();
  for (Retry retry(link.timeout()); !ranks.empty();) {
    const auto outcomes = link.call(ranks, request, control);
    std::vector<std::uint32_t> behind;
    for (std::size_t i = 0; i < ranks.size(); ++i) {
      const auto& error = outcomes[i].error;
      if (!error) continue;
      if (error->code() != Errc::not_ready || !retry.pause(*error, control)) throw Error(*error);
      behind.push_back(ranks[i]);
    }
    ranks = std::move(behind);
  }
}

/// Whether other servers hold edges that it removes, or ids that its own may collide with.
bool needs_owners(const Write& write, const ClusterLayout& layout) {
  const auto has_ids = [](const NodeChanges& nodes) { return !nodes.string_ids.empty(); };
  return layout.replicas < layout.servers &&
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
  if (step_ != Step::commit) return;
  queue_.front().respond(
      error_reply({Errc::outcome_unknown,
                   fmt::format("It has logged version {}, and is stopping.", entry_.version)}));
}

void Sequencer::advance() {
  while (!queue_.empty()) {
    Reply reply;
    try {
      if (!advance_first(queue_.front())) return;
      reply = version_reply(entry_.version);
    } catch (...) {
      const Error error = current_error();
      if (step_ == Step::build) driver_.abandon();
      reply =
          error_reply(step_ == Step::commit ? Error(Errc::outcome_unknown, error.what()) : error);
    }
    // Its spilled rows are gone before the caller hears the answer.
    const Respond respond = std::move(queue_.front().respond);
    queue_.pop_front();
    step_ = Step::admit;
    respond(std::move(reply));
  }
}

bool Sequencer::advance_first(WriteCall& call) {
  if (step_ == Step::admit) {
    admit(call);
    if (step_ == Step::build)
      call.request.message.read(
          [&](wire::Request::Reader in) { begin_build(call, in.getWrite()); });
  }
  if (peers_.valid()) {
    if (peers_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return false;
    auto ended = std::move(peers_);
    if (driver_.applied() < entry_.version) ended.get();
  }
  if (step_ == Step::build) build_and_log(call);
  if (driver_.applied() >= entry_.version) return true;
  if (stalled_ticks_ >= commit_wait_ticks) {
    ask_peers([version = entry_.version, link = server_.link, control = call.control] {
      fail_uncommitted(version, *link, *control);
    });
  }
  return false;
}

void Sequencer::admit(const WriteCall& call) {
  call.request.message.read([&](wire::Request::Reader request) {
    const auto commit = request.getWrite();
    const bool is_bulk = call.write ? !call.write->fits_log() : commit.getPieces() > 0;
    if (commit.getId() == 0 || call.request.columns.size() != (is_bulk || call.write ? 0 : 1) ||
        commit.getRestoredVersion() > restored_version_max) {
      fail(Errc::bad_format, "A write has an id, and either pieces or one column.");
    }
    const std::uint64_t attempt = is_bulk ? fresh_id() : 0;
    const auto [version, is_logged] = driver_.admit(commit.getId(), commit.getAfter(), attempt);
    entry_ = {version, commit.getId(), attempt};
    step_ = is_logged ? Step::commit : Step::build;
    stalled_ticks_ = 0;
  });
}

void Sequencer::begin_build(WriteCall& call, wire::Commit::Reader commit) {
  if (entry_.prepared != 0 && commit.getRestoredVersion() != 0) {
    require_unwritten(entry_.version - 1);
    entry_.version = commit.getRestoredVersion();
    entry_.restores = true;
  }
  if (call.write) return;
  const std::shared_ptr<Link>& link = server_.link;
  if (entry_.prepared != 0) {
    return ask_peers([entry = entry_, pieces = commit.getPieces(), link, control = call.control] {
      prepare_everywhere(entry, pieces, *link, *control);
    });
  }
  const auto write = std::make_shared<Write>(decode_write(call.request.columns[0].chars()));
  const SnapshotPtr current = server_.versions.latest();
  check_write(*write, current->partitioner());
  call.write = write;
  if (!needs_owners(*write, link->layout())) return;
  ask_peers([write, current, link, control = call.control] {
    const ClusterView view(link, {current->version(), {current, &current->schema()}});
    Workspace work;
    write->removed_edges = resolve_write(*write, *view.open(work, *control));
  });
}

void Sequencer::build_and_log(const WriteCall& call) {
  if (call.write) driver_.stage(entry_, *call.write, *call.control);
  Entry entry{entry_};
  const std::uint64_t term = server_.membership().term;
  if (entry_.prepared != 0) {
    entry = make_entry(entry_, term, {}, {});
  } else if (!call.request.columns.empty()) {
    entry = make_entry(entry_, term, call.request.columns[0].chars(), call.write->removed_edges);
  } else if (driver_.has_log()) {
    entry = make_entry(entry_, term, encode_write(*call.write), {});
  }
  call.control->begin_commit();
  driver_.propose(entry);
  step_ = Step::commit;
  stalled_ticks_ = 0;
}

void Sequencer::ask_peers(std::function<void()> work) {
  std::packaged_task<void()> task(std::move(work));
  auto result = task.get_future();
  asker_ = std::jthread([task = std::move(task), on_ended = on_work_ended_]() mutable {
    task();
    on_ended();
  });
  peers_ = std::move(result);
}

}  // namespace shoal
