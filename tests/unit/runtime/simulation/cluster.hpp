#pragma once

#include <memory>

#include "runtime/core/error.hpp"
#include "runtime/replication/replica.hpp"
#include "tests/unit/runtime/simulation/history.hpp"

namespace shoal::testing {

/// How often each thing happened, so that a test can tell that its runs reached the hard cases.
using Coverage = std::map<std::string_view, std::uint64_t>;

/// Replicas on one thread, with their disks and the clients that write to them. A server can crash
/// inside any change to its disk. It throws at a broken promise.
class SimulatedCluster : protected Network {
 public:
  SimulatedCluster(std::uint64_t seed, Coverage& coverage) : Network(seed), coverage_(coverage) {}
  SimulatedCluster(const SimulatedCluster&) = delete;
  SimulatedCluster& operator=(const SimulatedCluster&) = delete;
  virtual ~SimulatedCluster() = default;

 protected:
  struct Crash {};
  using Partitions = std::set<std::uint32_t>;

  struct Disk {
    ServerId id = 0;
    RosterPtr roster = {};
    Partitions held = {};
    Membership membership = {};
    std::map<std::uint64_t, EntryHeader> log = {};
    std::uint64_t checkpoint = 0;
    Prepared prepared = {};

    [[nodiscard]] std::uint64_t last() const {
      return std::max(checkpoint, log.empty() ? 0 : log.rbegin()->first);
    }
  };

  struct Server;

  /// One poll, which ends once: with its reply, or with a failure.
  struct Exchange {
    Server* from;
    ServerId to;
    std::uint64_t life;
    bool has_ended = false;
  };

  /// A write that a client tries until it is answered.
  struct Wish {
    std::uint64_t id;
    std::uint64_t after;
    bool is_load;
    std::uint64_t restored_version = 0;
  };

  /// The write that a leader is working on.
  struct Turn {
    Wish wish;
    EntryHeader entry;
    bool is_logged;
    RosterPtr roster;
    std::set<ServerId> unprepared = {};
  };

  struct Server final : ReplicaHost {
    Server(SimulatedCluster& of, std::uint32_t own_number) : world(of), number(own_number) {}

    /// The change is atomic, but the crash may come on either side of it.
    void change(const auto& apply) {
      if (world.chance(world.crash_ / 2)) throw Crash();
      apply();
      if (world.chance(world.crash_ / 2)) throw Crash();
    }

    void save(const Membership& membership) override {
      change([&] { disk.membership = membership; });
    }
    void append(std::span<const Entry> entries) override {
      demand(follows(entries[0], disk.last()), "A log has no gaps.");
      change([&] {
        for (const Entry& entry : entries) disk.log[entry.version] = entry;
      });
    }
    std::vector<Entry> read(std::uint64_t first, std::uint64_t last) override {
      std::vector<Entry> entries{{disk.log.at(first)}};
      while (++first <= last && world.chance(0.7)) entries.push_back({disk.log.at(first)});
      return entries;
    }
    void cut_through(std::uint64_t version) override {
      demand(version <= disk.checkpoint, "A log keeps what the segments lack.");
      change([&] { disk.log.erase(disk.log.begin(), disk.log.upper_bound(version)); });
      world.highest_cut_ = std::max(world.highest_cut_, version);
    }
    void truncate_after(std::uint64_t version) override {
      const auto first = disk.log.upper_bound(version);
      demand(first->second != world.history_.at(first->first), "A commit is never taken back.");
      change([&] { disk.log.erase(first, disk.log.end()); });
      ++world.coverage_["truncations"];
    }
    [[nodiscard]] std::uint64_t checkpoint() const override { return disk.checkpoint; }

    void apply(const EntryHeader& entry, bool /*is_old*/) override {
      demand(follows(entry, applied) && entry == disk.log.at(entry.version),
             "Versions are applied in order.");
      world.record_commit(entry);
      if (entry.prepared != 0) {
        demand(disk.prepared.attempt == entry.prepared, "A load commits what was prepared for it.");
        set_checkpoint(entry.version, disk.held);
      }
      applied = entry.version;
      if (world.chance(0.3)) set_checkpoint(applied, disk.held);
    }
    void set_checkpoint(std::uint64_t version, const Partitions& held) {
      change([&] {
        disk.checkpoint = version;
        disk.held = held;
        if (disk.prepared.version <= version) disk.prepared = {};
      });
    }
    void drop_prepared() override {
      demand(world.history_.at(disk.prepared.version).prepared != disk.prepared.attempt,
             "A committed load is never dropped.");
      change([&] { disk.prepared = {}; });
    }

