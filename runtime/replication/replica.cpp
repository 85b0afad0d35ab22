#include "runtime/replication/replica.hpp"

#include <fmt/ranges.h>
#include <algorithm>
#include <ranges>
#include <utility>

#include "runtime/core/error.hpp"

namespace shoal {
namespace {

constexpr std::uint64_t poll_wait_ticks = Replica::ticks_per_second;
constexpr std::uint64_t absence_ticks = 10 * Replica::ticks_per_second;

}  // namespace

Replica::Replica(ReplicaHost& host, RosterPtr roster, const StoredReplica& stored,
                 std::uint64_t entries_kept)
    : host_(host),
      roster_(std::move(roster)),
      is_fixed_(roster_->is_fixed()),
      self_(stored.id),
      entries_kept_(entries_kept),
      membership_(stored.membership),
      saved_(stored.membership),
      log_start_(stored.checkpoint),
      applied_(stored.checkpoint),
      prepared_(stored.prepared) {
  const bool is_overtaken =
      !stored.log.empty() &&
      (stored.log.back().version < stored.checkpoint ||
       (stored.log.back().version == stored.checkpoint && membership_.copied == stored.checkpoint));
  if (is_overtaken) host_.cut_through(stored.checkpoint);
  const auto log = is_overtaken ? std::span<const EntryHeader>() : stored.log;
  if (!log.empty()) log_start_ = log.front().version - 1;
  history_.restart_after(log_start_);
  for (const EntryHeader& header : log) history_.add(header);
  known_commit_ = membership_.commit = std::max(applied_, membership_.commit);
  if (is_fixed_) leader_ = roster_->members[0].id;
  if (leader_ == self_)
    role_ = membership_.cluster != 0 ? ReplicaRole::leader : ReplicaRole::candidate;
  if (is_leading()) goal_ = last();
  on_roster(roster_);
}

void Replica::on_roster(RosterPtr roster) {
  roster_ = std::move(roster);
  last_at_change_ = last();
  const bool is_member = roster_->find(self_) != nullptr;
  std::erase_if(peers_, [&](const auto& peer) { return !is_member || !roster_->find(peer.first); });
  if (!is_member) {
    goal_ = joined_at_ = std::nullopt;
    return step_down();
  }
  for (const Member& member : roster_->members) {
    if (member.id != self_) peers_[member.id].is_active = member.is_active();
  }
  if (!knows(leader_)) follows_leader_ = false;
  advance_commit();
  if (!is_fixed_ && peers_.empty()) goal_ = known_commit_;
}

ServerState Replica::state() const {
  if (std::ranges::any_of(peers_ | std::views::values, &Peer::diverged))
    return ServerState::diverged;
  if (membership_.cluster == 0 && !is_fixed_) return ServerState::joining;
  if (lacking_ > applied_) return ServerState::rebuilding;
  if (membership_.cluster == 0 || !roster_->find(self_)) return ServerState::joining;
  return goal_ && applied_ >= *goal_ ? ServerState::serving : ServerState::catching_up;
}

LogPosition Replica::position() const {
  const EntryHeader end = history_.header_of(last());
  return {membership_, last(), end.id, end.term, roster_->revision};
}

std::vector<ServerId> Replica::absent() const {
  std::vector<ServerId> ids;
  for (const auto& [id, peer] : peers_) {
    if (!peer.position || now_ - peer.heard_at > absence_ticks) ids.push_back(id);
  }
  return ids;
}

void Replica::tick() {
  ++now_;
  send_polls();
  finish_takeover();
  answer_polls();
  apply_committed();

  cut_log();
  if (std::exchange(commit_at_last_tick_, membership_.commit) == membership_.commit) save();
}

void Replica::save() {
  // With no peers, all of the log is committed.
  if (saved_ != membership_ && !peers_.empty()) store(membership_);
}

// Stored first, so that a refusal leaves everything as it was.
void Replica::store(const Membership& next) {
  host_.save(next);
  membership_ = saved_ = next;
}

// Only straight after hearing from a peer, because peers keep a version only briefly.
void Replica::copy_if_lacking() {
  const bool needs_copy = lacking_ > applied_ || (is_damaged_ && known_commit_ > 0);
  if (!needs_copy || copying_ != 0 || now_ < next_copy_at_) return;
  next_copy_at_ = now_ + 1;
  host_.copy(known_commit_);
  copying_ = known_commit_;
}

// On etcd, followers pass news on round a ring, so that each has few connections in a large
// cluster.
bool Replica::is_near(ServerId peer) const {
  constexpr std::size_t neighbors_max = 4;
  if (is_fixed_ || role_ != ReplicaRole::follower || peer == leader_ ||
      (lacking_ > last() && roster_->replicas == 1))
    return true;
  auto next = peers_.upper_bound(self_);
  for (std::size_t i = 0; i < neighbors_max; ++i, ++next) {
    if (next == peers_.end()) next = peers_.begin();
    if (next->first == peer) return true;
  }
  return false;
}

void Replica::send_poll(ServerId to) {
  Peer& peer = peers_.at(to);
  // A leader that joined by a copy has a shorter log than others may.
  const bool is_wanted = to == leader_ || !follows_leader_ || (!is_fixed_ && lacking_ > last());
  if (is_leading() || !is_wanted || peer.polling || !is_near(to)) return;
  peer.polling = true;
  peer.fenced_off = false;
  const std::uint64_t copying = lacking_ > applied_ ? std::max(copying_, lacking_) : 0;
  host_.poll(to, {self_, position(), peer.answered && role_ == ReplicaRole::follower, copying,
                  applied_ == last() ? prepared_.attempt : 0});
}

void Replica::send_polls() {
  for (const auto& [id, peer] : peers_) send_poll(id);
}

std::uint64_t Replica::before(std::uint64_t version) const {
  return history_.restored_version() == version ? 0 : version - 1;
}

std::uint64_t Replica::after(std::uint64_t version) const {
  return version == 0 ? history_.restored_version().value_or(1) : version + 1;
}

bool Replica::has_diverged(const LogPosition& other) const {
  if (!is_fixed_ || other.cluster == 0 || membership_.cluster == 0 || other.term < membership_.term)
    return false;
  const std::uint64_t id = history_.header_of(other.last).id;
  return (is_leading() && other.last > last()) ||
         (id != 0 && other.last_id != 0 && id != other.last_id);
}

void Replica::on_poll(std::uint64_t ticket, const Poll& poll) {
  Peer& peer = peers_.at(poll.sender);
  if (is_fixed_ && poll.sender == leader_) peer.fenced_off = true;
  if (has_diverged(poll.position)) {
    peer.diverged = is_leading();
    host_.answer(ticket, {.position = position(), .diverged = true});
    return;
  }
  notice_term(poll.position.term);
  // A recovering rank 0 goes by answers alone, because only those follow its fence.
  if (membership_.cluster != 0) {
    peer.diverged = peer.diverged && !is_leading();
    peer.position = poll.position;
    peer.heard_at = now_;
    peer.copying = poll.copying;
    known_commit_ = std::max(known_commit_, poll.position.commit);
    advance_commit();
  }
  waiting_.push_back({ticket, poll, now_});
  answer_polls();
  apply_committed();
  copy_if_lacking();
}

bool Replica::is_abandoned(const Poll& poll) const {
  return poll.prepared != 0 && poll.prepared != attempt_ && poll.position.last == last() &&
         is_in_step(poll.position) && is_established();
}

// A member that is not active must never hold one of the copies that commit a write.
std::uint64_t Replica::offered_to(ServerId peer) const {
  const bool counts = knows(peer) && peers_.at(peer).is_active;
  return is_leading() && !counts ? membership_.commit : last();
}

bool Replica::is_due(const WaitingPoll& waiting) const {
  const Poll& poll = waiting.poll;
  const LogPosition& theirs = poll.position;
  return !poll.may_wait || now_ - waiting.since >= poll_wait_ticks ||
         theirs.last < offered_to(poll.sender) || theirs.commit < membership_.commit ||
         (is_fixed_ ? theirs.cluster != membership_.cluster : theirs.term != membership_.term) ||
         (is_leading() && !is_in_step(theirs)) || is_abandoned(poll);
}

PollReply Replica::reply_to(const Poll& poll) {
  const std::uint64_t theirs = poll.position.last;
  PollReply reply{.position = position(),
                  .leading = is_leading(),
                  .cut = after(theirs) <= log_start_,
                  .keep_after = keep_after_,
                  .abandoned = is_abandoned(poll) ? poll.prepared : 0,
                  .asked = poll.position};
  if (!is_fixed_) compare_logs(poll.position, reply);
  if (!reply.cut && !reply.rewind_to && theirs < offered_to(poll.sender))
    reply.entries = host_.read(after(theirs), offered_to(poll.sender));
  return reply;
}

void Replica::answer_polls() {
  for (const WaitingPoll& waiting : std::exchange(waiting_, {})) {
    if (is_due(waiting)) {
      host_.answer(waiting.ticket, reply_to(waiting.poll));
    } else {
      waiting_.push_back(waiting);
    }
  }
}

void Replica::on_poll_failed(ServerId peer) {
  if (!knows(peer)) return;
  peers_[peer].polling = peers_[peer].answered = false;
  // A candidate must not wait for the log of a server that has died since it answered.
  if (!is_fixed_ && role_ == ReplicaRole::candidate) peers_[peer].position.reset();
  if (peer != leader_ || !std::exchange(follows_leader_, false)) return;
  for (const auto& [id, other] : peers_) {
    if (id != peer) send_poll(id);
  }
}

void Replica::on_reply(ServerId from, const PollReply& reply) {
  if (!knows(from)) return;
  Peer& peer = peers_[from];
  peer.polling = false;
  const LogPosition before = position();
  notice_term(reply.position.term);
  if (is_leading() || peer.fenced_off) return on_poll_failed(from);
  if (from == leader_) peer.diverged = reply.diverged;
  if (reply.diverged || !accept_cluster(reply)) return on_poll_failed(from);
  peer.answered = true;
  peer.position = reply.position;
  peer.heard_at = now_;
  known_commit_ = std::max(known_commit_, reply.position.commit);
  if (reply.leading && (is_fixed_ || reply.position.term == membership_.term)) {
    leader_ = from;
    follows_leader_ = true;
    keep_after_ = reply.keep_after;
    joined_at_ = std::min(joined_at_.value_or(reply.position.last), reply.position.last);
  } else if (from == leader_) {
    follows_leader_ = false;
  }
  const bool is_outdated = !is_fixed_ && !reply.asked.ends_as(before);
  if (!is_outdated) take_log(from, reply);
  advance_commit();
  if (role_ == ReplicaRole::follower && !goal_) goal_ = known_commit_;
  const bool is_level = role_ == ReplicaRole::follower && last() >= reply.position.last &&
                        membership_.commit >= reply.position.commit && !reply.cut;
  // Anything else waits for the next tick, because it would get the same answer at once.
  if (last() != before.last || is_outdated || (is_level && !peer.diverged) ||
      (!is_fixed_ && reply.asked.term != membership_.term)) {
    send_poll(from);
  }
  apply_committed();
  if (reply.abandoned == prepared_.attempt && applied_ == last() &&
      (is_fixed_ || reply.position.term == membership_.term)) {
    drop_prepared();
  }
  copy_if_lacking();
  finish_takeover();
  answer_polls();
}

void Replica::take_log(ServerId from, const PollReply& reply) {
  const LogPosition& theirs = reply.position;
  const bool is_from_leader = follows_leader_ && from == leader_;
  const bool is_to_adopt = is_from_leader || (role_ == ReplicaRole::candidate &&
                                              (is_fixed_ || best_log() == std::optional(from)));
  if (reply.rewind_to) {
    if (is_to_adopt) rewind(peers_[from], *reply.rewind_to);
    return;
  }
  if (reply.cut) {
    const bool is_best_source = is_to_adopt || (!follows_leader_ && roster_->replicas > 1);
    if (is_best_source && (theirs.commit > last() || !is_fixed_))
      lacking_ = std::max(lacking_, last() + 1);
    return;
  }
  // An entry that is not committed may be lost with its leader, and must then not come back.
  take_entries(reply, is_to_adopt ? theirs.last : theirs.commit);
  membership_.commit = std::max(membership_.commit, std::min(theirs.commit, last()));
  if (is_from_leader && !is_in_step(membership_) &&
      (last() == theirs.last || history_.header_of(last()).term == theirs.term)) {
    store({membership_.cluster, theirs.term, membership_.commit, theirs.term, from});
  }
}

void Replica::take_entries(const PollReply& reply, std::uint64_t limit) {
  std::vector<Entry> fresh;
  for (const Entry& entry : reply.entries) {
    const std::uint64_t end = fresh.empty() ? last() : fresh.back().version;
    if (end == (entry.restores ? 0 : entry.version - 1) && entry.version <= limit)
      fresh.push_back(entry);
  }
  if (fresh.empty()) return;
  append(fresh);
  if (copying_ == 0) lacking_ = 0;
}

void Replica::append(std::span<const Entry> entries) {
  host_.append(entries);
  if (entries[0].restores) history_.restart_after(log_start_ = entries[0].version - 1);
  for (const Entry& entry : entries) history_.add(entry);
}

// The leader has had whatever a log that is in step has.
std::uint32_t Replica::copies_of(std::uint64_t version) const {
  const ServerId leader = is_fixed_ ? leader_ : membership_.log_leader;
  std::uint32_t copies = leader == self_ ? 1 : 2;
  for (const auto& [id, peer] : peers_) {
    if (id == leader || !peer.is_active || !peer.position || !is_in_step(*peer.position)) continue;
    const bool has_it = is_fixed_ ? peer.position->last == version &&
                                        peer.position->last_id == history_.header_of(version).id
                                  : peer.position->last >= version;
    copies += has_it ? 1 : 0;
  }
  return copies;
}

void Replica::advance_commit() {
  const bool is_current = is_in_step(membership_);
  std::uint64_t commit = last();
  // A leader logs a group only once the one before is committed.
  if (last() > history_.horizon() && (!is_current || copies_of(last()) < roster_->replicas))
    commit = before(last() - history_.at(last()).place_in_group);
  // What others have committed may differ from the end of a log that is not in step.
  if (is_current) commit = std::max(commit, std::min(known_commit_, last()));
  membership_.commit = std::min(std::max(membership_.commit, commit), last());
  known_commit_ = std::max(known_commit_, membership_.commit);
}

void Replica::apply_committed() {
  constexpr std::uint64_t recent_versions = 16;
  while (copying_ == 0 && applied_ < membership_.commit) {
    const EntryHeader entry = history_.at(after(applied_));
    const bool is_prepared = entry.prepared != 0 && entry.prepared == prepared_.attempt;
    if (!is_prepared && entry.version >= prepared_.version) drop_prepared();
    if (!is_prepared && entry.prepared != 0) {
      lacking_ = std::max(lacking_, entry.version);
      return;
    }
    try {
      host_.apply(entry, entry.version + recent_versions < membership_.commit);
    } catch (const Error& error) {
      if (error.code() != Errc::damaged || roster_->replicas == 1) throw;
      lacking_ = std::max(lacking_, entry.version);
      return;
    }
    if (is_prepared) prepared_ = {};
    applied_ = entry.version;
  }
  if (prepared_.attempt != attempt_ && applied_ == last() && is_established()) drop_prepared();
}

void Replica::drop_prepared() {
  if (prepared_.attempt == 0) return;
  host_.drop_prepared();
  prepared_ = {};
}

void Replica::on_copied(bool succeeded) {
  const std::uint64_t version = std::exchange(copying_, 0);
  const bool repairs = std::exchange(is_damaged_, false) && version == applied_;
  const bool replaces_log = version > membership_.commit;
  // Entries after the copy might not follow from it, and yet be ones that a commit counts on.
  if (succeeded && (version > applied_ || repairs) && (!replaces_log || version >= last())) {
    if (replaces_log && version == last()) {
      Membership next = membership_;
      next.copied = version;
      store(next);
    }
    host_.install_copy();
    applied_ = version;
    if (prepared_.version <= version) prepared_ = {};
    if (replaces_log) {
      host_.cut_through(version);
      history_.restart_after(log_start_ = version);
    }
    if (goal_) goal_ = std::max(*goal_, known_commit_);
    advance_commit();
  }
  if (succeeded) {
    lacking_ = 0;
  } else {
    // Whoever knew of that version may have lost it since.
    known_commit_ = membership_.commit;
    for (const auto& [id, peer] : peers_)
      known_commit_ = std::max(known_commit_, peer.position.value_or(LogPosition{}).commit);
  }
  apply_committed();
  finish_takeover();
}

std::uint64_t Replica::needed_after() const {
  std::vector<ServerId> away = absent();
  std::size_t unusable = away.size();
  for (const auto& [id, peer] : peers_) unusable += peer.copying != 0 ? 1 : 0;
  // A server that is left behind copies from its partitions' other holders, so one must be current.
  if (unusable >= roster_->replicas || now_ - role_since_ <= absence_ticks) away.clear();
  std::uint64_t needed = last();
  for (const auto& [id, peer] : peers_) {
    if (contains(away, id)) continue;
    const LogPosition theirs = peer.position.value_or(LogPosition{});
    const std::uint64_t coming = roster_->replicas > 1 ? peer.copying : 0;
    needed = std::min(needed, std::max(is_in_step(theirs) ? theirs.last : theirs.commit, coming));
  }
  // After a takeover, a log is recognised by its last entry.
  return is_fixed_ || needed == 0 ? needed : needed - 1;
}

void Replica::cut_log() {
  if (is_leading()) keep_after_ = needed_after();
  if (!keeps_log_) cut_through(std::min(keep_after_, last() - std::min(last(), entries_kept_)));
}

void Replica::cut_through(std::uint64_t version) {
  const std::uint64_t through = std::min({version, host_.checkpoint(), last()});
  if (through <= log_start_) return;
  host_.cut_through(log_start_ = through);
  history_.trim_through(through);
}

Replica::Admission Replica::admit(std::uint64_t id, std::uint64_t after, std::uint64_t attempt) {
  if (role_ == ReplicaRole::follower) fail(Errc::not_ready, "It is not the leader.");
  if (!is_leading() || state() != ServerState::serving) {
    fail(Errc::not_ready, "It is {}, and takes no writes yet.", name_of(state()));
  }
  if (const auto version = history_.find(id, after)) return {*version, true};
  if (after < history_.horizon()) {
    fail(Errc::outcome_unknown, "It no longer knows the writes that followed version {}.", after);
  }
  Ranks away;
  for (const ServerId peer : absent()) away.push_back(roster_->find(peer)->rank);
  if (roster_->members.size() - away.size() < roster_->replicas) {
    // Just after its start, the first polls of servers that are up may still be on their way.
    fail(now_ - role_since_ <= 2 * poll_wait_ticks ? Errc::not_ready : Errc::unavailable,
         "A write needs {} servers, but it does not hear from server {}.", roster_->replicas,
         fmt::join(away, " or "));
  }
  if (applied_ < last()) fail(Errc::not_ready, "Version {} still waits for its replicas.", last());
  attempt_ = attempt;
  apply_committed();
  return {last() + 1, false};
}

void Replica::propose(std::span<const Entry> group) {
  append(group);
  attempt_ = 0;
  advance_commit();
  answer_polls();
  apply_committed();
}

void Replica::abandon() {
  attempt_ = 0;
  answer_polls();
  apply_committed();
}

bool Replica::may_prepare(const EntryHeader& entry) const {
  return prepared_.attempt == 0 && copying_ == 0 && applied_ == last() &&
         (is_fixed_ || (entry.term == membership_.term && is_in_step(membership_))) &&
         last() == (entry.restores ? 0 : entry.version - 1);
}

}  // namespace shoal
