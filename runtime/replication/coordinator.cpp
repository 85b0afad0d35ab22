#include "runtime/replication/coordinator.hpp"

#include <ranges>
#include <utility>

#include "runtime/replication/balance.hpp"

namespace shoal {
namespace {

/// Servers that are started together found the cluster together, so nothing has to move.
constexpr Seconds founding_wait(0.5);
constexpr Seconds unfit_wait(1);
constexpr Seconds resigned_wait(3);

bool has_stored(const EtcdState& etcd, ServerId id) {
  const auto found = etcd.servers.find(id);
  return found != etcd.servers.end() && found->second.cluster == etcd.roster->cluster &&
         found->second.roster == etcd.roster->revision;
}

std::size_t active_and_up(const EtcdState& etcd) {
  return static_cast<std::size_t>(std::ranges::count_if(etcd.roster->members, [&](auto& member) {
    return member.is_active() && etcd.servers.contains(member.id);
  }));
}

/// Whether a takeover could end, and writes follow. If not, the members had better stay in their
/// term, where they can still tell from each other's logs what was committed.
bool allows_takeover(const EtcdState& etcd) {
  const Roster& roster = *etcd.roster;
  return etcd.up(roster).size() + roster.replicas > roster.members.size() &&
         etcd.servers.size() >= roster.replicas;
}

/// Only then may the roster change again. If etcd loses it, a takeover still comes across it.
bool is_roster_safe(const EtcdState& etcd) {
  const Roster& roster = *etcd.roster;
  const auto stored = std::ranges::count_if(roster.members, [&](const Member& member) {
    return member.is_active() && has_stored(etcd, member.id);
  });
  // A small cluster must be able to replace its dead.
  return stored >= roster.replicas ||
         stored + roster.replicas > std::ranges::count_if(roster.members, &Member::is_active);
}

void admit_servers(Roster& roster, const EtcdState& etcd) {
  for (const auto& [id, server] : etcd.servers) {
    // One that was drained has yet to see that it has left.
    if (etcd.roster->find(id) || !has_stored(etcd, id) || roster.members.size() == servers_max)
      continue;
    std::uint32_t rank = 0;
    while (roster.at_rank(rank) != nullptr) ++rank;
    roster.members.insert(roster.members.begin() + rank,
                          {id, rank, server.address, Member::Phase::joining});
  }
}

void finish_moves(Roster& roster, const EtcdState& etcd) {
  bool has_moved = false;
  for (std::uint32_t number = 0; number < roster.partitions.size(); ++number) {
    Placement& placement = roster.partitions[number];
    const auto is_ready = [&](std::uint32_t rank) {
      const ServerId id = roster.at_rank(rank)->id;
      // Under an earlier roster, it may have been about to drop the partition.
      return has_stored(etcd, id) && std::ranges::binary_search(etcd.servers.at(id).ready, number);
    };
    if (placement.targets.empty() || !std::ranges::all_of(placement.targets, is_ready)) continue;
    placement.holders = std::exchange(placement.targets, {});
    has_moved = true;
  }
  if (has_moved) choose_homes(roster);
}

}  // namespace

Ranks EtcdState::up(const Roster& of) const {
  Ranks ranks;
  for (const Member& member : of.members) {
    if (servers.contains(member.id)) ranks.push_back(member.rank);
  }
  return ranks;
}

Coordinator::Step Coordinator::next(const EtcdState& etcd, const ReplicaReport& own, Seconds now) {
  // It cannot tell who was up while it was suspended, or while etcd was away.
  if (const Seconds gap = now - last_look_.value_or(now); gap > resigned_wait || gap.count() < 0) {
    down_since_.clear();
    waiting_since_ = resigned_at_ = std::nullopt;
  }
  last_look_ = now;
  const Roster& stored = *own.roster;
  if (!stored.members.empty() && (!etcd.roster || (etcd.roster->cluster == stored.cluster &&
                                                   etcd.roster->revision < stored.revision))) {
    return Found{stored};  // etcd has lost its data, or was restored from a snapshot.
  }
  if (!etcd.roster) return found(etcd, own, now);
  std::erase_if(down_since_, [&](const auto& each) {
    return etcd.servers.contains(each.first) || !etcd.roster->find(each.first);
  });
  for (const Member& member : etcd.roster->members) {
    if (!etcd.servers.contains(member.id)) down_since_.try_emplace(member.id, now);
  }
  if (etcd.claim) waiting_since_.reset();
  if (etcd.roster->cluster != stored.cluster || etcd.roster->revision != stored.revision) return {};
  if (!etcd.claim) return campaign(etcd, own, now);
  return etcd.owns_claim ? lead(etcd, own, now) : Step();
}

Coordinator::Step Coordinator::found(const EtcdState& etcd, const ReplicaReport& own, Seconds now) {
  const Registration& self = own.registration;
  const bool had_peers = self.layout.servers > 0;
  std::vector<const Registration*> founders;
  for (const auto& [id, server] : etcd.servers) {
    // Whoever has a graph, or a roster, goes first.
    if (server.roster.number != 0 || (server.cluster != 0 && !had_peers)) return {};
    if (server.cluster == self.cluster && server.layout == self.layout) founders.push_back(&server);
  }
  if (founders.size() < (had_peers ? self.layout.servers : self.layout.replicas)) {
    waiting_since_.reset();
    return {};
  }
  if (!had_peers) {
    if (!waiting_since_) waiting_since_ = now;
    if (now - *waiting_since_ < founding_wait) return {};
    std::ranges::sort(founders, {}, &Registration::address);
    founders.resize(std::min<std::size_t>(founders.size(), self.layout.partitions));
  }
  waiting_since_.reset();
  Roster roster = Roster::fixed(
      {static_cast<std::uint32_t>(founders.size()), self.layout.replicas, self.layout.partitions});
  roster.cluster = had_peers ? self.cluster : new_cluster_;
  roster.revision.number = 1;
  for (Member& member : roster.members) {
    member.id = founders[member.rank]->id;
    member.address = founders[member.rank]->address;
  }
  return Found{std::move(roster)};
}

Coordinator::Step Coordinator::campaign(const EtcdState& etcd, const ReplicaReport& own,
                                        Seconds now) {
  const Member* self = etcd.roster->find(own.registration.id);
  if (self == nullptr || !self->is_active() || own.state == ServerState::diverged ||
      (resigned_at_ && now - *resigned_at_ < resigned_wait)) {
    return {};
  }
  std::uint64_t term = std::max(own.registration.term, etcd.roster->revision.term);
  for (const auto& [id, server] : etcd.servers) {
    if (server.cluster != etcd.roster->cluster) continue;
    if (server.roster > etcd.roster->revision) return {};  // It is about to restore that one.
    term = std::max(term, server.term);
  }
  // etcd has lost its term, and so a server that is away may have been elected for a later one.
  const std::uint64_t elections_missed = etcd.term < term ? 1 << 20 : 0;
  term = std::max(term, etcd.term);
  // Its lease ran out, but these would know if another had taken over.
  if (own.role == ReplicaRole::leader && term == own.registration.term &&
      active_and_up(etcd) >= etcd.roster->replicas) {
    return Claim{self->id, term};
  }
  if (!allows_takeover(etcd)) return {};
  if (!waiting_since_) waiting_since_ = now;
  const bool is_fit =
      own.can_write && !self->is_draining && (own.state == ServerState::serving || term == 0);
  if (!is_fit && now - *waiting_since_ < unfit_wait) return {};
  // Not etcd's revision, which starts again if its data is lost.
  return Claim{self->id, (term / servers_max + 1 + elections_missed) * servers_max + self->rank};
}

Coordinator::Step Coordinator::lead(const EtcdState& etcd, const ReplicaReport& own, Seconds now) {
  const Member* self = etcd.roster->find(own.registration.id);
  const std::uint64_t term = etcd.claim.value_or(Claim{}).term;
  if (self == nullptr || own.registration.term > term || etcd.roster->revision.term > term)
    return Resign{};
  const bool has_successor =
      allows_takeover(etcd) && active_and_up(etcd) >= std::max(etcd.roster->replicas, 2U);
  const bool hands_over =
      self->is_draining && own.role == ReplicaRole::leader && !own.is_loading &&
      std::ranges::any_of(etcd.roster->members, [&](const Member& other) {
        return other.is_active() && !other.is_draining && etcd.servers.contains(other.id);
      });
  if (has_successor && (own.is_cut_off || !own.can_write || hands_over)) {
    resigned_at_ = now;
    return Resign{};
  }
  if (own.role != ReplicaRole::leader || own.registration.term != term || !is_roster_safe(etcd))
    return {};
  Roster next = plan(etcd, own, now);
  if (next == *etcd.roster) return {};
  // etcd may have lost one that it wrote, and that another server has read.
  last_number_ = std::max(last_number_, next.revision.number) + 1;
  next.revision = {term, last_number_};
  return Change{std::move(next)};
}

bool Coordinator::is_gone(const Member& member, const EtcdState& etcd, Seconds now) const {
  if (!down_since_.contains(member.id)) return false;
  const bool is_replaced = std::ranges::any_of(
      etcd.servers, [&](const auto& each) { return each.second.address == member.address; });
  return is_replaced || member.is_draining || now - down_since_.at(member.id) >= repair_delay_;
}

Ranks Coordinator::choose_staying(Roster& roster, const EtcdState& etcd, const ReplicaReport& own,
                                  Seconds now) const {
  Ranks staying;
  std::vector<Member*> going;
  for (Member& member : roster.members) {
    member.is_draining = member.is_draining || own.to_drain.contains(member.id);
    if (is_gone(member, etcd, now)) continue;
    if (member.is_draining || member.phase == Member::Phase::leaving) {
      going.push_back(&member);
    } else {
      staying.push_back(member.rank);
    }
  }
  for (Member* member : going) {
    if (staying.size() >= roster.replicas) break;
    member->is_draining = false;
    if (member->phase == Member::Phase::leaving) member->phase = Member::Phase::joining;
    staying.push_back(member->rank);
  }
  return staying;
}

Roster Coordinator::plan(const EtcdState& etcd, const ReplicaReport& own, Seconds now) const {
  Roster next = *etcd.roster;
  for (Member& member : next.members) {
    if (etcd.servers.contains(member.id)) member.address = etcd.servers.at(member.id).address;
    if (member.phase == Member::Phase::joining && has_stored(etcd, member.id))
      member.phase = Member::Phase::active;
  }
  finish_moves(next, etcd);
  std::erase_if(next.members, [&](const Member& member) {
    // One that has not heard of its drain would join again.
    return own.may_remove_members && member.phase == Member::Phase::leaving &&
           (has_stored(etcd, member.id) || !etcd.servers.contains(member.id));
  });
  // The load's client has divided it by this roster.
  if (own.is_loading) return next;

  admit_servers(next, etcd);
  const Ranks staying = choose_staying(next, etcd, own, now);
  choose_targets(next, staying, etcd.up(next));
  for (Member& member : next.members) {
    if (member.id != own.registration.id && !contains(staying, member.rank) &&
        next.assigned_to(member.rank).empty()) {
      member.phase = Member::Phase::leaving;
    }
  }
  return next;
}

}  // namespace shoal
