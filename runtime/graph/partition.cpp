#include "runtime/graph/partition.hpp"

namespace shoal {
namespace {

void walk(auto& partition, const auto& visit) {
  const auto columns = [&](auto&... each) { ((each.empty() ? void() : visit(each)), ...); };
  const auto key_index = [&](auto& index) { columns(index.present, index.keys, index.slots); };
  const auto feature = [&](auto& table) {
    key_index(table.index);
    columns(table.values, table.offsets);
  };
  const auto adjacency = [&](auto& lists) {
    key_index(lists.index);
    columns(lists.offsets, lists.neighbors.column, lists.edge_ids.column, lists.times,
            lists.weights, lists.max_weights, lists.weight_sums);
  };
  for (auto& nodes : partition.nodes) {
    key_index(nodes.index);
    feature(nodes.string_ids);
    std::ranges::for_each(nodes.features, feature);
  }
  for (auto& edges : partition.edges) {
    adjacency(edges.in);
    adjacency(edges.out);
    std::ranges::for_each(edges.features, feature);
  }
}

}  // namespace

void for_each_column(Partition& partition, const std::function<void(Column&)>& visit) {
  walk(partition, visit);
}

void for_each_column(const Partition& partition, const std::function<void(const Column&)>& visit) {
  walk(partition, visit);
}

}  // namespace shoal
