#pragma once

#include "runtime/replication/coordinator.hpp"

namespace shoal::testing {

/// One cluster's keys in etcd. Each call is one transaction.
class SimulatedEtcd {
 public:
  using Lease = std::uint64_t;

  /// False if the lease has ended.
  bool renew(Lease lease, std::uint64_t until) {
    if (leases_.contains(lease)) leases_[lease].until = until;
    return leases_.contains(lease);
  }
  void grant(Lease lease, std::uint64_t until) { leases_[lease] = {until}; }

  /// False while another lease has that server's key.
  bool enroll(Lease lease, const Registration& server) {
    if (leases_.at(lease).server != server.id && state_.servers.contains(server.id)) return false;
    leases_[lease].server = server.id;
    state_.servers[server.id] = server;
    return true;
  }

  void expire(std::uint64_t now) {
    std::erase_if(leases_, [&](const auto& each) {
      if (each.second.until > now) return false;
      state_.servers.erase(each.second.server);
      if (each.first == claimant_) state_.claim.reset();
      return true;
    });
  }

  [[nodiscard]] EtcdState read(Lease lease) const {
    EtcdState state = state_;
    state.owns_claim = state.claim && claimant_ == lease;
    return state;
  }
  [[nodiscard]] const RosterPtr& roster() const { return state_.roster; }

  /// `read` is what the step was decided on.
  void take(const Coordinator::Step& step, Lease lease, const EtcdState& read) {
    const bool owns_claim = state_.claim && claimant_ == lease;
    const bool is_unchanged = state_.roster == read.roster;
    if (const auto* found = std::get_if<Coordinator::Found>(&step); found && is_unchanged)
      state_.roster = std::make_shared<Roster>(found->roster);
    const auto* change = std::get_if<Coordinator::Change>(&step);
    if (change != nullptr && is_unchanged && owns_claim)
      state_.roster = std::make_shared<Roster>(change->roster);
    const auto* claim = std::get_if<Claim>(&step);
    if (claim != nullptr && is_unchanged && !state_.claim && state_.term == read.term &&
        leases_.contains(lease)) {
      state_.claim = *claim;
      state_.term = claim->term;
      claimant_ = lease;
    }
    if (std::holds_alternative<Coordinator::Resign>(step) && owns_claim) state_.claim.reset();
  }

 private:
  struct Held {
    std::uint64_t until = 0;
    ServerId server = 0;
  };

  EtcdState state_;
  std::map<Lease, Held> leases_;
  Lease claimant_ = 0;
};

}  // namespace shoal::testing
