#pragma once

#include <algorithm>
#include <compare>
#include <memory>
#include <string>
#include <vector>

#include "runtime/graph/layout.hpp"

namespace shoal {

/// Names a server's directory for good. A server with fixed peers has its rank + 1.
using ServerId = std::uint64_t;
using Ranks = std::vector<std::uint32_t>;

inline constexpr std::uint32_t servers_max = partitions_max;

/// Orders the rosters of one cluster.
struct Revision {
  std::uint64_t term = 0;    ///< That of the leader that made it.
  std::uint64_t number = 0;  ///< 0 for fixed peers, whose roster never changes.

  auto operator<=>(const Revision&) const = default;
};

struct Member {
  /// Only an active member counts as a copy of a write, but a takeover asks them all. So one
  /// change of the roster never makes a write depend on a server that a takeover would pass over.
  enum class Phase : std::uint8_t { joining, active, leaving };

  ServerId id = 0;
  std::uint32_t rank = 0;  ///< Its own while it is a member. A later one may get it.
  std::string address = {};
  Phase phase = Phase::active;
  bool is_draining = false;

  [[nodiscard]] bool is_active() const { return phase == Phase::active; }
  bool operator==(const Member&) const = default;
};

/// Where one partition is.
struct Placement {
  Ranks holders = {};  ///< Its home first.
  Ranks targets = {};  ///< While it moves: the holders that it will have.

  bool operator==(const Placement&) const = default;
};

/// The servers of a cluster, and the partitions of each.
struct Roster {
  std::uint64_t cluster = 0;
  Revision revision = {};
  std::uint32_t replicas = 1;
  std::vector<Member> members = {};  ///< By rank. None until a cluster on etcd has formed.
  std::vector<Placement> partitions = {};

  /// For fixed peers: each partition has its home, and its replicas on the ranks that follow.
  [[nodiscard]] static Roster fixed(const ClusterLayout& layout,
                                    const std::vector<std::string>& peers = {});

  [[nodiscard]] bool is_fixed() const { return revision.number == 0 && !members.empty(); }
  [[nodiscard]] ClusterLayout layout() const;
  [[nodiscard]] Ranks ranks() const;
  /// By rank. One that nobody has is empty.
  [[nodiscard]] std::vector<std::string> addresses() const;

  /// These give null if there is no such member.
  [[nodiscard]] const Member* find(ServerId id) const;
  [[nodiscard]] const Member* at_rank(std::uint32_t rank) const;

  [[nodiscard]] std::vector<std::uint32_t> held_by(std::uint32_t rank) const;
  /// Those that it holds, and those that are moving to it.
  [[nodiscard]] std::vector<std::uint32_t> assigned_to(std::uint32_t rank) const;
  [[nodiscard]] std::size_t moving() const;
  /// How many copies of partitions are on members that are not `up`.
  [[nodiscard]] std::size_t missing_replicas(const Ranks& up) const;

  [[nodiscard]] bool has_newcomer_since(const Roster& earlier) const {
    return std::ranges::any_of(members, [&](const Member& each) { return !earlier.find(each.id); });
  }

  /// Whether every server holds everything for good, and so needs no other to apply a write.
  [[nodiscard]] bool is_fully_replicated() const {
    return is_fixed() && replicas == members.size();
  }

  /// Throws Errc::bad_format unless its parts fit together.
  void check() const;

  bool operator==(const Roster&) const = default;
};

using RosterPtr = std::shared_ptr<const Roster>;

[[nodiscard]] inline bool contains(const auto& items, const auto& item) {
  return std::ranges::find(items, item) != std::ranges::end(items);
}

}  // namespace shoal
