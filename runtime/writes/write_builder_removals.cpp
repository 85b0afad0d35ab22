// The calls of WriteBuilder that take things away, or rename them.

#include "runtime/core/error.hpp"
#include "runtime/core/nearest_name.hpp"
#include "runtime/writes/table_rules.hpp"
#include "runtime/writes/timed_types.hpp"
#include "runtime/writes/write_builder.hpp"

namespace shoal {
namespace {

/// An undirected pair of types counts as one.
std::string only_type_with(const Schema& schema, const std::string& feature) {
  std::vector<std::string> owners;
  std::vector<std::string> known;
  for (const NodeType& type : schema.node_types) {
    std::ranges::move(type.features.names(), back_inserter(known));
    if (type.features.find(feature)) owners.push_back(type.name);
  }
  for (std::size_t type = 0; type < schema.edge_types.size(); ++type) {
    const EdgeType& edges = schema.edge_types[type];
    std::ranges::move(edges.features.names(), back_inserter(known));
    if (edges.features.find(feature) && schema.mirror_of(type).value_or(type) >= type)
      owners.push_back(edges.name.to_string());
  }
  if (owners.empty()) {
    fail(Errc::unknown_feature, "The graph has no feature {}.{}", quote(feature),
         did_you_mean(feature, known));
  }
  if (owners.size() > 1) {
    fail(Errc::unknown_type, "Several types have a feature {}, so name one as the type: {}.",
         quote(feature), quote_list(owners));
  }
  return owners[0];
}

}  // namespace

void WriteBuilder::remove_nodes(std::size_t node_type, std::span<const Key> keys) {
  std::ranges::copy(keys, back_inserter(use_nodes(node_type).removed));
  if (loads_tables_) note_staged(keys.size_bytes());
}

void WriteBuilder::remove_edges(std::size_t edge_type, std::span<const Key> sources,
                                std::span<const Key> destinations) {
  EdgeArrays{sources, destinations}.check();
  if (!loads_tables_) require_no_link(schema().edge_types.at(edge_type));
  auto& removed = use_edges(edge_type).removed;
  for (std::size_t i = 0; i < sources.size(); ++i)
    removed.emplace_back(sources[i], destinations[i]);
  const auto mirror = schema().mirror_of(edge_type);
  for (std::size_t i = 0; mirror && i < sources.size(); ++i)
    use_edges(*mirror).removed.emplace_back(destinations[i], sources[i]);
  if (loads_tables_) note_staged(2 * sources.size_bytes());
}

void WriteBuilder::clear(const std::string& type) {
  if (!EdgeTypeName::is_spelled(type)) {
    use_nodes(schema().node_type(type)).cleared = true;
    return;
  }
  const std::size_t named = schema().edge_type(type);
  require_no_link(schema().edge_types[named]);
  for (const std::size_t each : {named, schema().mirror_of(named).value_or(named)}) {
    use_edges(each).cleared = true;
    write_.schema.edge_types[each].undirected = false;
  }
}

void WriteBuilder::expire(std::int64_t before, const std::string& type,
                          const std::string& time_feature) {
  const TimedTypes timed = types_to_expire(schema(), type, time_feature);
  timed.check_unit(schema(), before);
  for (const std::size_t each : timed.edges) use_edges(each).expired_before = before;
  for (const auto& [each, feature] : timed.nodes) {
    use_nodes(each).expired_before = before;
    use_nodes(each).time_feature = feature.name;
  }
}

void WriteBuilder::rename(Rename rename) {
  if (rename.type.empty() && !rename.feature.empty())
    rename.type = only_type_with(schema(), rename.feature);
  Schema renamed = schema();
  rename.apply(renamed);
  if (!rename.feature.empty() && !EdgeTypeName::is_spelled(rename.type))
    require_free_feature(schema().node_types[schema().node_type(rename.type)], rename.name);
  write_.renames.push_back(std::move(rename));
}

void WriteBuilder::erase_categories(std::size_t node_type, std::size_t feature,
                                    std::span<const std::size_t> codes) {
  use_nodes(node_type).table_use = TableUse::changes;
  used_.nodes[node_type].insert(feature);
  Categories& categories = write_.schema.node_types[node_type].features.items[feature].categories;
  std::vector<std::string> values(categories.values().begin(), categories.values().end());
  for (const std::size_t code : codes) values.at(code) = Categories::erased(values.at(code));
  categories = Categories(std::move(values));
}

void WriteBuilder::drop_feature(const std::string& name, const std::string& type) {
  const std::string owner = type.empty() ? only_type_with(schema(), name) : type;
  if (!EdgeTypeName::is_spelled(owner)) {
    const std::size_t index = schema().node_type(owner);
    note_codes(index, schema().node_types[index].feature(name));
    require_free_feature(schema().node_types[index], name);
    use_nodes(index).dropped_features.push_back(name);
    return;
  }
  const std::size_t named = schema().edge_type(owner);
  std::ignore = schema().edge_types[named].feature(name);
  for (const std::size_t each : {named, schema().mirror_of(named).value_or(named)})
    use_edges(each).dropped_features.push_back(name);
}

}  // namespace shoal
