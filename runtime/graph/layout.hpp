#pragma once

#include <string>

#include "runtime/graph/key.hpp"

namespace shoal {

/// The size of a cluster.
struct ClusterLayout {
  std::uint32_t servers = 1;
  std::uint32_t replicas = 1;
  std::uint32_t partitions = default_partitions;

  /// Throws Errc::invalid_argument unless replicas <= servers <= partitions, from 1 to the limit.
  void check() const;
  [[nodiscard]] std::string to_string() const;

  bool operator==(const ClusterLayout&) const = default;
};

}  // namespace shoal
