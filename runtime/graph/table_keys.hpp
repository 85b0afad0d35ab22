#pragma once

#include <algorithm>
#include <vector>

#include "runtime/graph/layer.hpp"

namespace shoal {

/// Visits once each key that some layer has a row for, even if a later layer has killed that.
/// Unlike live_keys, it holds none of them in memory.
void for_each_key(const LayerStack& table, const Partitioner& partitioner, const auto& visit) {
  std::vector<KeyIndexView> visited;
  for (const LayerPtr& layer : table) {
    const KeyIndex& index = layer->index;
    const KeyIndexView own(index, partitioner);
    const auto keys = index.keys.view<Key>();
    for (std::uint64_t row = 0; row < index.rows; ++row) {
      const Key key = own.hashed() ? keys[row] : index.min_key + row * partitioner.count();
      const std::uint64_t quotient = partitioner.place(key).quotient;
      const auto has_key = [&](const KeyIndexView& view) {
        return view.may_hold(key, quotient) && view.find(key, quotient) != no_row;
      };
      if ((own.hashed() || has_key(own)) && std::ranges::none_of(visited, has_key)) visit(key);
    }
    visited.push_back(own);
  }
}

}  // namespace shoal
