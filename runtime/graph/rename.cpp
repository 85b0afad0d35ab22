#include "runtime/graph/rename.hpp"

#include <vector>

#include "runtime/core/error.hpp"
#include "runtime/core/nearest_name.hpp"

namespace shoal {
namespace {

void require_not_from_tables(bool is_from_tables, const std::string& name) {
  if (!is_from_tables) return;
  fail(Errc::unsupported,
       "{} has its name from a load of tables, which goes by that name. Rename it in the source, "
       "and load the tables into a new graph.",
       quote(name));
}

void require_free(bool is_taken, const std::string& name) {
  if (is_taken) fail(Errc::invalid_argument, "The name {} is taken. Choose another.", quote(name));
}

void rename_feature(FeatureList& features, const Rename& rename) {
  const auto place = features.find(rename.feature);
  if (!place) {
    fail(Errc::unknown_feature, "Type {} has no feature {}. {}", quote(rename.type),
         quote(rename.feature), offer_names(rename.feature, features.names()));
  }
  require_not_from_tables(features.items[*place].kind != ColumnKind::none, rename.feature);
  check_name(rename.name, "feature");
  require_free(features.find(rename.name).value_or(*place) != *place, rename.name);
  features.items[*place].name = rename.name;
}

void rename_node_type(Schema& schema, std::size_t type, const std::string& name) {
  require_not_from_tables(schema.node_types[type].table.has_value(), schema.node_types[type].name);
  std::ignore = Schema().declare_node_type(name, IdKind::int64);  // Checks the name.
  require_free(schema.find_node_type(name).value_or(type) != type, name);
  schema.node_types[type].name = name;
  for (EdgeType& edges : schema.edge_types) {
    if (edges.source == type) edges.name.source = name;
    if (edges.destination == type) edges.name.destination = name;
  }
}

void rename_relation(Schema& schema, std::size_t type, const std::string& relation) {
  EdgeTypeName name = schema.edge_types[type].name;
  require_not_from_tables(schema.edge_types[type].is_link, name.to_string());
  check_name(relation, "relation");
  name.relation = relation;
  require_free(schema.find_edge_type(name).value_or(type) != type, name.to_string());
  schema.edge_types[type].name = name;
}

std::vector<std::optional<std::size_t>> mirrors_of(const Schema& schema) {
  std::vector<std::optional<std::size_t>> mirrors(schema.edge_types.size());
  for (std::size_t type = 0; type < mirrors.size(); ++type) mirrors[type] = schema.mirror_of(type);
  return mirrors;
}

}  // namespace

void Rename::apply(Schema& schema) const {
  if (!EdgeTypeName::is_spelled(type)) {
    const std::size_t nodes = schema.node_type(type);
    return feature.empty() ? rename_node_type(schema, nodes, name)
                           : rename_feature(schema.node_types[nodes].features, *this);
  }
  const std::size_t edges = schema.edge_type(type);
  const auto mirrors = mirrors_of(schema);
  const std::size_t mirror = mirrors[edges].value_or(edges);
  if (!feature.empty()) {
    rename_feature(schema.edge_types[edges].features, *this);
    FeatureList& theirs = schema.edge_types[mirror].features;
    if (mirror != edges && theirs.find(feature)) rename_feature(theirs, *this);
    return;
  }
  if (schema.edge_types[mirror].name.relation == "rev_" + schema.edge_types[edges].name.relation)
    rename_relation(schema, mirror, "rev_" + name);
  rename_relation(schema, edges, name);
  if (mirrors_of(schema) != mirrors) {
    fail(Errc::invalid_argument,
         "With {} called {}, an undirected type could not tell which type has its reverses. Rename "
         "the type whose relation does not start with rev_, and the other follows.",
         quote(type), quote(name));
  }
}

}  // namespace shoal
