#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <stdexcept>
#include <utility>

#include "runtime/core/error.hpp"
#include "runtime/replication/replica.hpp"

namespace shoal::testing {

struct Violation : std::logic_error {
  using logic_error::logic_error;
};

inline void demand(bool holds, const char* promise) {
  if (!holds) throw Violation(promise);
}

inline bool follows(const EntryHeader& entry, std::uint64_t version) {
  return entry.restores ? version == 0 : entry.version == version + 1;
}

/// What happened, so that a test can tell that its runs reached the hard cases.
struct Coverage {
  std::uint64_t writes = 0;
  std::uint64_t loads = 0;
  std::uint64_t restores = 0;
  std::uint64_t retries_recognised = 0;
  std::uint64_t crashes = 0;
  std::uint64_t wipes = 0;
  std::uint64_t sequencer_wipes = 0;
  std::uint64_t copies = 0;
  std::uint64_t beyond_tolerance = 0;
};

/// A cluster of Replicas on one thread. Messages wait in one pool and leave it in any order, or
/// never; a server can crash inside any change to its disk. It throws at a broken promise.
class Simulation {
 public:
  Simulation(std::uint64_t seed, Coverage& coverage) : random_(seed), coverage_(coverage) {
    layout_.servers = 1 + below(5);
    layout_.replicas = 1 + below(std::min(layout_.servers, 3U));
    for (std::uint32_t rank = 0; rank < layout_.servers; ++rank) {
      servers_.push_back(std::make_unique<Server>(*this, rank));
    }
  }

  void run() {
    for (int round = 0; round < 3; ++round) {
      loss_ = below(2) == 0 ? 0.01 : 0.15;
      crash_ = below(2) == 0 ? 0.002 : 0.02;
      for (int i = 0; i < 1200; ++i) step();
      if (!recover()) return;
    }
    if (layout_.replicas > 1) survive_one_loss();
  }

 private:
  struct Crash {};

  struct Disk {
    Membership membership;
    std::map<std::uint64_t, EntryHeader> log;
    std::uint64_t checkpoint = 0;
    Prepared prepared;

    [[nodiscard]] std::uint64_t last() const {
      return std::max(checkpoint, log.empty() ? 0 : log.rbegin()->first);
    }
  };

  /// One poll, which ends once: with its reply, or with a failure.
  struct Exchange {
    std::uint32_t from;
    std::uint32_t to;
    std::uint64_t life;
    bool has_ended = false;
  };

  struct Packet {
    std::function<void()> arrive;
    std::function<void()> on_lost = {};
    std::uint64_t due = 0;
  };

  struct Server final : ReplicaHost {
    Server(Simulation& of, std::uint32_t own_rank) : world(of), rank(own_rank) {}

