#pragma once

#include <cstdint>
#include <string>

namespace shoal {

/// docs/jobs.md describes each member, under the name of its flag.
struct PropagateOptions {
  std::string feature;
  std::uint64_t hops = 1;
  std::string norm = "gcn";
  std::string type = {};
  std::string device = "auto";
  std::string memory = {};
};

}  // namespace shoal
