#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace shoal {

// In the order of the enums in propagation_plan.hpp.
inline constexpr std::array<std::string_view, 3> norm_names{"gcn", "mean", "sum"};
inline constexpr std::array<std::string_view, 3> self_loop_names{"add", "remaining", "none"};
inline constexpr std::array<std::string_view, 4> device_names{"cpu", "auto", "opencl", "fpga"};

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
