#include "runtime/relational/load_tables.hpp"

#include "runtime/core/machine.hpp"
#include "runtime/relational/link_writer.hpp"
#include "runtime/relational/proposal.hpp"
#include "runtime/relational/resolve_tables.hpp"
#include "runtime/relational/schema_file.hpp"

namespace shoal {
namespace {

void refuse_other_flags(const LoadOptions& options) {
  constexpr std::array<std::string_view, 11> others{"type", "undirected", "reverse", "src",
                                                    "dst",  "weight",     "time",    "relation",
                                                    "id",   "label",      "first_id"};
  const LoadOptions usual;
  LoadOptions::for_each_member([&](const char* name, auto member) {
    if (options.*member == usual.*member || std::ranges::count(others, name) == 0) return;
    fail(Errc::invalid_argument,
         "A load of tables has no flag {}. Give each table its key, links and time.", quote(name));
  });
}

/// Keys cannot be changed later, so a load that was probably meant to have some is refused.
void refuse_unlinked(const TableRequest& request, const Schema& graph) {
  const auto is_unknown = [&](const NamedTable& table) {
    return !table.is_from_database && find_table_named(graph, table.declared.name) == nullptr;
  };
  if (request.tables.size() < 2 || !std::ranges::all_of(request.tables, is_unknown)) return;
  fail(Errc::ambiguous_input,
       "These tables declare no keys, so nothing would link them. --dry-run proposes a file to "
       "pass as --schema. In Python you can also pass keys and links.");
}

void refuse_other_nodes(const ResolvedTable& table, const TableLoad& load) {
  const auto type = load.before.find_node_type(table.name);
  if (!type || load.before.node_types[*type].table ||
      load.stored.nodes({.node_type = table.name, .size = 1, .any_order = true}).size() == 0)
    return;
  fail(Errc::type_mismatch,
       "The graph has nodes of type {} that were not loaded as a table. Rename the table, or use "
       "a new graph.",
       quote(table.name));
}

/// Until some table is timed, only a temporal sample refuses such dates.
void require_time(const ResolvedTable& table, const TableLoad& load) {
  const Schema& schema = load.write.schema();
  if (find_table_named(load.before, table.name) != nullptr ||
      std::ranges::none_of(schema.node_types, &NodeType::is_timed_table))
    return;
  const auto& features = schema.node_types[schema.node_type(table.name)].features.items;
  const auto dates = std::ranges::find_if(features, &Feature::may_be_time);
  if (dates == features.end()) return;
  fail(Errc::ambiguous_input,
       "Table {0} has dates in {1}, but was given no time, so a sample could reach its rows before "
       "they existed. If {1} says when a row was created, pass times={{{0}: {1}}}. Otherwise give "
       "it another column or a link as its time, or None for no time. In a schema file, write time "
       "= {1}, or time = \"\".",
       quote(table.name), quote(dates->name));
}

void warn_of_leaks(const ResolvedTable& table, const TableLoad& load, TableReport& report) {
  const Schema& schema = load.write.schema();
  if (table.spec.is_timed() || table.has_time_been_said) return;
  for (const ForeignKey& link : table.spec.links) {
    if (load.before.find_edge_type(link_name(table.name, link)) ||
        !schema.node_types[schema.node_type(link.parent)].is_timed_table())
      continue;
    report.warnings.push_back(fmt::format(
        "Table {0} has no time, but its rows belong to those of the timed table {1}, so a sample "
        "can reach them before they existed, which leaks the future. To have them inherit their "
        "parents' times, load a new graph with {2} as the time of {0}.",
        quote(table.name), quote(link.parent), quote(link.column)));
  }
}

/// What waits for the last table gets a quarter of the budget.
SpillPolicy spill_for(const LoadOptions& options, const SpillPolicy& of_write) {
  const std::uint64_t budget =
      options.memory.empty() ? default_budget(1024 * mebibyte) : parse_byte_size(options.memory);
  return {budget / 4,
          of_write.directory.empty() ? std::filesystem::temp_directory_path() : of_write.directory};
}

}  // namespace

TablesRead read_tables(const TableRequest& request, WriteBuilder& write,
                       const StoredTables& stored) {
  refuse_other_flags(request.options);
  TableLoad load{request, stored, write, write.schema(),
                 StagingArea(spill_for(request.options, write.spill()))};
  const bool has_file = !request.schema_file.empty();
  std::vector<TablePlan> plans = has_file ? read_schema_file(request.schema_file)
                                          : request.plans.value_or(std::vector<TablePlan>());
  std::vector<Proposal> proposals;
  if (!has_file && !request.plans) {
    if (request.options.dry_run) {
      proposals = propose_tables(request, load.before, write.observer());
    } else {
      refuse_unlinked(request, load.before);
    }
  }
  for (const Proposal& proposal : proposals) plans.push_back(proposal.plan);

  const auto tables = resolve_tables(request.tables, plans, has_file, load.before);
  std::vector<LoadedRows> loaded;
  for (const ResolvedTable& table : tables) {
    refuse_other_nodes(table, load);
    loaded.push_back(read_rows(table, load));
  }
  RowTimes times(loaded, load);
  for (const ResolvedTable& table : tables) require_time(table, load);
  write_links(times, load);

  TablesRead read;
  std::vector<TableReport> reports;
  for (std::size_t i = 0; i < tables.size(); ++i) {
    TableReport& report = reports.emplace_back(std::move(loaded[i].report));
    warn_of_leaks(tables[i], load, report);
    for (const Proposal& proposal : proposals) {
      if (proposal.plan.name == report.plan.name) report.doubts = proposal.doubts;
    }
    read.summaries.push_back(report.summary);
    for (const std::string& line : report.counts) read.summaries.back() += "\n  " + line;
    std::ranges::copy(report.warnings, back_inserter(read.warnings));
  }
  if (request.options.dry_run) read.summaries = {schema_file_text(reports)};
  return read;
}

}  // namespace shoal
