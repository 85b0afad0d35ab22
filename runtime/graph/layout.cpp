#include "runtime/graph/layout.hpp"

#include <numeric>

#include "runtime/core/error.hpp"

namespace shoal {

std::vector<std::uint32_t> ClusterLayout::held_by(std::uint32_t rank) const {
  std::vector<std::uint32_t> held;
  for (std::uint32_t partition = 0; partition < partitions; ++partition) {
    if (holds(rank, partition)) held.push_back(partition);
  }
  return held;
}

std::vector<std::uint32_t> ClusterLayout::ranks() const {
  std::vector<std::uint32_t> all(servers);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

void ClusterLayout::check() const {
  if (replicas == 0 || replicas > servers || servers > partitions || partitions > partitions_max) {
    fail(Errc::invalid_argument,
         "A cluster cannot have {}. It needs at least 1 replica, a server for each replica and a "
         "partition for each server, and has at most {} partitions.",
         to_string(), partitions_max);
  }
}

std::string ClusterLayout::to_string() const {
  return fmt::format("servers={}, replicas={}, partitions={}", servers, replicas, partitions);
}

}  // namespace shoal
