#include "runtime/writes/removal.hpp"

#include <cstring>
#include <utility>

#include "runtime/core/mapped_reads.hpp"
#include "runtime/graph/list_reader.hpp"
#include "runtime/writes/timed_types.hpp"

namespace shoal {

std::optional<std::size_t> expiry_feature(const NodeChanges& changes, const NodeType& type) {
  const auto feature = type.features.find(changes.time_feature);
  if (!changes.expired_before || !feature) return std::nullopt;
  return can_hold_times(type.features.items[*feature].type) ? feature : std::nullopt;
}

std::int64_t time_in(std::string_view value) {
  const auto as = [&](auto time) {
    std::memcpy(&time, value.data(), sizeof time);
    return std::int64_t{time};
  };
  return value.size() == sizeof(std::int32_t) ? as(std::int32_t{}) : as(std::int64_t{});
}

Removal::Share& Removal::share_of(Key key) {
  return shares_[snapshot_.partitioner().place(key).partition];
}

void Removal::add_edge_features(std::size_t type, std::uint64_t id) {
  if (!snapshot_.schema().edge_types.at(type).features.items.empty())
    share_of(id).edge_features[type].push_back(id);
}

void Removal::add_edge(std::size_t type, const EdgeEnds& edge) {
  add_edge_features(type, edge.id);
  share_of(edge.destination)
      .edges[TableId::lists(type, Direction::in)]
      .push_back({edge.destination, edge.id});
  share_of(edge.source)
      .edges[TableId::lists(type, Direction::out)]
      .push_back({edge.source, edge.id});
}

void Removal::find_edges(std::size_t type, Direction direction, Key owner, const auto& is_removed) {
  const Partitioner& partitioner = snapshot_.partitioner();
  const Partition& partition = *snapshot_.partitions()[partitioner.place(owner).partition];
  ListReader list(partition[TableId::lists(type, direction)], partitioner);
  list.find(owner);
  list.for_each_edge(0, list.degree(), [&](const ListReader::Columns& columns, std::uint64_t edge) {
    const Key far = columns.neighbors[edge];
    if (!is_removed(far)) return;
    const std::uint64_t id = columns.edge_ids[edge];
    add_edge(type,
             direction == Direction::in ? EdgeEnds{id, far, owner} : EdgeEnds{id, owner, far});
  });
}

void Removal::find_nodes(std::size_t type, std::span<const Key> keys, Control& control) {
  for (const Key key : keys) share_of(key).nodes[type].push_back(key);
  const auto& edge_types = snapshot_.schema().edge_types;
  for (std::size_t edge_type = 0; !keys.empty() && edge_type < edge_types.size(); ++edge_type) {
    for (const Direction direction : {Direction::in, Direction::out}) {
      const EdgeType& ends = edge_types[edge_type];
      if ((direction == Direction::in ? ends.destination : ends.source) != type) continue;
      for (const Key key : keys) {
        control.checkpoint();
        find_edges(edge_type, direction, key, [](Key /*neighbor*/) { return true; });
      }
    }
  }
}

void Removal::find_nodes(std::size_t type, const NodeChanges& changes, Control& control) {
  const Schema& schema = snapshot_.schema();
  if (changes.cleared) {
    cleared_nodes_.insert(type);
    for (std::size_t edge_type = 0; edge_type < schema.edge_types.size(); ++edge_type) {
      const EdgeType& ends = schema.edge_types[edge_type];
      if (ends.source == type || ends.destination == type) cleared_edges_.insert(edge_type);
    }
  }
  std::vector<Key> keys = changes.removed;
  if (const auto feature = expiry_feature(changes, schema.node_types[type])) {
    const ValueType& times = schema.node_types[type].features.items[*feature].type;
    for (const auto& partition : snapshot_.partitions()) {
      control.checkpoint();
      const LayerStack& table = (*partition)[TableId::node_feature(type, *feature)];
      const RowReader rows(table, snapshot_.partitioner());
      for (const Key key : live_keys(table, snapshot_.partitioner())) {
        const auto value = rows.value(key, times);
        if (value && time_in(*value) < changes.expired_before) keys.push_back(key);
      }
    }
  }
  std::ranges::sort(keys);
  keys.erase(std::ranges::unique(keys).begin(), keys.end());
  find_nodes(type, keys, control);
}

void Removal::find_edges(std::size_t type, const EdgeChanges& changes, Control& control) {
  if (changes.cleared) cleared_edges_.insert(type);
  auto pairs = changes.removed;
  std::ranges::sort(pairs);
  for (auto first = pairs.begin(); first != pairs.end();) {
    control.checkpoint();
    const Key source = first->first;
    const auto end = std::ranges::upper_bound(pairs, std::pair(source, ~Key{0}));
    const std::span own(std::exchange(first, end), end);
    find_edges(type, Direction::out, source, [own](Key destination) {
      return destination - own.front().second <= own.back().second - own.front().second &&
             std::ranges::binary_search(own, destination, {}, &std::pair<Key, Key>::second);
    });
  }

  const EdgeType& edges = snapshot_.schema().edge_types[type];
  if (!changes.expired_before || !edges.timed) return;
  expired_edges_[type] = *changes.expired_before;
  if (edges.features.items.empty()) return;
  for (const auto& partition : snapshot_.partitions()) {
    control.checkpoint();
    for_each_expired((*partition)[TableId::lists(type, Direction::out)], *changes.expired_before,
                     snapshot_.partitioner(),
                     [&](std::uint64_t id) { add_edge_features(type, id); });
  }
}

Removal::Removal(const Snapshot& snapshot, const Write& write, const WritePlan& plan,
                 Control& control)
    : snapshot_(snapshot) {
  if (!write.removes()) return;
  guard_mapped_reads([&] {
    for (std::size_t i = 0; i < write.nodes.size(); ++i) {
      const std::size_t type = plan.nodes[i].type;
      if (type < snapshot.schema().node_types.size()) find_nodes(type, write.nodes[i], control);
    }
    for (std::size_t i = 0; i < write.edges.size(); ++i) {
      const std::size_t type = plan.edges[i].type;
      if (type < snapshot.schema().edge_types.size()) find_edges(type, write.edges[i], control);
    }
  });
  for (std::size_t type = 0; type < write.removed_edges.size(); ++type) {
    for (const EdgeEnds& edge : write.removed_edges[type]) add_edge(type, edge);
  }
}

bool Removal::touches(std::uint32_t partition) const {
  return !cleared_nodes_.empty() || !cleared_edges_.empty() || !expired_edges_.empty() ||
         shares_.contains(partition);
}

void Removal::apply(LayerBuilder& layers, std::uint32_t partition) const {
  for (const std::size_t type : cleared_nodes_) layers.clear(false, type);
  for (const std::size_t type : cleared_edges_) layers.clear(true, type);
  for (const auto& [type, before] : expired_edges_) {
    layers.lists(TableId::lists(type, Direction::in)).expire(before);
    layers.lists(TableId::lists(type, Direction::out)).expire(before);
  }
  const auto share = shares_.find(partition);
  if (share == shares_.end()) return;
  for (const auto& [type, keys] : share->second.nodes) {
    layers.remove_rows(TableId::nodes(type), keys);
    layers.remove_rows(TableId::string_ids(type), keys);
    for (const TableId& id : layers.features_of(TableId::Kind::node_feature, type))
      layers.remove_rows(id, keys);
  }
  for (const auto& [id, edges] : share->second.edges) layers.lists(id).remove(edges);
  for (const auto& [type, ids] : share->second.edge_features) {
    for (const TableId& id : layers.features_of(TableId::Kind::edge_feature, type))
      layers.remove_rows(id, ids);
  }
}

}  // namespace shoal
