#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace shoal {

/// docs/propagation.md describes each member, under the name of its flag.
struct PropagateOptions {
  std::string feature;
  std::uint64_t hops = 1;
  std::string norm = "gcn";
  std::vector<std::string> types = {};
  std::vector<std::string> metapath = {};
  bool weighted = false;
  std::string self_loops = {};
  double restart = 0;
  std::optional<std::pair<double, double>> clamp = {};
  std::optional<double> fill = {};
  std::string device = "auto";
  std::string memory = {};
};

}  // namespace shoal
