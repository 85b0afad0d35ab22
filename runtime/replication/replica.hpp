#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "runtime/replication/history.hpp"
#include "runtime/replication/replica_host.hpp"

namespace shoal {

/// One server's side of the replication protocol, with no I/O, clock or thread of its own.
///
/// The leader syncs writes to its log, one group at a time, and the others poll for them; a poll
/// also acknowledges all before it. A version is committed once `replicas - 1` others have it, and
/// only committed versions are applied. While the leader is down the others poll each other, and so
/// can all serve every commit.
///
/// With fixed peers, rank 0 leads. It never takes an entry back, so every log is a prefix of one
/// history. If its disk is empty, it polls every peer, adopts the longest log and raises the term.
/// A peer that it has polled ignores the answer that its last life may still have on its way.
///
/// On etcd, the server that was elected polls with its term, which fences off earlier leaders. Once
/// all but `replicas - 1` members have answered, one of them has each committed write. It adopts
/// the log with the latest `log_term`, and of those the longest, and the others drop any entries
/// that are not in that. This is the view change of Viewstamped Replication. No clock bears on it.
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
  Replica(ReplicaHost& host, RosterPtr roster, const StoredReplica& stored,
          std::uint64_t entries_kept = usual_entries_kept);

  void tick();

  /// A later roster, which is on the disk by now.
  void on_roster(RosterPtr roster);
  /// etcd names the leader of a term. If that is this server, it has had every roster before that.
  void on_elected(ServerId leader, std::uint64_t term);

  /// Only from a server that it knows(). The ticket comes back in one ReplicaHost::answer.
  void on_poll(std::uint64_t ticket, const Poll& poll);
  void on_reply(ServerId from, const PollReply& reply);
  void on_poll_failed(ServerId peer);
  void on_copied(bool succeeded);

  /// Has it try once to copy its partitions. It serves what it can meanwhile.
  void on_damage() { is_damaged_ = roster_->replicas > 1; }

  /// Leader: the version for a write whose first try came after the version `after`. Unless it is
  /// logged already, propose() or abandon() follows. `attempt` is 0, or names a bulk write's
  /// preparation. Throws if the write cannot be taken now.
  [[nodiscard]] Admission admit(std::uint64_t id, std::uint64_t after, std::uint64_t attempt);

  /// The admitted write, and any small ones that were admitted after it, for the next versions.
  /// Every member must have prepared a bulk write.
  void propose(std::span<const Entry> group);
  void abandon();

  /// Whether a bulk write's version can be built now. Once it is durable, call on_prepared().
  [[nodiscard]] bool may_prepare(const EntryHeader& entry) const;
  void on_prepared(const EntryHeader& entry) { prepared_ = {entry.prepared, entry.version}; }

  /// Stores how far the log is committed, so that a restart can serve that without its peers.
  void save();

  /// Drops the entries that no server needs. A tick does it too.
  void cut_log();

  /// While partitions are on their way, which must catch up from it, cut_log() does nothing.
  void keep_log(bool keeps) { keeps_log_ = keeps; }

  /// Drops the entries through a version that every server has applied, even the last ones.
  void cut_through(std::uint64_t version);

  [[nodiscard]] ServerState state() const;
  [[nodiscard]] LogPosition position() const;
  [[nodiscard]] std::uint64_t applied() const { return applied_; }
  [[nodiscard]] ReplicaRole role() const { return role_; }
  [[nodiscard]] bool follows_leader() const { return follows_leader_; }
  [[nodiscard]] const RosterPtr& roster() const { return roster_; }
  [[nodiscard]] bool knows(ServerId peer) const { return peers_.contains(peer); }
  [[nodiscard]] bool has_heard(ServerId peer) const {
    return knows(peer) && peers_.at(peer).position.has_value();
  }
  /// Whether it serves, and has applied every load that was made without it. Until then, it may
  /// need to copy the partitions that it has once more.
  [[nodiscard]] bool has_settled_in() const {
    return state() == ServerState::serving && joined_at_ && applied_ >= *joined_at_;
  }
  /// Leader: the peers that have not polled for a while.
  [[nodiscard]] std::vector<ServerId> absent() const;
  /// Candidate or leader: whether it has lately heard from too few members to do its work.
  [[nodiscard]] bool is_cut_off() const;
  /// Leader: whether neither a takeover nor a member that is behind can need one that is leaving.
  [[nodiscard]] bool may_remove_members() const;

