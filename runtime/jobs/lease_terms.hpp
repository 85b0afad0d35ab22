#pragma once

#include <string>

#include "runtime/resources/resource_vector.hpp"

namespace shoal {

struct LeaseTerms {
  ResourceVector need;
  std::string job = {};  ///< Fairness is between jobs. By default this process is one.
  std::string bitstream =
      {};  ///< If set, each device is first programmed with the server's ID.aocx.
  double expiry_seconds = 5;  ///< It ends this long after its holder falls silent.
};

}  // namespace shoal
