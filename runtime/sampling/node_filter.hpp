#pragma once

#include <absl/container/flat_hash_set.h>
#include <span>
#include <string>
#include <vector>

#include "runtime/sampling/source.hpp"

namespace shoal {

/// Keeps the nodes whose feature has one of some values. A node with no value is left out.
class NodeFilter {
 public:
  /// Throws unless the feature holds single values, of the kind that the condition has.
  NodeFilter(Source& source, std::size_t node_type, const Condition& condition);

  [[nodiscard]] std::vector<Key> apply(std::span<const Key> keys) const;

 private:
  Source& source_;
  ValueTable table_;
  const Feature& feature_;
  absl::flat_hash_set<std::string> wanted_;  // As rows.
};

}  // namespace shoal
