#include "runtime/sampling/evaluator.hpp"

#include <string>

#include "runtime/sampling/column_groups.hpp"
#include "runtime/sampling/edge_questions.hpp"
#include "runtime/sampling/walks.hpp"

namespace shoal {
namespace {

std::vector<NamedArray> edge_features(Source& source, const FeaturesQuery& query) {
  const std::size_t type = source.schema().edge_type(query.node_type);
  const EdgeType& edges = source.schema().edge_types[type];
  std::vector<NamedArray> arrays;
  for (const std::string& name : query.names) {
    if (fill_for(query, name) == Fill()) edges.require_ids(query.keys);
    Array rows =
        source.rows({ValueTable::Kind::edge_feature, type, edges.feature(name), query.as_stored},
                    query.keys, fill_for(query, name));
    arrays.push_back({name, std::move(rows)});
  }
  return arrays;
}

}  // namespace

Buffer Evaluator::answer(Source& source, const EdgesQuery& query) {
  return answer_about_edges(source, query);
}

std::vector<NamedArray> Evaluator::answer(Source& source, const FeaturesQuery& query) {
  if (EdgeTypeName::is_spelled(query.node_type)) return edge_features(source, query);
  const std::size_t type = source.schema().node_type(query.node_type);
  const NodeType& nodes = source.schema().node_types[type];
  std::vector<NamedArray> arrays;
  for (const std::string& name : query.names) {
    if (const auto kind = nodes.table ? kind_of_group(name) : std::nullopt) {
      const bool are_nodes = fill_for(query, name) == Fill();
      if (are_nodes) source.require_nodes(type, query.keys);
      const auto read = [&](const ValueTable& table, const Fill& fill) {
        return source.rows(table, query.keys, fill);
      };
      arrays.push_back(
          {name, read_column_group(source, type, *kind, query.keys.size(), are_nodes, read)});
      continue;
    }
    Array rows =
        source.rows({ValueTable::Kind::node_feature, type, nodes.feature(name), query.as_stored},
                    query.keys, fill_for(query, name));
    arrays.push_back({name, std::move(rows)});
  }
  return arrays;
}

std::vector<NamedArray> Evaluator::answer(Source& source, const WalksQuery& query) {
  return random_walks(source, query);
}

Array Evaluator::answer(Source& source, const StringIdsQuery& query) {
  const std::size_t type = source.schema().node_type(query.node_type);
  return source.rows({ValueTable::Kind::string_ids, type}, query.keys, {});
}

Buffer Evaluator::answer(Source& source, const RandomNodesQuery& query) {
  return random_nodes(source, query);
}

}  // namespace shoal
