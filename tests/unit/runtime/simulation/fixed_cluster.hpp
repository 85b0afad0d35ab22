#pragma once

#include "tests/unit/runtime/simulation/cluster.hpp"

namespace shoal::testing {

/// Servers with fixed peers, which crash and lose their disks.
class FixedCluster final : public SimulatedCluster {
 public:
  FixedCluster(std::uint64_t seed, Coverage& coverage) : SimulatedCluster(seed, coverage) {
    const std::uint32_t servers = 1 + below(5);
    replicas_ = 1 + below(std::min(servers, 3U));
    roster_ = std::make_shared<Roster>(Roster::fixed({servers, replicas_, 5}));
    for (std::uint32_t rank = 0; rank < servers; ++rank) empty_disk(add_server());
  }

  void run() {
    for (int round = 0; round < 3; ++round) {
      loss = below(2) == 0 ? 0.01 : 0.15;
      crash_ = below(2) == 0 ? 0.002 : 0.02;
      for (int i = 0; i < 1200; ++i) step();
      if (!recover()) return;
    }
    if (replicas_ > 1) survive_one_loss();
  }

 private:
  [[nodiscard]] std::size_t lost_copies() const override { return whole_at_.size(); }

  void empty_disk(Server& server) {
    server.disk = {server.number + 1, roster_};
    server.disk.held = server.share();
  }

  void upset(Server& server) {
    if (!server.replica) return;
    server.crash();
    if (whole_at_.size() + 1 >= replicas_ || chance(0.6)) return;
    // A load that it has prepared may yet commit, and it is not whole until it has copied that.
    std::uint64_t longest = server.disk.prepared.version;
    for (const auto& each : servers_) longest = std::max(longest, each->disk.last());
    empty_disk(server);
    whole_at_[server.number] = longest;
    ++coverage_[server.number == 0 ? "wipes of rank 0" : "wipes"];
  }

  void step() override {
    ++now;
    Server& server = *servers_[below(servers_.size())];
    const std::uint32_t kind = below(100);
    if (kind < 70 && deliver()) {
    } else if (kind < 80) {
      serve_writes(*servers_[0]);
    } else if (server.replica) {
      server.act([&] { server.replica->tick(); });
    } else if (server.number != lost_ && chance(crash_ > 0 && server.life % 4 == 3 ? 0.01 : 0.3)) {
      server.boot();
    }
    if (chance(crash_ / 2)) upset(server);
    inspect();
  }

  void inspect() {
    std::erase_if(whole_at_, [&](const auto& wiped) {
      return servers_[wiped.first]->serves() && servers_[wiped.first]->applied >= wiped.second;
    });
    std::uint32_t unusable = 0;
    for (const auto& server : servers_) {
      unusable += whole_at_.contains(server->number) || server->disk.last() < highest_cut_ ? 1 : 0;
      demand(!server->replica || server->replica->state() != ServerState::diverged,
             "Logs never diverge.");
    }
    // A disk was lost while another holder of its partitions was itself waiting for a copy.
    is_beyond_tolerance_ = is_beyond_tolerance_ || (!whole_at_.empty() && unusable >= replicas_);
    demand(!servers_[0]->serves() || servers_[0]->applied >= history_.seen(),
           "Rank 0 never serves a version older than one it acknowledged.");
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
    coverage_["runs beyond tolerance"] += is_whole ? 0 : 1;
    demand(!is_whole || servers_[0]->applied >= history_.newest(),
           "Nothing that was committed is lost.");
    is_writing_ = true;
    is_beyond_tolerance_ = false;
    whole_at_.clear();
    return is_whole;
  }

  /// Whichever server dies in the middle of the writes, the others reach all that was acknowledged.
  void survive_one_loss() {
    loss = 0.1;
    for (std::uint32_t steps = below(100); steps > 0; --steps) step();
    lost_ = below(servers_.size());
    servers_[lost_]->crash();
    is_writing_ = false;
    const auto has_all = [&, version = history_.seen()](const auto& server) {
      // One that was away for long has been left behind, and its copies count as lost.
      return server->number == lost_ || server->applied >= version ||
             server->disk.last() < highest_cut_;
    };
    demand(settles([&] { return std::ranges::all_of(servers_, has_all); }),
           "Reads survive the loss of one server.");
  }

  RosterPtr roster_;
  std::map<std::uint32_t, std::uint64_t> whole_at_;  // The version that makes up for each wipe.
  std::uint32_t lost_ = ~0U;
  bool is_beyond_tolerance_ = false;
};

}  // namespace shoal::testing
