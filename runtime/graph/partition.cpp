#include "runtime/graph/partition.hpp"

namespace shoal {
namespace {

void walk(auto& layer, const auto& visit) {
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
  for (auto& nodes : layer.nodes) {
    key_index(nodes.index);
    feature(nodes.string_ids);
    std::ranges::for_each(nodes.features, feature);
  }
  for (auto& edges : layer.edges) {
    adjacency(edges.in);
    adjacency(edges.out);
    std::ranges::for_each(edges.features, feature);
  }
}

}  // namespace

bool Layer::fits(const Schema& schema) const {
  const auto same_features = [](const auto& tables, const auto& type) {
    return tables.features.size() == type.features.items.size();
  };
  return std::ranges::equal(nodes, schema.node_types, same_features) &&
         std::ranges::equal(edges, schema.edge_types, same_features);
}

void Layer::fit(const Schema& schema) {
  const auto grow = [](auto& tables, const auto& types) {
    tables.resize(types.size());
    for (std::size_t i = 0; i < types.size(); ++i)
      tables[i].features.resize(types[i].features.items.size());
  };
  grow(nodes, schema.node_types);
  grow(edges, schema.edge_types);
}

std::shared_ptr<const Partition> Partition::empty(const Schema& schema) {
  auto partition = std::make_shared<Partition>();
  partition->fit(schema);
  return partition;
}

std::vector<const Layer*> Partition::layers() const {
  std::vector<const Layer*> all{this};
  for (const auto& overlay : overlays) all.push_back(overlay.get());
  return all;
}

void Partition::edit_layers(const std::function<void(Layer&)>& edit) {
  edit(*this);
  for (auto& overlay : overlays) {
    auto copy = std::make_shared<Layer>(*overlay);
    edit(*copy);
    overlay = std::move(copy);
  }
}

std::uint64_t unstored_bytes(const Layer& layer) {
  std::uint64_t bytes = 0;
  walk(layer, [&](const Column& column) { bytes += column.is_stored() ? 0 : column.bytes(); });
  return bytes;
}

void for_each_column(Layer& layer, const std::function<void(Column&)>& visit) {
  walk(layer, visit);
}

void for_each_column(const Layer& layer, const std::function<void(const Column&)>& visit) {
  walk(layer, visit);
}

}  // namespace shoal
