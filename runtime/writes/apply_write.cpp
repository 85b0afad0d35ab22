#include "runtime/writes/apply_write.hpp"

#include <ranges>

#include "runtime/core/mapped_reads.hpp"
#include "runtime/writes/additions.hpp"

namespace shoal {

PreparedWrite::PreparedWrite(const Snapshot& current, const Write& write, Control& control)
    : current_(current),
      write_(write),
      plan_(plan_write(current.schema(), write)),
      removal_(current, write, plan_, control),
      added_to_(partitions_added_to(write, plan_, current.partitioner())) {
  const auto find_dropped = [&](TableId::Kind kind, const auto& changes, const auto& targets,
                                const auto& types) {
    for (std::size_t i = 0; i < changes.size(); ++i) {
      for (const std::string& name : changes[i].dropped_features) {
        if (const auto feature = types[targets[i].type].features.find(name))
          dropped_.insert({kind, targets[i].type, *feature});
      }
    }
  };
  find_dropped(TableId::Kind::node_feature, write.nodes, plan_.nodes, plan_.schema.node_types);
  find_dropped(TableId::Kind::edge_feature, write.edges, plan_.edges, plan_.schema.edge_types);
  if (dropped_.empty()) return;
  Schema& schema = narrowed_.emplace(plan_.schema);
  for (const TableId& id : std::views::reverse(dropped_)) {
    auto& features = id.is_of_edges() ? schema.edge_types[id.type].features.items
                                      : schema.node_types[id.type].features.items;
    features.erase(features.begin() + static_cast<std::ptrdiff_t>(id.feature));
  }
}

bool PreparedWrite::touches(std::uint32_t number) const {
  return current_.holds(number) &&
         (added_to_[number] || removal_.touches(number) || !dropped_.empty());
}

Partition PreparedWrite::apply(const Partition& partition, std::uint32_t number,
                               std::uint64_t version, std::uint64_t frozen_version,
                               Control& control) const {
  Partition next = guard_mapped_reads([&] {
    LayerBuilder layers(partition, plan_.schema, version, partitioner());
    removal_.apply(layers, number);
    if (added_to_[number]) apply_additions(write_, plan_, number, layers, control);
    return std::move(layers).finish(frozen_version);
  });
  if (dropped_.empty()) return next;
  next.renumber([&](TableId id) -> std::optional<TableId> {
    if (dropped_.contains(id)) return std::nullopt;
    id.feature -= std::distance(dropped_.lower_bound({id.kind, id.type}), dropped_.lower_bound(id));
    return id;
  });
  return next;
}

SnapshotPtr apply_write(const Snapshot& current, const Write& write, std::uint64_t versions) {
  Control control;
  const PreparedWrite prepared(current, write, control);
  const std::uint64_t version = current.version() + versions;
  Snapshot::Partitions partitions = current.partitions();
  for (std::uint32_t number = 0; number < partitions.size(); ++number) {
    if (!prepared.touches(number)) continue;
    partitions[number] = std::make_shared<Partition>(
        prepared.apply(*partitions[number], number, version, 0, control));
  }
  return std::make_shared<Snapshot>(version, prepared.schema(), std::move(partitions), current);
}

}  // namespace shoal
