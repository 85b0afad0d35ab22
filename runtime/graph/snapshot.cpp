#include "runtime/graph/snapshot.hpp"

namespace shoal {

Snapshot::Snapshot(std::uint64_t version, Schema schema, Partitions partitions)
    : version_(version),
      schema_(std::move(schema)),
      partitions_(std::move(partitions)),
      partitioner_(static_cast<std::uint32_t>(partitions_.size())),
      nodes_(schema_.node_types.size()),
      edges_(schema_.edge_types.size()) {
  for (const auto& partition : partitions_) {
    for (const Layer* layer : partition->layers()) add_to_totals(*layer);
  }
}

void Snapshot::add_to_totals(const Layer& layer) {
  for (std::size_t type = 0; type < nodes_.size(); ++type) {
    const KeyIndex& index = layer.nodes.at(type).index;
    if (index.count == 0) continue;
    nodes_[type].count += index.count;
    nodes_[type].min_key = std::min(nodes_[type].min_key, index.min_key);
    nodes_[type].max_key = std::max(nodes_[type].max_key, index.max_key);
  }
  for (std::size_t type = 0; type < edges_.size(); ++type) {
    const Adjacency& lists = layer.edges.at(type).in;
    edges_[type].count += lists.edges();
    edges_[type].weight_sum += lists.weight_sum;
    if (lists.has_negative_weight) edges_[type].has_negative_weight = true;
  }
}

SnapshotPtr Snapshot::empty(std::uint32_t partitions) {
  return std::make_shared<Snapshot>(0, Schema{},
                                    Partitions(partitions, std::make_shared<Partition>()));
}

}  // namespace shoal
