#include "runtime/graph/snapshot.hpp"

#include <bit>

#include "runtime/graph/listed_keys.hpp"

namespace shoal {
namespace {

void add_counts(std::vector<std::uint64_t>& sums, const std::vector<std::uint64_t>& counts) {
  sums.resize(std::max(sums.size(), counts.size()));
  for (std::size_t i = 0; i < counts.size(); ++i) sums[i] += counts[i];
}

void add_nodes(NodeTotals& sum, const NodeTotals& more) {
  add_counts(sum.features, more.features);
  if (more.count == 0) return;
  sum.count += more.count;
  sum.min_key = std::min(sum.min_key, more.min_key);
  sum.max_key = std::max(sum.max_key, more.max_key);
}

void add_edges(EdgeTotals& sum, const EdgeTotals& more) {
  add_counts(sum.features, more.features);
  add_counts(sum.in_degrees, more.in_degrees);
  sum.count += more.count;
  sum.weight_sum += more.weight_sum;
  sum.has_negative_weight = sum.has_negative_weight || more.has_negative_weight;
}

/// `tables` is &Layer::nodes or &Layer::edges.
void count_features(const Partition& partition, const Partitioner& partitioner, auto tables,
                    auto& totals) {
  for (std::size_t type = 0; type < totals.size(); ++type) {
    auto& counts = totals[type].features;
    counts.resize((partition.*tables)[type].features.size());
    for (std::size_t i = 0; i < counts.size(); ++i) {
      counts[i] += united_index(partition, partitioner, [&](const Layer& layer) -> auto& {
                     return (layer.*tables)[type].features[i].index;
                   }).count;
    }
  }
}

void count_degrees(const Partition& partition, const Partitioner& partitioner, std::size_t type,
                   std::vector<std::uint64_t>& counts) {
  const auto index_of = [&](const Layer& layer) -> auto& { return layer.edges[type].in.index; };
  const auto keys = united_index(partition, partitioner, index_of).sorted_keys(partitioner);
  std::vector<std::uint64_t> degrees(keys.size());
  for (const Layer* layer : partition.layers()) {
    const auto offsets = layer->edges[type].in.offsets.all<std::uint64_t>();
    const auto rows = KeyIndexer(partitioner).rows_of(index_of(*layer), keys);
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (rows[i] != no_row) degrees[i] += offsets[rows[i] + 1] - offsets[rows[i]];
    }
  }
  for (const std::uint64_t degree : degrees) {
    const std::size_t bits = std::bit_width(degree);
    counts.resize(std::max(counts.size(), bits));
    if (bits > 0) ++counts[bits - 1];
  }
}

}  // namespace

void Totals::add(const Partition& partition) {
  for (const Layer* layer : partition.layers()) {
    for (std::size_t type = 0; type < nodes.size(); ++type) {
      const KeyIndex& index = layer->nodes.at(type).index;
      add_nodes(nodes[type], {index.count, index.min_key, index.max_key});
    }
    for (std::size_t type = 0; type < edges.size(); ++type) {
      const Adjacency& lists = layer->edges.at(type).in;
      add_edges(edges[type], {lists.edges(), lists.weight_sum, lists.has_negative_weight});
    }
  }
}

void Totals::add(const Totals& other) {
  for (std::size_t type = 0; type < nodes.size(); ++type)
    add_nodes(nodes[type], other.nodes.at(type));
  for (std::size_t type = 0; type < edges.size(); ++type)
    add_edges(edges[type], other.edges.at(type));
}

Totals take_census(const Snapshot& snapshot, std::span<const Key> partitions, CensusDepth depth) {
  Totals totals(snapshot.schema());
  for (const Key number : partitions) {
    const Partition& partition = *snapshot.partitions().at(number);
    totals.add(partition);
    if (depth == CensusDepth::totals) continue;
    count_features(partition, snapshot.partitioner(), &Layer::nodes, totals.nodes);
    count_features(partition, snapshot.partitioner(), &Layer::edges, totals.edges);
    for (std::size_t type = 0; depth == CensusDepth::degrees && type < totals.edges.size(); ++type)
      count_degrees(partition, snapshot.partitioner(), type, totals.edges[type].in_degrees);
  }
  return totals;
}

Snapshot::Snapshot(std::uint64_t version, Schema schema, Partitions partitions)
    : version_(version),
      schema_(std::move(schema)),
      partitions_(std::move(partitions)),
      partitioner_(static_cast<std::uint32_t>(partitions_.size())),
      totals_(schema_),
      listings_(std::make_shared<Listings>()) {
  for (const auto& partition : partitions_) totals_.add(*partition);
}

SnapshotPtr Snapshot::empty(std::uint32_t partitions) {
  return std::make_shared<Snapshot>(0, Schema{},
                                    Partitions(partitions, std::make_shared<Partition>()));
}

}  // namespace shoal