    /// The change is atomic, but the crash may come on either side of it.
    void change(const std::function<void()>& apply) {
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
    [[nodiscard]] std::uint64_t checkpoint() const override { return disk.checkpoint; }

    void apply(const EntryHeader& entry, bool /*is_old*/) override {
      demand(follows(entry, applied) && entry == disk.log.at(entry.version),
             "Versions are applied in order.");
      world.record_commit(entry);
      if (entry.prepared != 0) {
        demand(disk.prepared.attempt == entry.prepared, "A load commits what was prepared for it.");
        set_checkpoint(entry.version);
      }
      applied = entry.version;
      if (world.chance(0.3)) set_checkpoint(applied);
    }
    void set_checkpoint(std::uint64_t version) {
      change([&] {
        disk.checkpoint = version;
        if (disk.prepared.version <= version) disk.prepared = {};
      });
    }
    void drop_prepared() override {
      const auto made = world.history_.find(disk.prepared.version);
      demand(made == world.history_.end() || made->second.prepared != disk.prepared.attempt,
             "A committed load is never dropped.");
      change([&] { disk.prepared = {}; });
    }

    void copy(std::uint64_t version) override {
      copying = version;
      const auto end = [this, in_life = life](bool arrived) {
        if (life == in_life)
          act([&] { replica->on_copied(arrived && world.can_copy(rank, copying)); });
      };
      world.send({[end] { end(true); }, [end] { end(false); }});
    }
    void install_copy() override {
      demand(world.history_.contains(copying), "Only a committed version is copied.");
      set_checkpoint(applied = copying);
      ++world.coverage_.copies;
    }

    void poll(std::uint32_t peer, const Poll& poll) override {
      const auto exchange = std::make_shared<Exchange>(Exchange{rank, peer, life});
      const auto arrive = [&sim = world, exchange, poll] {
        Server& other = *sim.servers_[exchange->to];
        if (!other.replica) return sim.fail_later(exchange);
        other.tickets[++sim.counter_] = exchange;
        other.act([&] { other.replica->on_poll(sim.counter_, poll); });
      };
      world.send({arrive, [&sim = world, exchange] { sim.fail_later(exchange); }});
      if (world.chance(world.loss_)) world.fail_later(exchange);  // It gives up, but may arrive.
    }
    void answer(std::uint64_t ticket, const PollReply& reply) override {
      const auto exchange = tickets.extract(ticket).mapped();
      world.send({[&sim = world, exchange, reply] { sim.end(*exchange, &reply); },
                  [&sim = world, exchange] { sim.fail_later(exchange); }});
    }
    std::uint64_t random_id() override { return ++world.counter_; }

    void act(const std::function<void()>& event) {
      try {
        event();
      } catch (const Crash&) {
        crash();
      }
    }
    void boot() {
      StoredReplica stored{disk.membership, disk.checkpoint, {}, disk.prepared};
      for (const auto& [version, header] : disk.log) stored.log.push_back(header);
      applied = disk.checkpoint;
      act([&] { replica = std::make_unique<Replica>(*this, world.layout_, rank, stored, 2); });
    }
    void crash() {
      replica.reset();
      ++life;
      ++world.coverage_.crashes;
      for (const auto& [ticket, exchange] : std::exchange(tickets, {})) world.fail_later(exchange);
      if (rank == 0) world.turn_.reset();
    }
    [[nodiscard]] bool serves() const {
      return replica && replica->state() == ServerState::serving;
    }

    Simulation& world;
    std::uint32_t rank;
    Disk disk;
    std::unique_ptr<Replica> replica;
    std::uint64_t life = 0;
    std::uint64_t applied = 0;
    std::uint64_t copying = 0;
    std::optional<std::uint64_t> whole_at;  // After a wipe: the version that makes up for it.
    std::map<std::uint64_t, std::shared_ptr<Exchange>> tickets;
  };

  /// A write that a client tries until it is answered.
  struct Wish {
    std::uint64_t id;
    std::uint64_t after;
    bool is_load;
    std::uint64_t restored_version = 0;
  };

  /// The write that the sequencer is working on.
  struct Turn {
    EntryHeader entry;
    bool is_logged;
    std::set<std::uint32_t> unprepared = {};
  };

  bool chance(double probability) {
    return static_cast<double>(random_() >> 11) * 0x1p-53 < probability;
  }
  std::uint32_t below(std::size_t bound) { return static_cast<std::uint32_t>(random_() % bound); }

  void send(Packet packet) {
    if (chance(loss_ / 2)) packet.due = now_ + below(600);
    pool_.push_back(std::move(packet));
  }

  void fail_later(const std::shared_ptr<Exchange>& exchange) {
    const auto fail = [this, exchange] { end(*exchange, nullptr); };
    send({fail, fail});
  }

  void end(Exchange& exchange, const PollReply* reply) {
    Server& server = *servers_[exchange.from];
    if (std::exchange(exchange.has_ended, true) || server.life != exchange.life) return;
    server.act([&] {
      reply != nullptr ? server.replica->on_reply(exchange.to, *reply)
                       : server.replica->on_poll_failed(exchange.to);
    });
  }

  [[nodiscard]] bool can_copy(std::uint32_t rank, std::uint64_t version) const {
    return std::ranges::all_of(layout_.held_by(rank), [&](std::uint32_t partition) {
      return std::ranges::any_of(servers_, [&](const auto& other) {
        return other->rank != rank && layout_.holds(other->rank, partition) && other->replica &&
               other->applied >= version;
      });
    });
  }

  [[nodiscard]] std::uint64_t newest() const {
    return history_.empty() ? 0 : history_.rbegin()->first;
  }

