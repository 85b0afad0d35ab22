#include "runtime/loading/additions.hpp"

#include <absl/container/flat_hash_set.h>

#include "runtime/loading/load.hpp"

namespace shoal {
namespace {

using KeysByType = std::vector<absl::flat_hash_set<Key>>;

void collect_keys(const Write& write, KeysByType& keys) {
  keys.resize(write.nodes.size());
  for (std::size_t type = 0; type < write.nodes.size(); ++type) {
    const auto collect = [&](const RowRuns& runs) {
      for (const RowRun& run : runs)
        keys[type].insert(run.keys.as<Key>().begin(), run.keys.as<Key>().end());
    };
    collect(write.nodes[type].created);
    collect(write.nodes[type].string_ids);
    std::ranges::for_each(write.nodes[type].features, collect);
  }
  for (std::size_t type = 0; type < write.edges.size(); ++type) {
    const auto collect = [&](const std::vector<EdgeRun>& runs, std::size_t end) {
      for (const EdgeRun& run : runs)
        run.owners.visit([&](auto owners) { keys[end].insert(owners.begin(), owners.end()); });
    };
    collect(write.edges[type].in, write.schema.edge_types[type].destination);
    collect(write.edges[type].out, write.schema.edge_types[type].source);
  }
}

std::uint64_t sum_of(const auto& totals) {
  std::uint64_t sum = 0;
  for (const auto& each : totals) sum += each.count;
  return sum;
}

std::string list_additions(const Schema& schema, const Totals& before, const Totals& after) {
  std::string text = counted(sum_of(after.nodes) - sum_of(before.nodes), "node") + " and " +
                     counted(sum_of(after.edges) - sum_of(before.edges), "edge");
  const auto add_line = [&](const std::string& name, const auto& old, const auto& now,
                            std::size_t type, std::string_view noun) {
    const std::uint64_t added = now[type].count - (type < old.size() ? old[type].count : 0);
    if (added > 0) text += fmt::format("\n  {}: {}", name, counted(added, noun));
  };
  for (std::size_t type = 0; type < after.nodes.size(); ++type)
    add_line(schema.node_types[type].name, before.nodes, after.nodes, type, "node");
  for (std::size_t type = 0; type < after.edges.size(); ++type)
    add_line(schema.edge_types[type].name.to_string(), before.edges, after.edges, type, "edge");
  return text;
}

}  // namespace

std::string describe_additions(const Schema& schema, const Totals& before, const Totals& after,
                               std::uint64_t version) {
  return fmt::format("Added {}\nVersion {}: {}, {}", list_additions(schema, before, after), version,
                     counted(sum_of(after.nodes), "node"), counted(sum_of(after.edges), "edge"));
}

LoadResult dry_run_load(const LoadRequest& request, const ExistingGraph& existing,
                        const Observer& observer) {
  const Schema& schema = existing.schema;
  KeysByType keys;
  WriteSettings settings{observer};
  settings.drain = [&](const Write& runs) { collect_keys(runs, keys); };
  WriteBuilder builder(schema, Partitioner(default_partitions), std::move(settings));
  LoadResult result = read_sources(request, builder, existing);
  const Write rest = std::move(builder).finish();
  collect_keys(rest, keys);

  Totals after = existing.totals;
  after.nodes.resize(rest.nodes.size());
  after.edges.resize(rest.edges.size());
  for (std::size_t type = 0; type < keys.size(); ++type) {
    if (type < schema.node_types.size() && !keys[type].empty()) {
      const Buffer known = existing.nodes(schema.node_types[type].name);
      for (const Key key : known.as<Key>()) keys[type].erase(key);
    }
    after.nodes[type].count += keys[type].size();
  }
  for (std::size_t type = 0; type < rest.edges.size(); ++type)
    after.edges[type].count += rest.edges[type].count;
  result.summaries.push_back(fmt::format("Would add {}\nThis was a dry run, and changed nothing.",
                                         list_additions(rest.schema, existing.totals, after)));
  return result;
}

}  // namespace shoal
