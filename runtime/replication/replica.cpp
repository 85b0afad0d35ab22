#include "runtime/replication/replica.hpp"

#include <fmt/ranges.h>
#include <algorithm>
#include <utility>

#include "runtime/core/error.hpp"

namespace shoal {
namespace {

constexpr std::uint64_t poll_wait_ticks = Replica::ticks_per_second;
constexpr std::uint64_t absence_ticks = 10 * Replica::ticks_per_second;

}  // namespace

Replica::Replica(ReplicaHost& host, const ClusterLayout& layout, std::uint32_t rank,
                 const StoredReplica& stored, std::uint64_t entries_kept)
    : host_(host),
      layout_(layout),
      rank_(rank),
      entries_kept_(entries_kept),
      membership_(stored.membership),
      saved_(stored.membership),
      log_start_(stored.checkpoint),
      applied_(stored.checkpoint),
      prepared_(stored.prepared),
      peers_(layout.servers) {
  const bool is_overtaken = !stored.log.empty() && stored.log.back().version < stored.checkpoint;
  if (is_overtaken) host_.cut_through(stored.checkpoint);
  const auto log = is_overtaken ? std::span<const EntryHeader>() : stored.log;
  if (!log.empty()) log_start_ = log.front().version - 1;
  history_.restart_after(log_start_);
  for (const EntryHeader& header : log) history_.add(header);
  known_commit_ = std::max(applied_, membership_.commit);
  if (is_leading()) goal_ = last();
  advance_commit();
}

ServerState Replica::state() const {
  if (std::ranges::any_of(peers_, &Peer::diverged)) return ServerState::diverged;
  if (lacking_ > applied_) return ServerState::rebuilding;
  if (membership_.cluster == 0) return ServerState::joining;
  return goal_ && applied_ >= *goal_ ? ServerState::serving : ServerState::catching_up;
}

LogPosition Replica::position() const { return {membership_, last(), history_.id_at(last())}; }

std::vector<std::uint32_t> Replica::absent() const {
  std::vector<std::uint32_t> ranks;
  for (std::uint32_t peer = 0; peer < layout_.servers; ++peer) {
    if (peer == rank_) continue;
    if (!peers_[peer].position || now_ - peers_[peer].heard_at > absence_ticks)
      ranks.push_back(peer);
  }
  return ranks;
}

void Replica::tick() {
  ++now_;
  for (std::uint32_t peer = 0; peer < layout_.servers; ++peer) send_poll(peer);
  finish_recovery();
  answer_polls();
  apply_committed();

  cut_log();
  if (std::exchange(commit_at_last_tick_, membership_.commit) == membership_.commit) save();
}

void Replica::save() {
  // With no peers, all of the log is committed.
  if (saved_ != membership_ && layout_.servers > 1) join(membership_.cluster, membership_.term);
}

// Stored first, so that a refusal leaves everything as it was.
void Replica::join(std::uint64_t cluster, std::uint64_t term) {
  const Membership next{cluster, term, membership_.commit};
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

void Replica::send_poll(std::uint32_t peer) {
  const bool is_wanted = peer == ClusterLayout::sequencer || !follows_sequencer_;
  if (peer == rank_ || is_leading() || !is_wanted || peers_[peer].polling) return;
  peers_[peer].polling = true;
  peers_[peer].fenced_off = false;
  const std::uint64_t copying = lacking_ > applied_ ? std::max(copying_, lacking_) : 0;
  host_.poll(peer, {rank_, position(), peers_[peer].answered && !is_sequencer(), copying,
                    applied_ == last() ? prepared_.attempt : 0});
}

std::uint64_t Replica::before(std::uint64_t version) const {
  return history_.restored_version() == version ? 0 : version - 1;
}

std::uint64_t Replica::after(std::uint64_t version) const {
  return version == 0 ? history_.restored_version().value_or(1) : version + 1;
}

bool Replica::has_diverged(const LogPosition& other) const {
  if (other.cluster == 0 || membership_.cluster == 0 || other.term < membership_.term) return false;
  const std::uint64_t id = history_.id_at(other.last);
  return (is_leading() && other.last > last()) ||
         (id != 0 && other.last_id != 0 && id != other.last_id);
}

void Replica::on_poll(std::uint64_t ticket, const Poll& poll) {
  Peer& peer = peers_.at(poll.sender);
  if (poll.sender == ClusterLayout::sequencer) peer.fenced_off = true;
  if (has_diverged(poll.position)) {
    peer.diverged = is_leading();
    host_.answer(ticket, {.position = position(), .diverged = true});
    return;
  }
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
  return is_leading() && poll.prepared != 0 && poll.prepared != attempt_ &&
         poll.position.last == last();
}

void Replica::answer_polls() {
  const auto is_due = [&](const WaitingPoll& waiting) {
    const LogPosition& theirs = waiting.poll.position;
    return !waiting.poll.may_wait || now_ - waiting.since >= poll_wait_ticks ||
           theirs.last < last() || theirs.commit < membership_.commit ||
           theirs.cluster != membership_.cluster || is_abandoned(waiting.poll);
  };
  for (const WaitingPoll& waiting : std::exchange(waiting_, {})) {
    if (!is_due(waiting)) {
      waiting_.push_back(waiting);
      continue;
    }
    const std::uint64_t theirs = waiting.poll.position.last;
    PollReply reply{.position = position(),
                    .leading = is_leading(),
                    .cut = after(theirs) <= log_start_,
                    .keep_after = keep_after_,
                    .abandoned = is_abandoned(waiting.poll) ? waiting.poll.prepared : 0};
    if (!reply.cut && theirs < last()) reply.entries = host_.read(after(theirs), last());
    host_.answer(waiting.ticket, reply);
  }
}

void Replica::on_poll_failed(std::uint32_t peer) {
  peers_.at(peer).polling = peers_[peer].answered = false;
  if (peer != ClusterLayout::sequencer || !std::exchange(follows_sequencer_, false)) return;
  for (std::uint32_t other = 1; other < layout_.servers; ++other) send_poll(other);
}

bool Replica::accept_cluster(const PollReply& reply) {
  const std::uint64_t theirs = reply.position.cluster;
  if (is_sequencer()) {
    if (adopted_cluster_ == 0) adopted_cluster_ = theirs;
    return theirs == 0 || theirs == adopted_cluster_;
  }
  if (reply.leading && (membership_.cluster == 0 || membership_.term < reply.position.term)) {
    join(theirs, reply.position.term);
  }
  return theirs != 0 && theirs == membership_.cluster;
}

void Replica::on_reply(std::uint32_t from, const PollReply& reply) {
  Peer& peer = peers_.at(from);
  peer.polling = false;
  if (is_leading() || peer.fenced_off) return on_poll_failed(from);
  if (from == ClusterLayout::sequencer) peer.diverged = reply.diverged;
  if (reply.diverged || !accept_cluster(reply)) return on_poll_failed(from);
  peer.answered = true;
  peer.position = reply.position;
  known_commit_ = std::max(known_commit_, reply.position.commit);
  if (reply.leading) {
    follows_sequencer_ = true;
    keep_after_ = reply.keep_after;
  }
  const std::uint64_t old_last = last();
  take_entries(reply);
  const bool is_best_source = reply.leading || (!follows_sequencer_ && layout_.replicas > 1);
  if (reply.cut && reply.position.commit > last() && (is_best_source || is_sequencer())) {
    lacking_ = std::max(lacking_, last() + 1);
  }
  advance_commit();
  if (!is_sequencer() && !goal_) goal_ = known_commit_;
  // Anything else waits for the next tick, because it would get the same answer at once.
  if (last() > old_last || (!is_sequencer() && last() >= reply.position.last)) send_poll(from);
  apply_committed();
  if (reply.abandoned == prepared_.attempt && applied_ == last()) drop_prepared();
  copy_if_lacking();
  finish_recovery();
  answer_polls();
}

void Replica::take_entries(const PollReply& reply) {
  // An entry that is not committed may be lost with rank 0's disk, and must then not come back.
  const std::uint64_t limit =
      reply.leading || is_sequencer() ? reply.position.last : reply.position.commit;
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

void Replica::finish_recovery() {
  if (!is_sequencer() || is_leading()) return;
  std::uint64_t term = 0;
  for (const Peer& peer : std::span(peers_).subspan(1)) {
    if (!peer.position || peer.position->last > last()) return;
    term = std::max(term, peer.position->term);
  }
  join(adopted_cluster_ != 0 ? adopted_cluster_ : host_.random_id(), term + 1);
  goal_ = last();
  for (Peer& peer : peers_) peer.heard_at = now_;
  advance_commit();
}

void Replica::advance_commit() {
  // Rank 0 has had whatever any log has, and logs a group only once the one before is committed.
  std::uint32_t copies = is_sequencer() ? 1 : 2;
  for (const Peer& peer : std::span(peers_).subspan(1)) {
    const bool has_last = peer.position && peer.position->last == last() &&
                          peer.position->last_id == history_.id_at(last());
    copies += has_last ? 1 : 0;
  }
  if (last() > history_.horizon() && copies < layout_.replicas) {
    known_commit_ = std::max(known_commit_, before(last() - history_.at(last()).place_in_group));
  } else {
    known_commit_ = std::max(known_commit_, last());
  }
  membership_.commit = std::min(known_commit_, last());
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
      if (error.code() != Errc::damaged || layout_.replicas == 1) throw;
      lacking_ = std::max(lacking_, entry.version);
      return;
    }
    if (is_prepared) prepared_ = {};
    applied_ = entry.version;
  }
  if (is_leading() && prepared_.attempt != attempt_ && applied_ == last()) drop_prepared();
}

void Replica::drop_prepared() {
  if (prepared_.attempt == 0) return;
  host_.drop_prepared();
  prepared_ = {};
}

void Replica::on_copied(bool succeeded) {
  const std::uint64_t version = std::exchange(copying_, 0);
  const bool repairs = std::exchange(is_damaged_, false) && version == applied_;
  if (succeeded && (version > applied_ || repairs)) {
    host_.install_copy();
    applied_ = version;
    if (prepared_.version <= version) prepared_ = {};
    if (version > last()) {
      host_.cut_through(version);
      history_.restart_after(log_start_ = version);
    }
    if (goal_) goal_ = known_commit_;
    advance_commit();
  }
  if (succeeded) lacking_ = 0;
  apply_committed();
  finish_recovery();
}

std::uint64_t Replica::needed_after() const {
  std::vector<std::uint32_t> away = absent();
  std::size_t unusable = away.size();
  for (const Peer& peer : peers_) unusable += peer.copying != 0 ? 1 : 0;
  // A server that is left behind copies from its partitions' other holders, so one must be current.
  if (unusable >= layout_.replicas || now_ <= absence_ticks) away.clear();
  std::uint64_t needed = last();
  for (std::uint32_t rank = 1; rank < layout_.servers; ++rank) {
    if (std::ranges::find(away, rank) != away.end()) continue;
    const Peer& peer = peers_[rank];
    needed = std::min(needed, peer.position ? std::max(peer.position->last, peer.copying) : 0);
  }
  return needed;
}

void Replica::cut_log() {
  if (is_leading()) keep_after_ = needed_after();
  cut_through(std::min(keep_after_, last() - std::min(last(), entries_kept_)));
}

void Replica::cut_through(std::uint64_t version) {
  const std::uint64_t through = std::min({version, host_.checkpoint(), last()});
  if (through <= log_start_) return;
  host_.cut_through(log_start_ = through);
  history_.trim_through(through);
}

Replica::Admission Replica::admit(std::uint64_t id, std::uint64_t after, std::uint64_t attempt) {
  if (!is_leading() || state() != ServerState::serving) {
    fail(Errc::not_ready, "It is {}, and takes no writes yet.", name_of(state()));
  }
  if (const auto version = history_.find(id, after)) return {*version, true};
  if (after < history_.horizon()) {
    fail(Errc::outcome_unknown, "It no longer knows the writes that followed version {}.", after);
  }
  const auto away = absent();
  if (layout_.servers - away.size() < layout_.replicas) {
    // Just after its start, the first polls of servers that are up may still be on their way.
    fail(now_ <= 2 * poll_wait_ticks ? Errc::not_ready : Errc::unavailable,
         "A write needs {} servers, but it does not hear from server {}.", layout_.replicas,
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
         last() == (entry.restores ? 0 : entry.version - 1);
}

}  // namespace shoal