    void copy(std::uint64_t version) override {
      copying = version;
      const auto end = [this, in_life = life](bool arrived) {
        if (life != in_life) return;
        const auto can_copy = [&](std::uint32_t partition) {
          return world.can_copy(*this, partition, copying);
        };
        const bool has_source = arrived && world.history_.newest() >= copying;
        act([&] { replica->on_copied(has_source && std::ranges::all_of(share(), can_copy)); });
      };
      world.send({[end] { end(true); }, [end] { end(false); }});
    }
    void install_copy() override {
      demand(world.history_.at(copying).id != 0, "Only a committed version is copied.");
      set_checkpoint(applied = copying, share());
      ++world.coverage_["copies"];
    }

    void poll(ServerId peer, const Poll& poll) override {
      const auto exchange = std::make_shared<Exchange>(Exchange{this, peer, life});
      const auto arrive = [&sim = world, exchange, poll] {
        Server* other = sim.reach(*exchange->from, exchange->to);
        if (other == nullptr || !other->replica->knows(poll.sender))
          return sim.fail_later(exchange);
        const std::uint64_t cluster = other->disk.membership.cluster;
        if (cluster != 0 && poll.position.cluster != 0 && cluster != poll.position.cluster)
          return sim.fail_later(exchange);
        const std::uint64_t ticket = sim.fresh_id();
        other->tickets[ticket] = exchange;
        other->act([&] { other->replica->on_poll(ticket, poll); });
      };
      world.send({arrive, [&sim = world, exchange] { sim.fail_later(exchange); }});
      if (world.chance(world.loss)) world.fail_later(exchange);  // It gives up, but may arrive.
    }
    void answer(std::uint64_t ticket, const PollReply& reply) override {
      const auto exchange = tickets.extract(ticket).mapped();
      world.send({[&sim = world, exchange, reply] { sim.end(*exchange, &reply); },
                  [&sim = world, exchange] { sim.fail_later(exchange); }});
    }
    void step_down() override { turn.reset(); }
    std::uint64_t random_id() override { return world.fresh_id(); }

    void act(const auto& event) {
      try {
        event();
      } catch (const Crash&) {
        crash();
      }
    }
    void boot() {
      StoredReplica stored{disk.membership, disk.checkpoint, {}, disk.prepared, disk.id};
      for (const auto& [version, header] : disk.log) stored.log.push_back(header);
      applied = disk.checkpoint;
      act([&] { replica = std::make_unique<Replica>(*this, disk.roster, stored, 2); });
    }
    void crash() {
      replica.reset();
      turn.reset();
      ++life;
      ++world.coverage_["crashes"];
      for (const auto& [ticket, exchange] : std::exchange(tickets, {})) world.fail_later(exchange);
    }
    [[nodiscard]] bool serves() const {
      return replica && replica->state() == ServerState::serving;
    }
    /// What a copy of its partitions has.
    [[nodiscard]] Partitions share() const {
      Partitions all = disk.held;
      if (const Member* self = disk.roster->find(disk.id)) {
        for (const std::uint32_t partition : disk.roster->held_by(self->rank))
          all.insert(partition);
      }
      return all;
    }

    SimulatedCluster& world;
    std::uint32_t number;
    Disk disk;
    std::unique_ptr<Replica> replica;
    std::optional<Turn> turn;
    std::uint64_t life = 0;
    std::uint64_t applied = 0;
    std::uint64_t copying = 0;
    std::uint64_t cut_off_until = 0;  // From its peers, and not from etcd or clients.
    std::map<std::uint64_t, std::shared_ptr<Exchange>> tickets;
  };

  virtual void step() = 0;
  /// How many servers had a version when they lost their disks.
  [[nodiscard]] virtual std::size_t lost_copies() const = 0;

  Server& add_server() {
    const auto number = static_cast<std::uint32_t>(servers_.size());
    return *servers_.emplace_back(std::make_unique<Server>(*this, number));
  }

  /// Null unless it runs.
  [[nodiscard]] Server* find(ServerId id) const {
    for (const auto& server : servers_) {
      if (server->disk.id == id && server->replica) return server.get();
    }
    return nullptr;
  }

  [[nodiscard]] Server* reach(const Server& from, ServerId id) const {
    Server* other = find(id);
    const bool is_cut = other != nullptr && other != &from &&
                        std::max(from.cut_off_until, other->cut_off_until) > now;
    return is_cut ? nullptr : other;
  }

  [[nodiscard]] bool can_copy(const Server& to, std::uint32_t partition,
                              std::uint64_t version) const {
    return std::ranges::any_of(servers_, [&](const auto& other) {
      return other.get() != &to && other->replica && other->disk.held.contains(partition) &&
             other->applied >= version;
    });
  }

  /// Lets a server that may think it leads take a step with a client's write.
  void serve_writes(Server& server) {
    if (server.replica && server.replica->role() != ReplicaRole::follower)
      server.act([&] { server.turn ? advance_turn(server, *server.turn) : take_turn(server); });
  }

