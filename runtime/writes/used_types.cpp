#include "runtime/writes/used_types.hpp"

#include <ranges>
#include <utility>

namespace shoal {
namespace {

/// Keeps the items at those of the `indexes` that it has.
template <class T>
void keep(std::vector<T>& items, const auto& indexes) {
  std::vector<T> kept;
  for (const std::size_t index : indexes) {
    if (index < items.size()) kept.push_back(std::move(items[index]));
  }
  items = std::move(kept);
}

void keep_used(auto& types, auto& changes,
               const std::map<std::size_t, std::set<std::size_t>>& used) {
  for (const auto& [type, features] : used) {
    keep(types[type].features.items, features);
    keep(changes[type].features, features);
  }
  keep(types, std::views::keys(used));
  keep(changes, std::views::keys(used));
}

}  // namespace

Write UsedTypes::narrow(Write write) const {
  keep_used(write.schema.node_types, write.nodes, nodes);
  keep_used(write.schema.edge_types, write.edges, edges);
  for (EdgeType& type : write.schema.edge_types) {
    type.source = write.schema.node_type(type.name.source);
    type.destination = write.schema.node_type(type.name.destination);
  }
  return write;
}

}  // namespace shoal
