#pragma once

#include <string>
#include <vector>

#include "runtime/graph/key.hpp"

namespace shoal {

/// Who sequences, and who holds which partition.
struct ClusterLayout {
  static constexpr std::uint32_t sequencer = 0;

  std::uint32_t servers = 1;
  std::uint32_t replicas = 1;
  std::uint32_t partitions = default_partitions;

  /// The first of a partition's holders. The others are the ranks that follow it.
  [[nodiscard]] std::uint32_t home_of(std::uint32_t partition) const {
    return partition * servers / partitions;
  }
  [[nodiscard]] std::uint32_t holder(std::uint32_t home, std::uint32_t replica) const {
    return (home + replica) % servers;
  }
  [[nodiscard]] bool holds(std::uint32_t rank, std::uint32_t partition) const {
    return (rank + servers - home_of(partition)) % servers < replicas;
  }
  [[nodiscard]] std::vector<std::uint32_t> held_by(std::uint32_t rank) const;
  [[nodiscard]] std::vector<std::uint32_t> ranks() const;

  /// Throws Errc::invalid_argument unless replicas <= servers <= partitions, from 1 to the limit.
  void check() const;
  [[nodiscard]] std::string to_string() const;

  bool operator==(const ClusterLayout&) const = default;
};

}  // namespace shoal
