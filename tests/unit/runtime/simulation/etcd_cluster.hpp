#pragma once

#include "runtime/replication/newest_version.hpp"
#include "tests/unit/runtime/simulation/cluster.hpp"
#include "tests/unit/runtime/simulation/etcd.hpp"

namespace shoal::testing {

/// Servers on etcd. They join, are drained, crash, lose their disks, are paused and are cut off.
/// Their clocks jump, and so does etcd's, which also goes down and loses its data.
class EtcdCluster final : public SimulatedCluster {
 public:
  EtcdCluster(std::uint64_t seed, Coverage& coverage) : SimulatedCluster(seed, coverage) {
    replicas_ = std::array{1U, 2U, 2U, 2U, 3U}[below(5)];
    const std::uint32_t started = replicas_ + below(3);
    for (std::uint32_t number = 0; number < std::min(started + 2, 6U); ++number) {
      empty_disk(add_server());
      agents_.push_back({.is_off = number >= started});
    }
  }

  void run() {
    for (int round = 0; round < 2; ++round) {
      loss = below(2) == 0 ? 0.01 : 0.1;
      crash_ = below(2) == 0 ? 0.001 : 0.01;
      for (int i = 0; i < 2500; ++i) step();
      if (!recover()) return;
    }
  }

 private:
  static constexpr std::uint32_t partitions = 5;
  static constexpr std::uint64_t lease_steps = 400;

  /// A server's side of etcd, and what the world has in store for it.
  struct Agent {
    bool is_off = false;
    std::optional<Coordinator> coordinator = {};
    SimulatedEtcd::Lease lease = 0;
    Seconds clock{0};
    bool is_asking = false;
    std::uint64_t paused_until = 0;
    std::uint64_t without_etcd_until = 0;
  };

  struct Read {
    std::uint64_t seen_at_start;
    RosterPtr roster;
    std::vector<VersionReport> reports = {};
    bool has_ended = false;
  };

  [[nodiscard]] std::size_t lost_copies() const override { return lost_.size(); }

  void empty_disk(Server& server) {
    const auto unformed = std::make_shared<Roster>(Roster{.replicas = replicas_});
    server.disk = {fresh_id(), unformed, {0, 1, 2, 3, 4}};
  }

  [[nodiscard]] ReplicaReport report_of(const Server& server) {
    const Replica& replica = *server.replica;
    const Roster& roster = *server.disk.roster;
    Registration own{server.disk.id,
                     {static_cast<char>('a' + server.number)},
                     roster.cluster,
                     server.disk.membership.term,
                     {0, replicas_, partitions},
                     roster.revision};
    if (replica.has_settled_in())
      own.ready.assign(server.disk.held.begin(), server.disk.held.end());
    return {own,
            server.disk.roster,
            replica.role(),
            replica.state(),
            true,
            replica.is_cut_off(),
            replica.may_remove_members(),
            crash_ > 0 && chance(0.1),
            to_drain_};
  }

  static void drop_partitions(Disk& disk) {
    const Member* self = disk.roster->find(disk.id);
    const auto assigned = self != nullptr ? disk.roster->assigned_to(self->rank) : Ranks();
    if (!disk.roster->members.empty())
      std::erase_if(disk.held, [&](auto each) { return !contains(assigned, each); });
  }

  void take_roster(Server& server, const RosterPtr& roster) {
    const Member* before = server.disk.roster->find(server.disk.id);
    const Member* self = roster->find(server.disk.id);
    const bool was_drained = before != nullptr && before->is_draining && self == nullptr;
    server.change([&] { server.disk.roster = roster; });
    drop_partitions(server.disk);
    server.replica->on_roster(roster);
    if (!was_drained) return;
    agents_[server.number].is_off = true;
    ++coverage_["drains"];
    throw Crash();
  }

  void take_news(Server& server, const EtcdState& state) {
    if (state.roster && state.roster->revision > server.disk.roster->revision)
      take_roster(server, state.roster);
    if (state.claim && (state.owns_claim || state.claim->id != server.disk.id))
      server.replica->on_elected(state.claim->id, state.claim->term);
  }

  /// One round of renewing, reading, deciding and writing. Anything may come between them.
  void ask_etcd(Server& server) {
    Agent& agent = agents_[server.number];
    if (std::max(agent.without_etcd_until, etcd_down_until_) > now || agent.is_asking) return;
    if (!etcd_.renew(agent.lease, now + lease_steps))
      etcd_.grant(agent.lease = fresh_id(), now + lease_steps);
    if (!etcd_.enroll(agent.lease, report_of(server).registration)) return;
    agent.is_asking = true;
    const auto decide = [this, &server, &agent, life = server.life,
                         state = etcd_.read(agent.lease)] {
      if (life != server.life) return;
      agent.is_asking = false;
      server.act([&] {
        take_news(server, state);
        const auto step = agent.coordinator->next(state, report_of(server), agent.clock);
        if (step.index() == 0) return;
        send({[=, this, lease = agent.lease] {
          if (lease > etcd_lost_at_) write(step, lease, state);
        }});
      });
    };
    send({decide, decide});
  }

