#include "runtime/storage/compaction.hpp"

#include <absl/container/flat_hash_map.h>

#include "runtime/core/machine.hpp"
#include "runtime/graph/merge.hpp"

namespace shoal {
namespace {

/// A layer that is smaller than this, over all partitions, is always worth merging.
constexpr std::uint64_t small_layer_bytes = 4 * mebibyte;

std::uint64_t backlog_bytes_max() { return default_budget(512 * mebibyte); }

/// The sizes of a table's layers.
struct Levels {
  std::vector<std::uint64_t> stored;  // Oldest first.
  Footprint all;
  bool has_removed = false;

  void add(const LayerStack& table) {
    all.add(Footprint::of(table));
    for (std::size_t level = 0; level < table.size(); ++level) {
      const Layer& layer = *table[level];
      has_removed = has_removed || layer.dead.count > 0 || !layer.edits.holes.empty();
      if (!layer.is_stored()) continue;
      stored.resize(std::max(stored.size(), level + 1));
      stored[level] += layer.bytes();
    }
  }

  /// How many stored layers to leave alone. One is merged once those above have 1 / `ratio` of its
  /// size, and sooner where readers already have many.
  [[nodiscard]] std::size_t to_keep(std::uint64_t ratio, std::uint64_t small_bytes) const {
    if (3 * all.dead > all.stored + all.unstored) return 0;
    std::size_t kept = stored.size();
    for (std::uint64_t above = all.unstored; above > 0 && kept > 0; above += stored[--kept]) {
      const std::size_t crowding = std::max<std::size_t>(kept, 3) - 3;
      if (stored[kept - 1] > std::max((above * ratio) << (2 * crowding), small_bytes)) break;
    }
    return kept;
  }
};

std::size_t stored_layers(const LayerStack& table) {
  return static_cast<std::size_t>(
      std::ranges::count_if(table, [](const LayerPtr& layer) { return layer->is_stored(); }));
}

/// Samples read the incoming lists, and would be about 5% slower, so their ids are packed only
/// where that halves them. Those of a foreign key share their bytes with other columns instead.
void pack_edge_ids(LayerStack& table, const TableId& id, const EdgeType& type) {
  constexpr std::uint64_t edges_min = 256;
  if (table.empty() || type.is_link) return;
  const Layer& newest = *table.back();
  if (newest.edges() < edges_min || newest.edge_ids.column.is_stored() ||
      !newest.edge_ids.is_plain())
    return;
  if (id.kind == TableId::Kind::in && newest.edge_ids.bits == 32) return;
  const auto packed = std::make_shared<Layer>(newest);
  packed->edge_ids = newest.edge_ids.packed();
  table.back() = packed;
}

Partition merge_tables(const Partition& partition, const Schema& schema,
                       const Partitioner& partitioner, const SegmentWriter& writer,
                       Control& control, const auto& first_merged) {
  KeyIndexer indexer(partitioner);
  Partition merged = partition;
  for (const auto& [id, layers] : partition.tables()) {
    control.checkpoint();
    LayerStack table = *layers;
    merge_layers(table, first_merged(id, table), id, schema, indexer);
    if (id.has_lists() && writer.is_file()) pack_edge_ids(table, id, schema.edge_types[id.type]);
    if (table != *layers) merged.set(id, std::move(table));
  }
  return merged;
}

}  // namespace

void Backlog::cut_through(std::uint64_t version) {
  const auto end = bytes_by_version_.upper_bound(version);
  for (auto each = bytes_by_version_.begin(); each != end; ++each) bytes_ -= each->second;
  bytes_by_version_.erase(bytes_by_version_.begin(), end);
}

bool Backlog::is_due(const Footprint& current, const Footprint& checkpoint) const {
  constexpr std::size_t writes_max = 1000;
  if (bytes_by_version_.empty()) return false;
  const std::uint64_t budget =
      std::min(std::max(checkpoint.stored / 4, 8 * mebibyte), backlog_bytes_max() / 2);
  const std::uint64_t dropped = checkpoint.stored - std::min(checkpoint.stored, current.stored);
  return bytes_by_version_.size() >= writes_max || std::max(current.unstored, bytes_) >= budget ||
         current.dead + dropped >= std::max(8 * mebibyte, checkpoint.stored / 2);
}

bool Backlog::is_full(const Footprint& current) const {
  return std::max(current.unstored, bytes_) >= backlog_bytes_max();
}

std::shared_ptr<const Partition> NewSegment::take(Partition partition, const Schema& schema,
                                                  const Partitioner& partitioner,
                                                  Control& control) const {
  partition = merge_tables(partition, schema, partitioner, writer, control,
                           [&](auto, const LayerStack& table) {
                             Levels levels;
                             levels.add(table);
                             return levels.to_keep(8, small_layer_bytes / partitioner.count());
                           });
  return store_columns(
      partition, retired, [&](const TableId&) -> auto& { return writer; }, control);
}

Compaction::Compaction(SnapshotPtr source, Depth depth, Store& store) : source_(std::move(source)) {
  choose_layers(depth);
  choose_segments(depth, store);
}

// For all partitions at once, so that a table's layer leaves its segment in one piece.
void Compaction::choose_layers(Depth depth) {
  std::map<TableId, Levels> tables;
  for (const auto& partition : source_->partitions()) {
    for (const auto& [id, table] : partition->tables()) tables[id].add(*table);
  }
  for (const auto& [id, levels] : tables) {
    // An overlay of a feature of nodes may replace values.
    const bool may_hide = levels.has_removed || id.kind == TableId::Kind::node_feature;
    const bool flattens = depth == Depth::full || (depth == Depth::purging && may_hide);
    layers_kept_[id] = flattens ? 0 : levels.to_keep(1, small_layer_bytes);
  }
}

std::size_t Compaction::first_merged(const TableId& id, const LayerStack& table) const {
  return std::min(layers_kept_.at(id), stored_layers(table));
}

void Compaction::choose_segments(Depth depth, Store& store) {
  constexpr std::size_t own_segments_max = 16;
  const bool purges = depth != Depth::tiered;
  retired_ = segments_to_retire(*source_, purges);
  std::map<TableId, std::uint64_t> to_write;
  const auto for_each_layer = [&](const auto& visit) {
    for (const auto& partition : source_->partitions()) {
      for (const auto& [id, table] : partition->tables()) {
        const std::size_t first = is_flat(*table) ? 1 : first_merged(id, *table);
        for (std::size_t i = 0; i < table->size(); ++i) visit(id, *(*table)[i], i >= first);
      }
    }
  };
  for_each_layer([&](const TableId&, const Layer& layer, bool is_merged) {
    for_each_column(layer, [&](const Column& column) {
      const Segment* segment = column.extent()->segment().get();
      if (purges && is_merged && !segment->path.empty()) retired_.insert(segment);
    });
  });
  for_each_layer([&](const TableId& id, const Layer& layer, bool is_merged) {
    for_each_column(layer, [&](const Column& column) {
      if (is_merged || must_move(column, retired_)) to_write[id] += column.bytes();
    });
  });
  shared_writer_ = store.begin_segment();
  for (const auto& [id, bytes] : to_write) {
    if (bytes >= small_layer_bytes && own_writers_.size() < own_segments_max)
      own_writers_[id] = store.begin_segment();
  }
}

SnapshotPtr Compaction::run(CoreBudget& cores, Control& control) const {
  const auto writer_for = [&](const TableId& id) -> SegmentWriter& {
    const auto own = own_writers_.find(id);
    return own == own_writers_.end() ? *shared_writer_ : *own->second;
  };
  Snapshot::Partitions partitions;
  for (const auto& partition : source_->partitions()) {
    const std::scoped_lock core(cores);
    const Partition merged =
        merge_tables(*partition, source_->schema(), source_->partitioner(), *shared_writer_,
                     control, std::bind_front(&Compaction::first_merged, this));
    partitions.push_back(store_columns(merged, retired_, writer_for, control));
    control.finish_step();
  }
  shared_writer_->finish();
  for (const auto& [id, writer] : own_writers_) writer->finish();
  return std::make_shared<Snapshot>(source_->version(), source_->schema(), std::move(partitions));
}

SnapshotPtr compact(const SnapshotPtr& snapshot, Store& store) {
  CoreBudget cores(1);
  Control control;
  return Compaction(snapshot, Compaction::Depth::full, store).run(cores, control);
}

SnapshotPtr rebase(const Snapshot& current, const Snapshot& source, const Snapshot& compacted) {
  Snapshot::Partitions partitions;
  for (std::size_t number = 0; number < current.partitions().size(); ++number) {
    // By its base, because dropping a feature renumbers the tables after it.
    absl::flat_hash_map<const Layer*, const Partition::Entry*> sources;
    for (const auto& entry : source.partitions()[number]->tables())
      sources[entry.table->front().get()] = &entry;
    auto partition = std::make_shared<Partition>(*current.partitions()[number]);
    for (const auto& [id, layers] : current.partitions()[number]->tables()) {
      const auto old = sources.find(layers->front().get());
      if (old == sources.end()) continue;
      LayerStack table = (*compacted.partitions()[number])[old->second->id];
      std::ranges::copy(std::span(*layers).subspan(old->second->table->size()),
                        back_inserter(table));
      partition->set(id, std::move(table));
    }
    partitions.push_back(std::move(partition));
  }
  return std::make_shared<Snapshot>(current.version(), current.schema(), std::move(partitions));
}

}  // namespace shoal
