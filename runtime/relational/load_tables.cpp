#include "runtime/relational/load_tables.hpp"

#include "runtime/core/machine.hpp"
#include "runtime/relational/leaks.hpp"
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
  for (std::size_t i = 0; i < tables.size(); ++i)
    check_for_leaks(tables[i], loaded[i], times, load, !proposals.empty());
  write_links(times, load);

  TablesRead read;
  std::vector<TableReport> reports;
  for (std::size_t i = 0; i < tables.size(); ++i) {
    TableReport& report = reports.emplace_back(std::move(loaded[i].report));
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