  void record_commit(const EntryHeader& entry) {
    if (!follows(entry, newest())) {
      demand(history_.contains(entry.version) && history_.at(entry.version) == entry,
             "Every server applies the same history.");
      return;
    }
    demand(applied_ids_.insert(entry.id).second, "No write is applied twice.");
    const auto copies = std::ranges::count_if(servers_, [&](const auto& server) {
      return server->disk.last() >= entry.version || server->whole_at;
    });
    demand(copies >= layout_.replicas, "A version is on enough disks before anyone can read it.");
    history_[entry.version] = entry;
    coverage_.restores += entry.restores ? 1 : 0;
  }

  void take_turn() {
    Replica& replica = *servers_[0]->replica;
    if (wishes_.size() < 2 && is_writing_ && servers_[0]->serves()) {
      const bool restores = replica.applied() == 0 && chance(0.6);
      wishes_.push_back(
          {++counter_, replica.applied(), restores || chance(0.2), restores ? 1 + below(50) : 0});
    }
    if (wishes_.empty()) return;
    const Wish wish = wishes_[below(wishes_.size())];
    const std::uint64_t attempt = wish.is_load ? ++counter_ : 0;
    try {
      const auto admission = replica.admit(wish.id, wish.after, attempt);
      const bool restores = wish.restored_version != 0 && !admission.is_logged;
      if (restores && admission.version != 1) {
        std::erase_if(wishes_, [&](const Wish& each) { return each.id == wish.id; });
        return replica.abandon();
      }
      turn_ = {{restores ? wish.restored_version : admission.version, wish.id, attempt, restores},
               admission.is_logged};
      coverage_.retries_recognised += admission.is_logged ? 1 : 0;
      for (std::uint32_t rank = 0; wish.is_load && !admission.is_logged && rank < layout_.servers;
           ++rank) {
        turn_->unprepared.insert(rank);
      }
    } catch (const Error& error) {
      if (error.code() == Errc::outcome_unknown)
        std::erase_if(wishes_, [&](const Wish& each) { return each.id == wish.id; });
    }
  }

  void ask_to_prepare(std::uint32_t rank, const EntryHeader& entry) {
    send({[this, rank, entry] {
      Server& server = *servers_[rank];
      if (!server.replica || !server.replica->may_prepare(entry)) return;
      server.act([&] {
        server.change([&] { server.disk.prepared = {entry.prepared, entry.version}; });
        server.replica->on_prepared(entry);
        send({[this, rank, entry] {
          if (turn_ && turn_->entry == entry) turn_->unprepared.erase(rank);
        }});
      });
    }});
  }

  void advance_turn(Turn& turn) {
    Replica& replica = *servers_[0]->replica;
    const EntryHeader entry = turn.entry;
    if (turn.is_logged && replica.applied() >= entry.version) {
      demand(history_.at(entry.version).id == entry.id, "An answer names the write's own version.");
      if (!chance(loss_)) {
        acknowledged_ = std::max(acknowledged_, entry.version);
        ++(entry.prepared != 0 ? coverage_.loads : coverage_.writes);
        std::erase_if(wishes_, [&](const Wish& wish) { return wish.id == entry.id; });
      }
      turn_.reset();
    } else if (chance(0.03)) {
      if (!turn.is_logged) replica.abandon();
      turn_.reset();
    } else if (!turn.unprepared.empty()) {
      for (const std::uint32_t rank : turn.unprepared) ask_to_prepare(rank, entry);
    } else if (!std::exchange(turn.is_logged, true)) {
      std::vector<Entry> group{{entry}};
      while (entry.prepared == 0 && chance(0.3)) {
        const auto place = static_cast<std::uint32_t>(group.size());
        group.push_back({{entry.version + place, ++counter_, 0, false, place}});
      }
      replica.propose(group);
    }
  }

  void upset(Server& server) {
    if (!server.replica) return;
    server.crash();
    const auto damaged = std::ranges::count_if(
        servers_, [](const auto& each) { return each->whole_at.has_value(); });
    if (damaged + 1 >= layout_.replicas || chance(0.6)) return;
    // A load that it has prepared may yet commit, and it is not whole until it has copied that.
    std::uint64_t longest = server.disk.prepared.version;
    for (const auto& each : servers_) longest = std::max(longest, each->disk.last());
    server.disk = {};
    server.whole_at = longest;
    ++(server.rank == 0 ? coverage_.sequencer_wipes : coverage_.wipes);
  }

