#include "runtime/graph/snapshot.hpp"

#include <set>

#include "runtime/core/mapped_reads.hpp"
#include "runtime/graph/dense_copy.hpp"
#include "runtime/graph/listed_keys.hpp"
#include "runtime/graph/reader_cache.hpp"
#include "runtime/graph/rows.hpp"
#include "runtime/graph/table_keys.hpp"

namespace shoal {
namespace {

void add_nodes(NodeTotals& sum, const NodeTotals& more) {
  add_counts(sum.features, more.features);
  if (more.count == 0) return;
  sum.count += more.count;
  sum.min_key = std::min(sum.min_key, more.min_key);
  sum.max_key = std::max(sum.max_key, more.max_key);
}

void add_edges(EdgeTotals& sum, const EdgeTotals& more) {
  add_counts(sum.features, more.features);
  sum.count += more.count;
  sum.weight_sum += more.weight_sum;
  sum.has_negative_weight = sum.has_negative_weight || more.has_negative_weight;
}

/// Adds the tables that count towards the totals, and that the two do not share.
void note_changes(const Partition& before, const Partition& after, std::set<TableId>& changed) {
  auto old = before.tables().begin();
  const auto note = [&](const TableId& id) {
    if (id.kind == TableId::Kind::nodes || id.kind == TableId::Kind::in) changed.insert(id);
  };
  for (const auto& [id, table] : after.tables()) {
    for (; old != before.tables().end() && old->id < id; ++old) note(old->id);
    const bool existed = old != before.tables().end() && old->id == id;
    if (!existed || old++->table != table) note(id);
  }
  for (; old != before.tables().end(); ++old) note(old->id);
}

/// It looks only at the keys that the overlays set or kill.
std::uint64_t count_rows(const LayerStack& table, const Partitioner& partitioner) {
  std::uint64_t count = table.front()->index.count;
  if (table.size() == 1) return count;
  LayerStack changed;
  for (const LayerPtr& layer : std::span(table).subspan(1))
    changed.insert(changed.end(), {layer, std::make_shared<const Layer>(Layer{layer->dead})});
  const LayerStack base{table.front()};
  const RowReader before(base, partitioner);
  const RowReader now(table, partitioner);
  for_each_key(changed, partitioner, [&](Key key) {
    count += now.has(key) ? 1 : 0;
    count -= before.has(key) ? 1 : 0;
  });
  return count;
}

void count_features(const Partition& partition, const Partitioner& partitioner, Totals& totals) {
  for (const auto& [id, table] : partition.tables()) {
    if (id.kind != TableId::Kind::node_feature && id.kind != TableId::Kind::edge_feature) continue;
    auto& counts =
        id.is_of_edges() ? totals.edges[id.type].features : totals.nodes[id.type].features;
    counts[id.feature] += count_rows(*table, partitioner);
  }
}

}  // namespace

void add_counts(std::vector<std::uint64_t>& sums, const std::vector<std::uint64_t>& counts) {
  sums.resize(std::max(sums.size(), counts.size()));
  for (std::size_t i = 0; i < counts.size(); ++i) sums[i] += counts[i];
}

void Totals::add(const TableId& id, const LayerStack& table) {
  const TableTotals own = totals_of(table);
  if (id.kind == TableId::Kind::nodes)
    add_nodes(nodes.at(id.type), {own.count, own.min_key, own.max_key});
  if (id.kind == TableId::Kind::in)
    add_edges(edges.at(id.type), {own.count, own.weight_sum, own.negative_weights > 0});
}

void Totals::add(const Partition& partition) {
  for (const auto& [id, table] : partition.tables()) add(id, *table);
}

void Totals::add(const Totals& other) {
  for (std::size_t type = 0; type < nodes.size(); ++type)
    add_nodes(nodes[type], other.nodes.at(type));
  for (std::size_t type = 0; type < edges.size(); ++type)
    add_edges(edges[type], other.edges.at(type));
}

std::vector<std::uint32_t> Snapshot::held() const {
  std::vector<std::uint32_t> numbers;
  for (std::uint32_t number = 0; number < partitions_.size(); ++number) {
    if (holds(number)) numbers.push_back(number);
  }
  return numbers;
}

SnapshotPtr keep_only(const SnapshotPtr& snapshot, std::span<const std::uint32_t> kept) {
  Snapshot::Partitions partitions(snapshot->partitions().size(), Partition::absent());
  for (const std::uint32_t number : kept) partitions[number] = snapshot->partitions()[number];
  const auto only =
      std::make_shared<Snapshot>(snapshot->version(), snapshot->schema(), std::move(partitions));
  return only->held() == snapshot->held() ? snapshot : only;
}

SnapshotPtr combine(const SnapshotPtr& snapshot, const Snapshot& more) {
  Snapshot::Partitions partitions = snapshot->partitions();
  for (const std::uint32_t number : more.held()) {
    if (!snapshot->holds(number)) partitions[number] = more.partitions()[number];
  }
  if (partitions == snapshot->partitions()) return snapshot;
  return std::make_shared<Snapshot>(snapshot->version(), snapshot->schema(), std::move(partitions));
}

Totals take_census(const Snapshot& snapshot, std::span<const Key> partitions, CensusDepth depth) {
  const Schema& schema = snapshot.schema();
  Totals totals(schema);
  const auto make_room = [](auto& counts, const auto& types) {
    for (std::size_t type = 0; type < types.size(); ++type)
      counts[type].features.resize(types[type].features.items.size());
  };
  if (depth != CensusDepth::totals) {
    make_room(totals.nodes, schema.node_types);
    make_room(totals.edges, schema.edge_types);
  }
  for (const Key number : partitions) {
    const Partition& partition = *snapshot.partitions().at(number);
    totals.add(partition);
    if (depth != CensusDepth::totals)
      guard_mapped_reads([&] { count_features(partition, snapshot.partitioner(), totals); });
  }
  return totals;
}

Snapshot::Snapshot(std::uint64_t version, Schema schema, Partitions partitions)
    : version_(version),
      schema_(std::move(schema)),
      partitions_(std::move(partitions)),
      partitioner_(static_cast<std::uint32_t>(partitions_.size())),
      totals_(schema_),
      listings_(std::make_shared<Listings>()),
      dense_copier_(std::make_shared<DenseCopier>()),
      readers_(std::make_shared<ReaderCache>()) {
  for (const auto& partition : partitions_) totals_.add(*partition);
}

Snapshot::Snapshot(std::uint64_t version, Schema schema, Partitions partitions,
                   const Snapshot& earlier)
    : version_(version),
      schema_(std::move(schema)),
      partitions_(std::move(partitions)),
      partitioner_(earlier.partitioner_),
      totals_(earlier.totals_),
      listings_(std::make_shared<Listings>()),
      dense_copier_(std::make_shared<DenseCopier>()),
      readers_(std::make_shared<ReaderCache>()) {
  totals_.nodes.resize(schema_.node_types.size());
  totals_.edges.resize(schema_.edge_types.size());
  std::set<TableId> changed;
  for (std::size_t number = 0; number < partitions_.size(); ++number) {
    if (partitions_[number] != earlier.partitions_[number])
      note_changes(*earlier.partitions_[number], *partitions_[number], changed);
  }
  for (const TableId& id : changed) {
    if (id.kind == TableId::Kind::nodes) totals_.nodes[id.type] = {};
    if (id.kind == TableId::Kind::in) totals_.edges[id.type] = {};
    for (const auto& partition : partitions_) totals_.add(id, (*partition)[id]);
  }
}

Footprint Snapshot::footprint() const {
  Footprint sum;
  for (const auto& partition : partitions_) sum.add(partition->footprint());
  return sum;
}

SnapshotPtr Snapshot::empty(std::uint32_t partitions) {
  return std::make_shared<Snapshot>(0, Schema{},
                                    Partitions(partitions, std::make_shared<Partition>()));
}

}  // namespace shoal
