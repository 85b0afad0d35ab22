// How a Replica comes to lead, and to follow a new leader.

#include <algorithm>
#include <utility>

#include "runtime/replication/replica.hpp"

namespace shoal {

void Replica::on_elected(ServerId leader, std::uint64_t term) {
  if (term < membership_.term || !roster_->find(self_)) return;
  notice_term(term);
  if (leader == self_ && role_ == ReplicaRole::follower && !is_in_step(membership_)) {
    role_ = ReplicaRole::candidate;
    role_since_ = now_;
  }
  if (std::exchange(leader_, leader) != leader) follows_leader_ = false;
  send_polls();
  finish_takeover();
  answer_polls();
  apply_committed();
}

void Replica::notice_term(std::uint64_t term) {
  if (is_fixed_ || (term <= membership_.term && membership_.cluster != 0)) return;
  step_down();
  Membership next = membership_;
  next.cluster = roster_->cluster;
  next.term = term;
  store(next);
}

void Replica::step_down() {
  leader_ = 0;
  follows_leader_ = false;
  attempt_ = 0;
  if (std::exchange(role_, ReplicaRole::follower) != ReplicaRole::leader) return;
  if (goal_) goal_ = std::min(*goal_, known_commit_);
  host_.step_down();
}

bool Replica::accept_cluster(const PollReply& reply) {
  if (!is_fixed_) return true;
  const std::uint64_t theirs = reply.position.cluster;
  if (role_ == ReplicaRole::candidate) {
    if (adopted_cluster_ == 0) adopted_cluster_ = theirs;
    return theirs == 0 || theirs == adopted_cluster_;
  }
  if (reply.leading && (membership_.cluster == 0 || membership_.term < reply.position.term))
    store({theirs, reply.position.term, membership_.commit});
  return theirs != 0 && theirs == membership_.cluster;
}

void Replica::compare_logs(const LogPosition& theirs, PollReply& reply) const {
  if (theirs.last > last()) {
    reply.rewind_to = last();
    return;
  }
  if (theirs.commit == theirs.last || (is_in_step(theirs) && is_in_step(membership_))) return;
  if (theirs.last <= history_.horizon()) {
    // Nothing comes before a restore. Otherwise it cannot tell, and a copy settles that.
    if (history_.restored_version()) reply.rewind_to = 0;
    reply.cut = !reply.rewind_to;
    return;
  }
  const EntryHeader& own = history_.at(theirs.last);
  if (own.id == theirs.last_id && own.term == theirs.last_term) return;
  // Terms never fall along a log, so the poller has no entry of a later term than its last.
  std::uint64_t version = theirs.last - 1;
  while (version > history_.horizon() && history_.at(version).term > theirs.last_term) --version;
  reply.rewind_to = version;
}

void Replica::rewind(Peer& source, std::uint64_t version) {
  const bool undoes_restore = version < history_.restored_version().value_or(0);
  if (undoes_restore) version = 0;
  source.diverged = version < membership_.commit;
  if (source.diverged) return;
  host_.truncate_after(version);
  if (undoes_restore) history_.restart_after(log_start_ = 0);
  history_.truncate_after(version);
  if (copying_ == 0) lacking_ = 0;
}

std::optional<ServerId> Replica::best_log() const {
  ServerId best = self_;
  std::pair log(membership_.log_term, last());
  std::size_t fenced = 1;
  for (const auto& [id, peer] : peers_) {
    if (!peer.position || peer.position->term != membership_.term) continue;
    // etcd has lost its data, and that peer will soon give it the later roster.
    if (peer.position->roster > roster_->revision) return std::nullopt;
    ++fenced;
    if (const std::pair theirs(peer.position->log_term, peer.position->last); theirs > log) {
      best = id;
      log = theirs;
    }
  }
  if (fenced + roster_->replicas <= roster_->members.size()) return std::nullopt;
  return best;
}

void Replica::finish_takeover() {
  if (role_ != ReplicaRole::candidate) return;
  if (is_fixed_) return finish_recovery();
  const auto best = best_log();
  if (!best) return;
  if (*best != self_) {
    const Peer& peer = peers_.at(*best);
    const LogPosition theirs = peer.position.value_or(LogPosition{});
    if (!theirs.ends_as(position()) && (theirs.last != last() || membership_.commit < last())) {
      if (lacking_ <= applied_ && !peer.diverged) send_poll(*best);
      return;
    }
  }
  lead({membership_.cluster, membership_.term, membership_.commit, membership_.term, self_});
}

void Replica::finish_recovery() {
  std::uint64_t term = 0;
  for (const auto& [id, peer] : peers_) {
    if (!peer.position || peer.position->last > last()) return;
    term = std::max(term, peer.position->term);
  }
  lead(
      {adopted_cluster_ != 0 ? adopted_cluster_ : host_.random_id(), term + 1, membership_.commit});
}

void Replica::lead(const Membership& next) {
  store(next);
  role_ = ReplicaRole::leader;
  role_since_ = now_;
  goal_ = last_at_change_ = last();
  joined_at_ = std::min(joined_at_.value_or(last()), last());
  for (auto& [id, peer] : peers_) peer.heard_at = now_;
  advance_commit();
}

bool Replica::is_established() const {
  return is_leading() && (is_fixed_ || copies_of(last_at_change_) >= roster_->replicas);
}

bool Replica::may_remove_members() const {
  // If all of a partition's holders are behind this log, only a longer one can bring them on.
  const auto behind = std::ranges::count_if(peers_, [&](const auto& peer) {
    return peer.second.is_active && peer.second.position.value_or(LogPosition{}).last < log_start_;
  });
  return is_established() && behind < roster_->replicas;
}

bool Replica::is_cut_off() const {
  // A follower polls again within a second and a tick.
  constexpr std::uint64_t silence_ticks = 5 * ticks_per_second / 2;
  if (role_ == ReplicaRole::follower || now_ - role_since_ <= silence_ticks) return false;
  if (role_ == ReplicaRole::candidate) return !best_log();
  const auto heard = std::ranges::count_if(peers_, [&](const auto& peer) {
    return peer.second.is_active && now_ - peer.second.heard_at <= silence_ticks;
  });
  return heard + 1 < roster_->replicas;
}

}  // namespace shoal