  void write(const Coordinator::Step& step, SimulatedEtcd::Lease lease, const EtcdState& read) {
    etcd_.take(step, lease, read);
    const RosterPtr& roster = etcd_.roster();
    if (!roster || (newest_ && roster->revision <= newest_->revision)) return;
    roster->check();
    coverage_["joins"] += newest_ && roster->members.size() > newest_->members.size() ? 1 : 0;
    newest_ = roster;
  }

  void move_a_partition(Server& server) {
    const Member* self = server.disk.roster->find(server.disk.id);
    if (!server.serves() || server.disk.prepared.attempt != 0) return;
    for (const std::uint32_t partition : server.disk.roster->assigned_to(self->rank)) {
      if (server.disk.held.contains(partition) || !can_copy(server, partition, server.applied))
        continue;
      server.disk.checkpoint = server.applied;
      server.disk.held.insert(partition);
      ++coverage_["moves"];
      return;
    }
  }

  /// A client asks some servers for their versions, by a roster that may be out of date.
  void read(const Server& through) {
    const auto read = std::make_shared<Read>(Read{history_.seen(), through.disk.roster});
    for (const Member& member : read->roster->members) {
      if (chance(0.2)) continue;
      send({[this, read, id = member.id] {
        const Server* server = find(id);
        if (server == nullptr || read->has_ended) return;
        const LogPosition own = server->replica->position();
        read->has_ended = own.roster > read->roster->revision;  // It starts again, by that one.
        read->reports.push_back({id, server->replica->role() == ReplicaRole::leader,
                                 server->serves(), own.term, server->applied, own.commit,
                                 own.last});
        const NewestVersion newest = newest_version(*read->roster, read->reports);
        // In a small cluster, fewer servers than that may all have missed a change of roster.
        const bool is_promised = newest.is_leader_confirmed || read->reports.size() >= replicas_;
        if (read->has_ended || !newest.is_certain || !is_promised) return;
        read->has_ended = true;
        history_.end_read(read->seen_at_start, read->reports[*newest.report].version);
        ++coverage_["reads"];
      }});
    }
  }

  /// Whether the cluster could do without this server for good.
  [[nodiscard]] bool can_lose(const Server& server) {
    if (!newest_) return false;
    std::erase_if(lost_, [&](ServerId id) {
      // One that died just after it registered may yet be admitted.
      if (now < wiped_at_ + 3 * lease_steps) return false;
      return std::ranges::none_of(servers_, [&](const auto& each) {
        return (newest_->find(each->disk.id) && each->disk.roster->find(id)) || newest_->find(id);
      });
    });
    return lost_.size() + 1 < replicas_ && server.disk.roster->revision.number > 0;
  }

  void upset(Server& server) {
    Agent& agent = agents_[server.number];
    const std::uint64_t until = now + below(1500);
    switch (below(12)) {
      case 0: agent.is_off = false; break;
      case 1: to_drain_ = {server.disk.id}; break;
      case 2: agent.paused_until = server.cut_off_until = until; break;
      case 3:
      case 4: server.cut_off_until = until; break;
      case 5: agent.without_etcd_until = until; break;
      case 6: agent.clock += Seconds(static_cast<double>(below(200)) - 100); break;
      case 7: etcd_.expire(~std::uint64_t{0}); break;
      case 8:
        if (chance(0.5)) etcd_down_until_ = now + below(500);
        if (chance(0.3) && std::ranges::all_of(servers_, [&](const auto& each) {
              return agents_[each->number].is_off || each->disk.roster->revision.number > 0;
            })) {
          etcd_ = {};
          etcd_lost_at_ = fresh_id();
          ++coverage_["losses of etcd"];
        }
        break;
      default:
        if (!server.replica) break;
        server.crash();
        if (chance(0.6) || !can_lose(server)) break;
        lost_.insert(server.disk.id);
        wiped_at_ = now;
        empty_disk(server);
        ++coverage_["wipes"];
    }
  }