  bool settles(const std::function<bool()>& is_settled) {
    loss = crash_ = 0;
    for (int i = 0; i < 60'000 && (i % 8 != 0 || !is_settled()); ++i) step();
    return is_settled();
  }

  Coverage& coverage_;
  std::uint32_t replicas_ = 1;
  std::vector<std::unique_ptr<Server>> servers_;
  double crash_ = 0;
  bool is_writing_ = true;
  std::vector<Wish> wishes_;
  LinearHistory history_;
  std::uint64_t highest_cut_ = 0;

 private:
  void fail_later(const std::shared_ptr<Exchange>& exchange) {
    const auto fail = [exchange] { end(*exchange, nullptr); };
    send({fail, fail});
  }

  static void end(Exchange& exchange, const PollReply* reply) {
    Server& server = *exchange.from;
    if (std::exchange(exchange.has_ended, true) || server.life != exchange.life) return;
    server.act([&] {
      reply != nullptr ? server.replica->on_reply(exchange.to, *reply)
                       : server.replica->on_poll_failed(exchange.to);
    });
  }

  void record_commit(const EntryHeader& entry) {
    if (!history_.note_applied(entry)) return;
    const auto copies = std::ranges::count_if(
        servers_, [&](const auto& server) { return server->disk.last() >= entry.version; });
    demand(copies + lost_copies() >= replicas_,
           "A version is on enough disks before anyone can read it.");
    coverage_["restores"] += entry.restores ? 1 : 0;
  }

  void forget(std::uint64_t id) {
    std::erase_if(wishes_, [&](const Wish& wish) { return wish.id == id; });
  }

  void take_turn(Server& server) {
    Replica& replica = *server.replica;
    if (wishes_.size() < 2 && is_writing_ && server.serves()) {
      const bool restores = replica.applied() == 0 && chance(0.6);
      wishes_.push_back(
          {fresh_id(), history_.seen(), restores || chance(0.2), restores ? 1 + below(50) : 0});
    }
    if (wishes_.empty()) return;
    const Wish wish = wishes_[below(wishes_.size())];
    const std::uint64_t attempt = wish.is_load ? fresh_id() : 0;
    try {
      const auto admission = replica.admit(wish.id, wish.after, attempt);
      const bool restores = wish.restored_version != 0 && !admission.is_logged;
      if (restores && admission.version != 1) {
        forget(wish.id);
        return replica.abandon();
      }
      Turn& turn =
          server.turn.emplace(Turn{wish,
                                   {restores ? wish.restored_version : admission.version, wish.id,
                                    attempt, restores, 0, replica.position().term},
                                   admission.is_logged,
                                   replica.roster()});
      coverage_["retries recognised"] += admission.is_logged ? 1 : 0;
      if (!wish.is_load || admission.is_logged) return;
      for (const Member& member : replica.roster()->members) turn.unprepared.insert(member.id);
    } catch (const Error& error) {
      if (error.code() == Errc::outcome_unknown) forget(wish.id);
    }
  }

  void ask_to_prepare(Server& leader, ServerId id, const EntryHeader& entry) {
    send({[this, &leader, id, entry] {
      Server* server = reach(leader, id);
      if (server == nullptr || !server->replica->may_prepare(entry)) return;
      server->act([&] {
        server->change([&] { server->disk.prepared = {entry.prepared, entry.version}; });
        server->replica->on_prepared(entry);
        send({[&leader, id, entry] {
          if (leader.turn && leader.turn->entry == entry) leader.turn->unprepared.erase(id);
        }});
      });
    }});
  }

  void advance_turn(Server& server, Turn& turn) {
    Replica& replica = *server.replica;
    const EntryHeader entry = turn.entry;
    if (turn.is_logged && replica.applied() >= entry.version) {
      if (!chance(loss)) {
        history_.end_write(turn.wish.after, entry.id, entry.version);
        ++coverage_[entry.prepared != 0 ? "loads" : "writes"];
        forget(entry.id);
      }
      server.turn.reset();
    } else if (chance(0.03) || replica.roster()->has_newcomer_since(*turn.roster)) {
      if (!turn.is_logged) replica.abandon();
      // Its client gives up on a load that a server is missing for.
      if (!turn.unprepared.empty() && chance(0.5)) forget(entry.id);
      server.turn.reset();
    } else if (!turn.unprepared.empty()) {
      for (const ServerId id : turn.unprepared) ask_to_prepare(server, id, entry);
    } else if (!std::exchange(turn.is_logged, true)) {
      std::vector<Entry> group{{entry}};
      while (entry.prepared == 0 && chance(0.3)) {
        const auto place = static_cast<std::uint32_t>(group.size());
        group.push_back({{entry.version + place, fresh_id(), 0, false, place, entry.term}});
      }
      replica.propose(group);
    }
  }
};

}  // namespace shoal::testing
