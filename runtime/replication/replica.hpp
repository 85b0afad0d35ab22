#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/graph/layout.hpp"
#include "runtime/replication/history.hpp"

namespace shoal {

/// What a Replica does to the world. Calls that store something are durable when they return; if
/// one throws, the server must start again from its disk. None calls back into the Replica.
class ReplicaHost {
 public:
  virtual ~ReplicaHost() = default;

  /// These two may also refuse, and leave the disk as it was. The Replica can go on after that.
  virtual void save(const Membership& membership) = 0;

  virtual void append(std::span<const Entry> entries) = 0;
  /// At least the first of the entries from `first` to `last`.
  [[nodiscard]] virtual std::vector<Entry> read(std::uint64_t first, std::uint64_t last) = 0;
  virtual void cut_through(std::uint64_t version) = 0;
  [[nodiscard]] virtual std::uint64_t checkpoint() const = 0;

  /// Makes the next version. Nobody needs to read it if it `is_old`. After Errc::damaged it may
  /// be called again.
  virtual void apply(const EntryHeader& entry, bool is_old) = 0;
  virtual void drop_prepared() = 0;

  /// Starts to fetch this server's partitions from their other holders. It ends in on_copied().
  virtual void copy(std::uint64_t version) = 0;
  /// Makes the finished copy the checkpoint, and drops a prepared version that is no later.
  virtual void install_copy() = 0;

  /// Ends in exactly one of on_reply() and on_poll_failed().
  virtual void poll(std::uint32_t peer, const Poll& poll) = 0;
  virtual void answer(std::uint64_t ticket, const PollReply& reply) = 0;

  /// Never 0.
  [[nodiscard]] virtual std::uint64_t random_id() = 0;
};

/// One server's side of the replication protocol, with no I/O, clock or thread of its own.
///
/// Rank 0 syncs writes to its log, one group at a time, and the others poll for them; a poll also
/// acknowledges all before it. A version is committed once `replicas - 1` others have it, and only
/// committed versions are applied. Rank 0 never takes an entry back, so every log is a prefix of
/// one history. While it is down the others poll each other, and so can all serve every commit.
///
/// Rank 0 with an empty disk polls every peer, adopts the longest log and raises the term. A peer
/// that it has polled ignores the answer that rank 0's last life may still have on its way.
///
/// Versions follow one another, except that a restore goes from 0 to any version.
///
/// A server that lacks a version which no log can give it copies its partitions instead. So does
/// one whose partitions are damaged.
class Replica {
 public:
  static constexpr std::uint64_t ticks_per_second = 4;
  static constexpr std::uint64_t usual_entries_kept = 64;

  struct Admission {
    std::uint64_t version = 0;
    bool is_logged = false;  ///< An earlier try of the write got this far.
  };

  /// The log keeps its last `entries_kept` entries, so that their ids outlast a restart.
  Replica(ReplicaHost& host, const ClusterLayout& layout, std::uint32_t rank,
          const StoredReplica& stored, std::uint64_t entries_kept = usual_entries_kept);

  void tick();

  /// The ticket comes back in one ReplicaHost::answer.
  void on_poll(std::uint64_t ticket, const Poll& poll);
  void on_reply(std::uint32_t peer, const PollReply& reply);
  void on_poll_failed(std::uint32_t peer);
  void on_copied(bool succeeded);

  /// Has it try once to copy its partitions. It serves what it can meanwhile.
  void on_damage() { is_damaged_ = layout_.replicas > 1; }

  /// Rank 0: the version for a write whose first try came after the version `after`. Unless it is
  /// logged already, propose() or abandon() follows. `attempt` is 0, or names a bulk write's
  /// preparation. Throws if the write cannot be taken now.
  [[nodiscard]] Admission admit(std::uint64_t id, std::uint64_t after, std::uint64_t attempt);

  /// The admitted write, and any small ones that were admitted after it, for the next versions.
  void propose(std::span<const Entry> group);
  void abandon();

  /// Whether a bulk write's version can be built now. Once it is durable, call on_prepared().
  [[nodiscard]] bool may_prepare(const EntryHeader& entry) const;
  void on_prepared(const EntryHeader& entry) { prepared_ = {entry.prepared, entry.version}; }

  /// Stores how far the log is committed, so that a restart can serve that without its peers.
  void save();

  /// Drops the entries that no server needs. A tick does it too.
  void cut_log();

  /// Drops the entries through a version that every server has applied, even the last ones.
  void cut_through(std::uint64_t version);

  [[nodiscard]] ServerState state() const;
  [[nodiscard]] LogPosition position() const;
  [[nodiscard]] std::uint64_t applied() const { return applied_; }
  [[nodiscard]] bool has_heard(std::uint32_t peer) const {
    return peers_.at(peer).position.has_value();
  }
  /// Rank 0: the peers that have not polled for a while.
  [[nodiscard]] std::vector<std::uint32_t> absent() const;

 private:
  struct Peer {
    std::optional<LogPosition> position;  // The latest heard.
    std::uint64_t heard_at = 0;
    std::uint64_t copying = 0;
    bool diverged = false;

    bool polling = false;     // A poll of ours is on its way.
    bool fenced_off = false;  // Its answer must be ignored.
    bool answered = false;    // The last one was answered.
  };

  struct WaitingPoll {
    std::uint64_t ticket;
    Poll poll;
    std::uint64_t since;
  };

  [[nodiscard]] bool is_sequencer() const { return rank_ == ClusterLayout::sequencer; }
  [[nodiscard]] bool is_leading() const { return is_sequencer() && membership_.cluster != 0; }
  [[nodiscard]] std::uint64_t last() const { return history_.last(); }
  /// The versions beside one of the history's.
  [[nodiscard]] std::uint64_t before(std::uint64_t version) const;
  [[nodiscard]] std::uint64_t after(std::uint64_t version) const;
  [[nodiscard]] bool has_diverged(const LogPosition& other) const;
  [[nodiscard]] bool is_abandoned(const Poll& poll) const;
  [[nodiscard]] std::uint64_t needed_after() const;

  void send_poll(std::uint32_t peer);
  [[nodiscard]] bool accept_cluster(const PollReply& reply);
  void take_entries(const PollReply& reply);
  void append(std::span<const Entry> entries);
  void finish_recovery();
  void advance_commit();
  void answer_polls();
  void apply_committed();
  void drop_prepared();
  void copy_if_lacking();
  void join(std::uint64_t cluster, std::uint64_t term);

  ReplicaHost& host_;
  ClusterLayout layout_;
  std::uint32_t rank_;
  std::uint64_t entries_kept_;

  Membership membership_;
  Membership saved_;
  History history_;
  std::uint64_t log_start_;  // The log has the entries after this.
  std::uint64_t applied_;
  std::uint64_t known_commit_ = 0;  // May be beyond this log.
  Prepared prepared_;
  std::uint64_t attempt_ = 0;
  std::uint64_t keep_after_ = 0;

  std::optional<std::uint64_t> goal_;  // The version to reach before serving.
  std::uint64_t lacking_ = 0;          // A version that only a copy can give.
  std::uint64_t copying_ = 0;
  std::uint64_t next_copy_at_ = 0;
  std::uint64_t adopted_cluster_ = 0;  // During rank 0's recovery.
  bool follows_sequencer_ = false;
  bool is_damaged_ = false;

  std::vector<Peer> peers_;
  std::vector<WaitingPoll> waiting_;
  std::uint64_t now_ = 0;
  std::uint64_t commit_at_last_tick_ = 0;
};

}  // namespace shoal
