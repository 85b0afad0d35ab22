#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "runtime/cluster/calls.hpp"

namespace shoal {

/// A roster's partitions in groups, each of which one request can ask for.
struct Routes {
  struct Group {
    Ranks holders;
    std::vector<std::uint32_t> partitions = {};
  };

  explicit Routes(RosterPtr of);

  RosterPtr roster;
  std::vector<Group> groups;
  std::vector<std::uint16_t> group_of;  ///< By partition.
};

/// The latest roster that a handle has heard of, and its best guess at the leader. Thread-safe.
class KnownRoster : public std::enable_shared_from_this<KnownRoster> {
 public:
  KnownRoster(RosterPtr roster, std::uint32_t leader)
      : routes_(std::make_shared<Routes>(std::move(roster))), leader_(leader) {}

  [[nodiscard]] std::shared_ptr<const Routes> routes() const;

  /// Takes it if it is a later one, or if it `corrects` the same. Null is none.
  void offer(const RosterPtr& roster, bool corrects = false);

  /// A member's rank, if there are any members.
  [[nodiscard]] std::uint32_t leader() const;
  void set_leader(std::uint32_t rank) { leader_ = rank; }

  /// Sends a request for a status, unless one is on its way, and takes the roster from its answer.
  /// It asks the leader, or else each member in turn, and then each of the `seeds`.
  void refresh(Transport& transport, const Request& request, const std::vector<std::string>& seeds);

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const Routes> routes_;
  std::atomic<std::uint32_t> leader_;
  std::atomic<bool> is_asking_ = false;
  std::atomic<std::size_t> misses_ = 0;  // Since a leader last answered.
};

}  // namespace shoal