  void deliver() {
    std::swap(pool_[below(pool_.size())], pool_.back());
    if (pool_.back().due > now_) return;
    const Packet packet = std::move(pool_.back());
    pool_.pop_back();
    const auto& outcome = chance(loss_) ? packet.on_lost : packet.arrive;
    if (outcome) outcome();
  }

  void step() {
    ++now_;
    Server& server = *servers_[below(servers_.size())];
    const std::uint32_t kind = below(100);
    if (kind < 70 && !pool_.empty()) {
      deliver();
    } else if (kind < 80) {
      if (servers_[0]->replica)
        servers_[0]->act([&] { turn_ ? advance_turn(*turn_) : take_turn(); });
    } else if (server.replica) {
      server.act([&] { server.replica->tick(); });
    } else if (server.rank != lost_ && chance(crash_ > 0 && server.life % 4 == 3 ? 0.01 : 0.3)) {
      server.boot();
    }
    if (chance(crash_ / 2)) upset(server);
    inspect();
  }

  void inspect() {
    std::uint32_t unusable = 0;
    bool is_any_wiped = false;
    for (const auto& server : servers_) {
      if (server->serves() && server->applied >= server->whole_at.value_or(0))
        server->whole_at.reset();
      is_any_wiped = is_any_wiped || server->whole_at;
      unusable += server->whole_at || server->disk.last() < highest_cut_ ? 1 : 0;
      demand(!server->replica || server->replica->state() != ServerState::diverged,
             "Logs never diverge.");
    }
    // A disk was lost while another holder of its partitions was itself waiting for a copy.
    is_beyond_tolerance_ = is_beyond_tolerance_ || (is_any_wiped && unusable >= layout_.replicas);
    demand(!servers_[0]->serves() || servers_[0]->applied >= acknowledged_,
           "Rank 0 never serves a version older than one it acknowledged.");
  }

  bool settles(const std::function<bool()>& is_settled) {
    loss_ = crash_ = 0;
    for (int i = 0; i < 40'000 && !is_settled(); ++i) step();
    return is_settled();
  }

  /// With no more faults, every server comes to serve everything, and every write ends.
  bool recover() {
    is_writing_ = false;
    const bool is_whole = settles([&] {
      return wishes_.empty() && std::ranges::all_of(servers_, [&](const auto& server) {
               return server->serves() && server->applied == servers_[0]->disk.last() &&
                      server->disk.prepared.attempt == 0;
             });
    });
    demand(is_whole || is_beyond_tolerance_, "The cluster recovers once its faults end.");
    coverage_.beyond_tolerance += is_whole ? 0 : 1;
    demand(!is_whole || servers_[0]->applied >= newest(), "Nothing that was committed is lost.");
    is_writing_ = true;
    is_beyond_tolerance_ = false;
    for (const auto& server : servers_) server->whole_at.reset();
    return is_whole;
  }

  /// Whichever server dies in the middle of the writes, the others reach all that was acknowledged.
  void survive_one_loss() {
    loss_ = 0.1;
    for (std::uint32_t steps = below(100); steps > 0; --steps) step();
    lost_ = below(servers_.size());
    servers_[lost_]->crash();
    is_writing_ = false;
    const auto has_all = [&, version = acknowledged_](const auto& server) {
      return server->rank == lost_ || server->applied >= version;
    };
    demand(settles([&] { return std::ranges::all_of(servers_, has_all); }),
           "Reads survive the loss of one server.");
  }

  std::mt19937_64 random_;
  Coverage& coverage_;
  ClusterLayout layout_{.partitions = 5};
  std::vector<std::unique_ptr<Server>> servers_;
  std::vector<Packet> pool_;
  double loss_ = 0;
  double crash_ = 0;
  std::uint64_t now_ = 0;
  std::uint64_t counter_ = 0;
  std::uint32_t lost_ = ~0U;

  bool is_writing_ = true;
  std::vector<Wish> wishes_;
  std::optional<Turn> turn_;

  std::map<std::uint64_t, EntryHeader> history_;
  std::set<std::uint64_t> applied_ids_;
  std::uint64_t acknowledged_ = 0;
  std::uint64_t highest_cut_ = 0;
  bool is_beyond_tolerance_ = false;
};

}  // namespace shoal::testing
