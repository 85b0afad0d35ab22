#pragma once

#include <absl/container/flat_hash_set.h>
#include <string>
#include <vector>

#include "runtime/graph/schema.hpp"

// What keeps a table's times, links and categories right under other writes than its loads.

namespace shoal {

/// Throws if the edges are those of a foreign key.
void require_no_link(const EdgeType& type);

/// Throws if the type is a table, and only its loads may write a feature of that name.
void require_free_feature(const NodeType& type, const std::string& name);

/// The codes of some strings. Those that are new become categories of the feature.
[[nodiscard]] std::vector<Categories::Code> encode_categories(Feature& feature,
                                                              const ArrayView& strings);

/// Erases, in a write's own schema, each category whose key_of is not among those that it `sets`.
/// The write could otherwise bring back one that a compaction erases before it commits.
void erase_other_categories(NodeType& type, const absl::flat_hash_set<Key>& sets);

}  // namespace shoal
