#include "runtime/sampling/times.hpp"

#include <algorithm>

namespace shoal {
namespace {

std::optional<ValueTable> find_table(const FeatureList& features, const std::string& name,
                                     ValueTable::Kind kind, std::size_t type) {
  const auto feature = features.find(name);
  if (!feature) return std::nullopt;
  const ValueType& values = features.items[*feature].type;
  if ((values.dtype != DType::int32 && values.dtype != DType::int64) ||
      values.row_bytes() != size_of(values.dtype)) {
    fail(Errc::type_mismatch, "Feature {} is {}, but a time is one int32 or int64.", quote(name),
         values.to_string());
  }
  return ValueTable{kind, type, *feature};
}

}  // namespace

TimeTables find_times(const Schema& schema, const std::optional<TimeOptions>& time) {
  TimeTables tables;
  tables.of_nodes.resize(schema.node_types.size());
  tables.of_edges.resize(schema.edge_types.size());
  if (!time) return tables;
  if (time->of_edges && !schema.edge_types.empty() &&
      std::ranges::none_of(schema.edge_types, &EdgeType::timed) && time->feature.empty()) {
    fail(Errc::unknown_feature,
         "No edge of the graph has a time. Load them with one, or name the feature that holds it.");
  }
  if (time->of_edges && time->feature.empty()) return tables;

  bool on_nodes = false;
  bool on_edges = false;
  for (std::size_t type = 0; type < tables.of_nodes.size(); ++type) {
    tables.of_nodes[type] = find_table(schema.node_types[type].features, time->feature,
                                       ValueTable::Kind::node_feature, type);
    on_nodes = on_nodes || tables.of_nodes[type];
  }
  for (std::size_t type = 0; type < tables.of_edges.size(); ++type) {
    const EdgeType& edges = schema.edge_types[type];
    const auto own =
        find_table(edges.features, time->feature, ValueTable::Kind::edge_feature, type);
    on_edges = on_edges || own;
    if (!time->of_edges) tables.of_edges[type] = own ? own : tables.of_nodes[edges.source];
  }
  if (!on_nodes && !on_edges)
    fail(Errc::unknown_feature, "The graph has no feature {} for times.", quote(time->feature));
  if (on_nodes && on_edges) {
    fail(Errc::invalid_argument, "Both nodes and edges have the feature {}. Times are of one kind.",
         quote(time->feature));
  }
  return tables;
}

std::vector<std::int64_t> times_at(Source& source, const ValueTable& table,
                                   std::span<const Key> keys) {
  const Array rows = source.rows(table, keys, {});
  const auto widen = [](auto times) {
    return std::vector<std::int64_t>(times.begin(), times.end());
  };
  return rows.type.dtype == DType::int32 ? widen(rows.bytes.as<std::int32_t>())
                                         : widen(rows.bytes.as<std::int64_t>());
}

}  // namespace shoal
