#include "runtime/writes/timed_types.hpp"

#include "runtime/core/error.hpp"
#include "runtime/core/nearest_name.hpp"
#include "runtime/core/text.hpp"
#include "runtime/writes/table_rules.hpp"

namespace shoal {
namespace {

void add_nodes(const NodeType& nodes, std::size_t type, const std::string& name,
               TimedTypes& timed) {
  const Feature& feature = nodes.features.items[nodes.feature(name)];
  if (!can_hold_times(feature.type)) {
    fail(Errc::type_mismatch,
         "Feature {} of type {} is {}, but a time is a date, or one int32 or int64. Name another "
         "time_feature, or one type to expire.",
         quote(name), quote(nodes.name), feature.type_name());
  }
  timed.nodes[type] = feature;
}

}  // namespace

bool can_hold_times(const ValueType& type) {
  return (type.dtype == DType::int32 || type.dtype == DType::int64) &&
         type.row_bytes() == size_of(type.dtype);
}

TimedTypes types_to_expire(const Schema& schema, const std::string& type,
                           const std::string& time_feature) {
  const std::string name = time_feature.empty() ? "time" : time_feature;
  TimedTypes timed;
  if (EdgeTypeName::is_spelled(type)) {
    const std::size_t named = schema.edge_type(type);
    const EdgeType& edges = schema.edge_types[named];
    require_no_link(edges);
    if (!edges.timed && edges.next_edge_id > 0) {
      fail(Errc::type_mismatch, "Edges of type {} have no times. Add or load them with one.",
           quote(type));
    }
    timed.edges = {named, schema.mirror_of(named).value_or(named)};
    return timed;
  }
  if (!type.empty()) {
    const std::size_t named = schema.node_type(type);
    if (const FeatureList& features = schema.node_types[named].features; !features.find(name)) {
      fail(Errc::unknown_feature,
           "Node type {} has no feature {}. Pass the one that holds its times as time_feature. {}",
           quote(type), quote(name), offer_names(name, features.names()));
    }
    add_nodes(schema.node_types[named], named, name, timed);
    return timed;
  }
  for (std::size_t each = 0; each < schema.edge_types.size(); ++each) {
    // Links go with their rows.
    if (schema.edge_types[each].timed && !schema.edge_types[each].is_link) timed.edges.insert(each);
  }
  std::vector<std::string> known;
  for (std::size_t each = 0; each < schema.node_types.size(); ++each) {
    const NodeType& nodes = schema.node_types[each];
    std::ranges::move(nodes.features.names(), back_inserter(known));
    if (nodes.features.find(name)) add_nodes(nodes, each, name, timed);
  }
  if (timed.nodes.empty() && !time_feature.empty()) {
    fail(Errc::unknown_feature, "No type of nodes has a feature {} for times.{}", quote(name),
         did_you_mean(name, known));
  }
  if (timed.nodes.empty() && timed.edges.empty() && !schema.node_types.empty()) {
    fail(Errc::unknown_feature,
         "Nothing in the graph has a time, so nothing can expire. Give edges a time, or name the "
         "nodes' time_feature.");
  }
  return timed;
}

int TimedTypes::digits(const Schema& schema) const {
  for (const auto& [type, feature] : nodes) {
    if (feature.is_date) continue;
    fail(
        Errc::type_mismatch,
        "Feature {} of type {} holds numbers whose unit is not known, so a date cannot be compared "
        "with it. Give a number, or load the feature as dates.",
        quote(feature.name), quote(schema.node_types[type].name));
  }
  const TimeUnit& unit = schema.time_unit;
  if (!edges.empty() && !unit.of_edges()) {
    fail(Errc::ambiguous_input,
         "The graph does not record the unit of its edges' times, so a date cannot be compared "
         "with them. Give a number, or call declare_time_unit once.");
  }
  return edges.empty() ? unit.for_feature() : unit.for_edges();
}

void TimedTypes::check_unit(const Schema& schema, std::int64_t before) const {
  const TimeUnit& unit = schema.time_unit;
  if (const auto of_edges = unit.of_edges(); of_edges && !edges.empty())
    check_time_count(before, *of_edges);
  for (const auto& [type, feature] : nodes) {
    if (feature.is_date) check_time_count(before, unit.for_feature());
  }
}

}  // namespace shoal
