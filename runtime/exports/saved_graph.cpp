#include "runtime/exports/saved_graph.hpp"

#include "runtime/exports/export_index.hpp"
#include "runtime/exports/export_reader.hpp"
#include "runtime/exports/restored_rows.hpp"
#include "runtime/storage/directory.hpp"
#include "runtime/storage/maintenance.hpp"
#include "runtime/storage/read_graph.hpp"

namespace shoal {
namespace {

namespace fs = std::filesystem;

void for_each_value(const Layer& table, const ValueType& type, const Partitioner& partitioner,
                    const auto& visit) {
  const auto keys = table.index.sorted_keys(partitioner);
  const auto rows = KeyIndexer(partitioner).rows_of(table.index, keys);
  const ArrayView values = table.rows(type);
  for (std::size_t i = 0; i < keys.size(); ++i) visit(keys[i], values[rows[i]]);
}

/// A feature at a time, so that each chunk is full.
void copy_features(const Snapshot& graph, const FeatureList& features, TableId id,
                   RestoredRows& rows) {
  for (std::size_t i = 0; i < features.items.size(); ++i) {
    const Feature& feature = features.items[i];
    std::string room;
    for (const auto& partition : graph.partitions()) {
      for_each_value(partition->base({id.kind, id.type, i}), feature.stored_type(),
                     graph.partitioner(), [&](Key key, std::string_view stored) {
                       rows.add_value(i, key, exported_row(feature, stored, room));
                     });
    }
  }
  rows.flush();
}

void copy_rows(const Snapshot& graph, WriteBuilder& write) {
  const Schema& schema = graph.schema();
  for (std::size_t type = 0; type < schema.node_types.size(); ++type) {
    RestoredRows rows(write, RestoredRows::Kind::nodes, type);
    for (const auto& partition : graph.partitions()) {
      for (const Key key :
           partition->base(TableId::nodes(type)).index.sorted_keys(graph.partitioner()))
        rows.add_node(key);
      for_each_value(partition->base(TableId::string_ids(type)), {DType::string},
                     graph.partitioner(),
                     [&](Key /*key*/, std::string_view id) { write.intern(type, id); });
    }
    copy_features(graph, schema.node_types[type].features, TableId::node_feature(type, 0), rows);
  }
  for (std::size_t type = 0; type < schema.edge_types.size(); ++type) {
    RestoredRows rows(write, RestoredRows::Kind::edges, type);
    for_each_edge(graph, type, write.observer(), std::bind_front(&RestoredRows::add_edge, &rows));
    copy_features(graph, schema.edge_types[type].features, TableId::edge_feature(type, 0), rows);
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
            copy_rows(*without_overlays(*graph, write.observer()), write);
          }};
}

}  // namespace shoal
