#pragma once

#include <deque>
#include <future>

#include "runtime/server/replica_driver.hpp"

namespace shoal {

/// A wire::Commit, from a client of any kind.
struct WriteCall {
  Request request;
  /// The rows of an embedded graph's client, which need no encoding, column or pieces.
  std::shared_ptr<const Write> write;
  std::shared_ptr<Control> control;
  Respond respond;
};

/// Orders the writes on the leader, and takes them one at a time through these steps:
///
///  1. The ReplicaDriver admits it, and gives it its version.
///  2. It is built, and so checked: a small one here, and a bulk one on every server.
///  3. It is logged, and answered once it is committed.
///
/// Writes that nothing can refuse, and that are next to each other in the queue, take step 3 as a
/// group, with one sync on each server.
///
/// If another server takes over, the writes under way fail, and their clients send them there.
///
/// It trusts nothing in a request. It never waits for a peer: work that involves peers runs on a
/// thread of its own, which then calls `on_work_ended`. It shares the ReplicaDriver's thread.
class Sequencer {
 public:
  Sequencer(ReplicaDriver& driver, ServerContext& server, std::function<void()> on_work_ended)
      : driver_(driver), server_(server), on_work_ended_(std::move(on_work_ended)) {}
  Sequencer(const Sequencer&) = delete;
  Sequencer& operator=(const Sequencer&) = delete;
  /// A write that is logged may yet commit, so it is answered with Errc::outcome_unknown.
  ~Sequencer();

  void submit(WriteCall call) { queue_.push_back({std::move(call)}); }
  void tick() { ++stalled_ticks_; }

  /// Goes as far as it can. Call it after every event of its own, or of the ReplicaDriver's.
  void advance();

 private:
  enum class Step : std::uint8_t { admit, build, commit };

  struct Queued : WriteCall {
    Step step = Step::admit;
    EntryHeader entry = {};
    std::optional<Error> failure = {};  // That of its group.
  };

  /// Whether the first write is committed. Throws what it is to be answered with.
  [[nodiscard]] bool advance_first(Queued& call);
  void admit(Queued& call);
  void begin_build(Queued& call, wire::Commit::Reader commit);
  void build_and_log(Queued& call);

  /// Stages the call behind the `group`, unless it must have a turn of its own.
  [[nodiscard]] bool join_group(Queued& call, std::vector<Entry>& group);
  [[nodiscard]] Entry entry_of(const Queued& call) const;
  void ask_peers(std::function<void()> work);

  ReplicaDriver& driver_;
  ServerContext& server_;
  std::function<void()> on_work_ended_;
  std::deque<Queued> queue_;

  // Of the first write.
  std::uint64_t stalled_ticks_ = 0;
  RosterPtr prepared_by_;
  std::future<void> pending_;  // Its load, or its question to peers.
  std::jthread asker_;
};

}  // namespace shoal
