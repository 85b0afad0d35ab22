#include "runtime/graph/partition.hpp"

namespace shoal {

Footprint Footprint::of(const LayerStack& table) {
  Footprint footprint;
  std::uint64_t edges = 0;
  std::uint64_t rows = 0;
  std::uint64_t dead_rows = 0;
  for (const LayerPtr& layer : table) {
    (layer->is_stored() ? footprint.stored : footprint.unstored) += layer->bytes();
    edges += layer->edges();
    rows += layer->index.count;
    dead_rows += layer->dead.count;
  }
  const std::uint64_t all = edges > 0 ? edges : rows;
  const std::uint64_t dead = edges > 0 ? edges - totals_of(table).count : std::min(dead_rows, rows);
  if (all > 0) footprint.dead = (footprint.stored + footprint.unstored) / all * dead;
  return footprint;
}

void Footprint::add(const Footprint& more) {
  stored += more.stored;
  unstored += more.unstored;
  dead += more.dead;
}

const std::shared_ptr<const Partition>& Partition::absent() {
  static const std::shared_ptr<const Partition> one = [] {
    auto partition = std::make_shared<Partition>();
    partition->is_absent_ = true;
    return partition;
  }();
  return one;
}

const LayerStack& Partition::operator[](const TableId& id) const {
  static const LayerStack none;
  const auto found = std::ranges::lower_bound(tables_, id, {}, &Entry::id);
  return found != tables_.end() && found->id == id ? *found->table : none;
}

const Layer& Partition::base(const TableId& id) const {
  static const Layer none{};
  const LayerStack& table = (*this)[id];
  return table.empty() ? none : *table[0];
}

void Partition::set(const TableId& id, LayerStack table) {
  auto place = std::ranges::lower_bound(tables_, id, {}, &Entry::id);
  if (place == tables_.end() || place->id != id) {
    if (table.empty()) return;
    place = tables_.insert(place, {id, nullptr});
  } else {
    const Footprint old = Footprint::of(*place->table);
    footprint_.add({-old.stored, -old.unstored, -old.dead});
  }
  footprint_.add(Footprint::of(table));
  if (table.empty()) {
    tables_.erase(place);
  } else {
    place->table = std::make_shared<const LayerStack>(std::move(table));
  }
}

void Partition::renumber(const std::function<std::optional<TableId>(const TableId&)>& new_id) {
  Partition kept;
  for (const auto& [id, table] : tables_) {
    if (const auto renumbered = new_id(id)) kept.set(*renumbered, *table);
  }
  *this = std::move(kept);
}

void for_each_column(const Partition& partition, const std::function<void(const Column&)>& visit) {
  for (const auto& [id, table] : partition.tables()) {
    for (const LayerPtr& layer : *table) for_each_column(*layer, visit);
  }
}

Partition with_columns(const Partition& partition,
                       const std::function<void(const TableId&, Column&)>& replace) {
  if (partition.is_absent()) return partition;
  Partition result;
  for (const Partition::Entry& entry : partition.tables()) {
    LayerStack layers;
    for (const LayerPtr& layer : *entry.table) {
      const auto copy = std::make_shared<Layer>(*layer);
      for_each_column(*copy, [&](Column& column) { replace(entry.id, column); });
      copy->stored_version = layer->newest_write();
      copy->version = 0;
      layers.push_back(copy);
    }
    result.set(entry.id, std::move(layers));
  }
  return result;
}

}  // namespace shoal