 private:
  struct Peer {
    std::optional<LogPosition> position;  // The latest heard.
    std::uint64_t heard_at = 0;
    std::uint64_t copying = 0;
    bool is_active = true;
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

  [[nodiscard]] bool is_leading() const { return role_ == ReplicaRole::leader; }
  /// Whether a log is a prefix of this term's leader's, with all that the leader began with.
  [[nodiscard]] bool is_in_step(const Membership& server) const {
    return is_fixed_ || (server.term == membership_.term && server.log_term == server.term);
  }
  [[nodiscard]] std::uint64_t last() const { return history_.last(); }
  /// The versions beside one of the history's.
  [[nodiscard]] std::uint64_t before(std::uint64_t version) const;
  [[nodiscard]] std::uint64_t after(std::uint64_t version) const;
  [[nodiscard]] bool has_diverged(const LogPosition& other) const;
  [[nodiscard]] bool is_abandoned(const Poll& poll) const;
  [[nodiscard]] std::uint64_t needed_after() const;

  [[nodiscard]] std::uint32_t copies_of(std::uint64_t version) const;
  [[nodiscard]] std::uint64_t offered_to(ServerId peer) const;
  [[nodiscard]] bool is_near(ServerId peer) const;
  [[nodiscard]] bool is_due(const WaitingPoll& waiting) const;
  [[nodiscard]] PollReply reply_to(const Poll& poll);

  void send_poll(ServerId to);
  void send_polls();
  void take_log(ServerId from, const PollReply& reply);
  void take_entries(const PollReply& reply, std::uint64_t limit);
  void append(std::span<const Entry> entries);
  void advance_commit();
  void answer_polls();
  void apply_committed();
  void drop_prepared();
  void copy_if_lacking();
  void store(const Membership& next);

  // In takeover.cpp.
  [[nodiscard]] bool accept_cluster(const PollReply& reply);
  /// Sets the reply's `rewind_to` or `cut` unless the poller's log is a prefix of this one.
  void compare_logs(const LogPosition& theirs, PollReply& reply) const;
  /// Candidate: the server whose log it must adopt, once it has heard from enough.
  [[nodiscard]] std::optional<ServerId> best_log() const;
  /// Leader: whether enough active members have every write from before the last change of roster
  /// or leader.
  [[nodiscard]] bool is_established() const;
  void notice_term(std::uint64_t term);
  void step_down();
  void rewind(Peer& source, std::uint64_t version);
  void finish_recovery();
  void finish_takeover();
  void lead(const Membership& next);

  ReplicaHost& host_;
  RosterPtr roster_;
  bool is_fixed_;
  ServerId self_;
  std::uint64_t entries_kept_;

  ReplicaRole role_ = ReplicaRole::follower;
  ServerId leader_ = 0;  // If it knows of one.
  std::uint64_t role_since_ = 0;
  std::uint64_t last_at_change_ = 0;  // Of roster or leader.
  Membership membership_;
  Membership saved_;
  History history_;
  std::uint64_t log_start_;  // The log has the entries after this.
  std::uint64_t applied_;
  std::uint64_t known_commit_ = 0;  // May be beyond this log.
  Prepared prepared_;
  std::uint64_t attempt_ = 0;
  std::uint64_t keep_after_ = 0;
  bool keeps_log_ = false;

  std::optional<std::uint64_t> goal_;       // The version to reach before serving.
  std::optional<std::uint64_t> joined_at_;  // Where a leader's log ended once it knew this server.
  std::uint64_t lacking_ = 0;               // A version that only a copy can give.
  std::uint64_t copying_ = 0;
  std::uint64_t next_copy_at_ = 0;
  std::uint64_t adopted_cluster_ = 0;  // During rank 0's recovery.
  bool follows_leader_ = false;
  bool is_damaged_ = false;

  std::map<ServerId, Peer> peers_;
  std::vector<WaitingPoll> waiting_;
  std::uint64_t now_ = 0;
  std::uint64_t commit_at_last_tick_ = 0;
};

}  // namespace shoal
