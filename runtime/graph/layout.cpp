#include "runtime/graph/layout.hpp"

#include "runtime/core/error.hpp"

namespace shoal {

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
