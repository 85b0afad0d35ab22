#include "runtime/exports/saved_graph.hpp"

#include "runtime/core/machine.hpp"
#include "runtime/exports/export_index.hpp"
#include "runtime/exports/export_reader.hpp"
#include "runtime/exports/restored_rows.hpp"
#include "runtime/exports/snapshot_rows.hpp"
#include "runtime/graph/merge.hpp"
#include "runtime/storage/directory.hpp"
#include "runtime/storage/maintenance.hpp"
#include "runtime/storage/read_graph.hpp"

namespace shoal {
namespace {

namespace fs = std::filesystem;

void for_each_value(const Snapshot& graph, const TableId& id, const Observer& observer,
                    const auto& visit) {
  const std::string stage = "Copying " + feature_of(id, graph.schema()).name;
  for (std::size_t partition = 0; partition < graph.partitions().size(); ++partition) {
    observer.progress(stage, partition, graph.partitions().size());
    const FeatureValues values(graph, id, partition, File::Access::bulk);
    for (const Key key : keys_in(graph, id, partition)) visit(key, values.find(key).value_or(""));
  }
}

/// A feature at a time, so that each chunk is full.
void copy_features(const Snapshot& graph, const FeatureList& features, TableId id,
                   const Observer& observer, RestoredRows& rows) {
  for (id.feature = 0; id.feature < features.items.size(); ++id.feature) {
    for_each_value(graph, id, observer, [&](Key key, std::string_view value) {
      rows.add_value(id.feature, key, value);
    });
  }
  rows.flush();
}

void copy_rows(const Snapshot& graph, WriteBuilder& write) {
  const Schema& schema = graph.schema();
  const Observer& observer = write.observer();
  for (std::size_t type = 0; type < schema.node_types.size(); ++type) {
    RestoredRows rows(write, RestoredRows::Kind::nodes, type);
    for (std::size_t partition = 0; partition < graph.partitions().size(); ++partition) {
      for (const Key key : keys_in(graph, TableId::nodes(type), partition)) rows.add_node(key);
    }
    for_each_value(graph, TableId::string_ids(type), observer,
                   [&](Key /*key*/, std::string_view id) { write.intern(type, id); });
    copy_features(graph, schema.node_types[type].features, TableId::node_feature(type, 0), observer,
                  rows);
  }
  const fs::path& own = write.spill().directory;
  const SpillPolicy spill{default_budget(1024 * mebibyte),
                          own.empty() ? fs::temp_directory_path() : own};
  for (std::size_t type = 0; type < schema.edge_types.size(); ++type) {
    RestoredRows rows(write, RestoredRows::Kind::edges, type);
    for_each_edge(graph, type, spill, observer, std::bind_front(&RestoredRows::add_edge, &rows));
    copy_features(graph, schema.edge_types[type].features, TableId::edge_feature(type, 0), observer,
                  rows);
  }
}

}  // namespace

SavedGraph open_saved_graph(const fs::path& directory) {
  if (exists(directory / export_index_name)) {
    const ExportIndex index = ExportIndex::read(directory / export_index_name);
    return {index.version, index.schema, std::bind_front(read_export, directory, index)};
  }
  if (!exists(directory / manifest_name)) {
    fail(Errc::not_found, "{} is not a backup or an export: it has no {} and no {}.{}",
         printable(directory.string()), manifest_name, export_index_name,
         exists(directory / "load.sh") ? " Run its load.sh." : " Name the directory of one.");
  }
  const SnapshotPtr graph = read_graph(directory);
  return {graph->version(), graph->schema(), [graph](WriteBuilder& write) {
            check_snapshot(*graph, write.observer());
            copy_rows(*graph, write);
          }};
}

}  // namespace shoal