  void run_server(Server& server, std::uint32_t kind) {
    Agent& agent = agents_[server.number];
    if (agent.is_off || agent.paused_until > now) return;
    if (!server.replica) {
      // An empty server would found another cluster while etcd has none.
      if (!chance(0.1) ||
          (etcd_lost_at_ != 0 && !etcd_.roster() && server.disk.roster->cluster == 0))
        return;
      agent = {.coordinator = Coordinator(Seconds(4), fresh_id()), .clock = agent.clock};
      drop_partitions(server.disk);
      server.boot();
    } else if (kind < 80) {
      serve_writes(server);
    } else if (kind < 81) {
      read(server);
    } else if (kind < 90) {
      agent.clock += Seconds(0.25);
      server.act([&] { server.replica->tick(); });
    } else if (kind < 97) {
      ask_etcd(server);
    } else {
      move_a_partition(server);
    }
  }

  void step() override {
    if (++now % 16 == 0) {
      if (etcd_down_until_ <= now) etcd_.expire(now);
      inspect();
    }
    Server& server = *servers_[below(servers_.size())];
    const std::uint32_t kind = below(100);
    if (kind >= 60 || !deliver()) run_server(server, kind >= 60 ? kind : 60 + below(40));
    if (crash_ > 0 && chance(0.004)) upset(server);
  }

  void inspect() {
    std::size_t unusable = lost_.size();
    for (const auto& server : servers_) {
      demand(!server->replica || server->replica->state() != ServerState::diverged,
             "Logs never diverge.");
      if (server->replica && server->replica->role() == ReplicaRole::leader)
        terms_.insert(server->disk.membership.term);
      const Member* member = newest_ ? newest_->find(server->disk.id) : nullptr;
      if (member == nullptr) continue;
      const bool lacks_load = std::ranges::any_of(server->disk.log, [&](const auto& entry) {
        return entry.first > server->disk.checkpoint && entry.second.prepared != 0 &&
               entry.second.prepared != server->disk.prepared.attempt;
      });
      const bool rebuilds = server->replica && server->replica->state() == ServerState::rebuilding;
      unusable += server->disk.last() < highest_cut_ || lacks_load || rebuilds ? 1 : 0;
      for (std::uint32_t partition = 0; partition < partitions && etcd_lost_at_ == 0; ++partition) {
        demand(server->disk.held.contains(partition) ||
                   !contains(newest_->partitions[partition].holders, member->rank),
               "A partition's holders have it.");
      }
    }
    // A disk was lost while another holder of its partitions was itself waiting for a copy.
    is_beyond_tolerance_ = is_beyond_tolerance_ || (!lost_.empty() && unusable >= replicas_);
  }

  [[nodiscard]] bool is_whole() const {
    const RosterPtr& roster = etcd_.roster();
    if (!roster || roster->moving() > 0 || !wishes_.empty()) return false;
    std::size_t leaders = 0;
    std::set<std::size_t> shares;
    for (const Member& member : roster->members) {
      const Server* server = find(member.id);
      const auto held = roster->held_by(member.rank);
      if (server == nullptr || !server->serves() || !member.is_active() || member.is_draining ||
          server->applied < history_.newest() || server->disk.last() > server->applied ||
          server->disk.prepared.attempt != 0 || !std::ranges::equal(held, server->disk.held)) {
        return false;
      }
      leaders += server->replica->may_remove_members() ? 1 : 0;
      shares.insert(held.size());
    }
    return leaders == 1 && *shares.rbegin() <= *shares.begin() + 1 &&
           std::cmp_equal(roster->members.size(),
                          std::ranges::count(agents_, false, &Agent::is_off));
  }

  /// With no more faults, there is one leader, even shares, every replica, and every write ends.
  bool recover() {
    is_writing_ = false;
    to_drain_.clear();
    etcd_down_until_ = 0;
    for (const auto& server : servers_) {
      Agent& agent = agents_[server->number];
      agent.paused_until = agent.without_etcd_until = server->cut_off_until = 0;
      // Too few may be left, or etcd may have lost the roster that said it had gone.
      if (etcd_lost_at_ != 0 || !lost_.empty()) agent.is_off = false;
    }
    const bool has_recovered = settles([&] { return is_whole(); });
    demand(has_recovered || is_beyond_tolerance_, "The cluster recovers once its faults end.");
    coverage_["runs beyond tolerance"] += has_recovered ? 0 : 1;
    coverage_["takeovers"] += std::exchange(terms_, {}).size() - 1;
    is_writing_ = true;
    return has_recovered;
  }

  std::vector<Agent> agents_;
  SimulatedEtcd etcd_;
  std::uint64_t etcd_down_until_ = 0;
  std::uint64_t etcd_lost_at_ = 0;  // Leases with lower ids went with it.
  RosterPtr newest_;
  std::set<ServerId> to_drain_;
  std::set<ServerId> lost_;
  std::uint64_t wiped_at_ = 0;
  std::set<std::uint64_t> terms_;
  bool is_beyond_tolerance_ = false;
};

}  // namespace shoal::testing
