#include "runtime/relational/leaks.hpp"

#include "runtime/relational/proposal.hpp"

namespace shoal {
namespace {

/// Whether the table's dates all precede every timed row, as those of staff may precede all sales.
bool precedes_all_times(const LoadedRows& rows, const RowTimes& times, const TableLoad& load) {
  const auto& types = load.write.schema().node_types;
  for (std::size_t type = 0; type < types.size(); ++type) {
    if (!types[type].is_timed_table()) continue;
    const LoadedRows* timed = times.loaded(type);
    const auto is_earlier = [&](std::int64_t time) { return time < rows.latest_date; };
    if (timed == nullptr || !timed->is_new || std::ranges::any_of(timed->times, is_earlier))
      return false;
  }
  return rows.is_new;
}

/// Empty if the table has no dates that a sample might need.
std::string doubt_about_dates(const NodeType& nodes, const LoadedRows& rows) {
  const auto dates = std::ranges::find_if(nodes.features.items, [](const Feature& feature) {
    return feature.is_date && feature.name != row_time_name && rank_as_time(feature.name) > 0;
  });
  if (dates == nodes.features.items.end()) return "";
  return fmt::format(
      "Table {0} has dates in {1}, but was given no time, so a sample could reach its rows before "
      "they existed. If {1} says when a row was created, {2}pass times={{{0}: {1}}}. If the table "
      "has no time, pass None in its place. In a schema file, write time = {1} or time = \"\".",
      quote(nodes.name), quote(dates->name), rows.is_new ? "" : "start a new graph, and ");
}

}  // namespace

void check_for_leaks(const ResolvedTable& table, LoadedRows& rows, const RowTimes& times,
                     const TableLoad& load, bool only_proposes) {
  const Schema& schema = load.write.schema();
  const auto is_timed = [&](const std::string& name) {
    return schema.node_types[schema.node_type(name)].is_timed_table();
  };
  if (table.has_time_been_said || (table.spec.is_timed() && !rows.is_new) ||
      std::ranges::none_of(schema.node_types, &NodeType::is_timed_table))
    return;
  bool may_leak = false;
  for (const ForeignKey& link : table.spec.links) {
    if (load.before.find_edge_type(link_name(table.name, link))) continue;
    may_leak = may_leak || link.parent != table.name || !precedes_all_times(rows, times, load);
    if (table.spec.is_timed() || !is_timed(link.parent)) continue;
    rows.report.warnings.push_back(fmt::format(
        "Table {0} has no time, but its rows belong to those of the timed table {1}, so a sample "
        "can reach them before they existed, which leaks the future. To have them inherit their "
        "parents' times, load a new graph with {2} as the time of {0}.",
        quote(table.name), quote(link.parent), quote(link.column)));
  }
  const std::string doubt = may_leak ? doubt_about_dates(schema.node_types[rows.type], rows) : "";
  if (doubt.empty()) return;
  if (!only_proposes) fail(Errc::ambiguous_input, "{}", doubt);
  rows.report.warnings.push_back(doubt);
}

}  // namespace shoal
