#include "runtime/exports/export.hpp"

#include <fmt/format.h>

#include "runtime/core/machine.hpp"
#include "runtime/exports/edges_by_id.hpp"
#include "runtime/exports/export_cell.hpp"
#include "runtime/exports/export_index.hpp"
#include "runtime/exports/snapshot_rows.hpp"
#include "runtime/formats/npy.hpp"
#include "runtime/formats/output.hpp"
#include "runtime/graph/merge.hpp"
#include "runtime/sampling/snapshot_view.hpp"
#include "runtime/storage/maintenance.hpp"

namespace shoal {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view load_script = R"sh(#!/bin/sh
# Loads these files into a new graph: sh load.sh GRAPH
set -eu
exec "${SHOAL:-shoal}" restore -- "$(dirname "$0")" "$1"
)sh";

std::string cell_of(const FeatureValues& values, Key key) {
  const auto bytes = values.find(key);
  return bytes ? export_cell(*bytes, values.type()) : "";
}

void write_header(const std::vector<std::string>& names, Output& table) {
  for (const std::string& name : names)
    table << export_cell(name, {DType::string}) << (&name == &names.back() ? "\n" : ",");
}

void end_row(const std::vector<FeatureValues>& features, Key key, Output& table) {
  for (const FeatureValues& values : features) table << "," << cell_of(values, key);
  table << "\n";
}

void write_file(const fs::path& path, std::string_view text) { (Output(path) << text).finish(); }

class Exporter {
 public:
  Exporter(const Snapshot& snapshot, fs::path directory, const Observer& observer)
      : snapshot_(snapshot),
        schema_(snapshot.schema()),
        directory_(std::move(directory)),
        observer_(observer),
        index_{snapshot.version(), schema_} {
    for (std::size_t type = 0; type < schema_.node_types.size(); ++type) {
      auto& own = string_ids_.emplace_back();
      for (std::size_t partition = 0; partition < partitions(); ++partition)
        own.emplace_back(snapshot, TableId::string_ids(type), partition, File::Access::random);
    }
  }

  void run() {
    for (std::size_t type = 0; type < schema_.node_types.size(); ++type) write_nodes(type);
    for (std::size_t type = 0; type < schema_.edge_types.size(); ++type) write_edges(type);
    write_file(directory_ / export_index_name, index_.to_json());
    write_file(directory_ / "load.sh", load_script);
  }

 private:
  [[nodiscard]] std::size_t partitions() const { return snapshot_.partitions().size(); }
  [[nodiscard]] std::size_t partition_of(Key key) const {
    return snapshot_.partitioner().place(key).partition;
  }

  [[nodiscard]] std::string id_cell(std::size_t type, Key key) const {
    const IdKind kind = schema_.node_types[type].id_kind;
    return kind == IdKind::string ? cell_of(string_ids_[type][partition_of(key)], key)
                                  : format_key(key, kind);
  }

  [[nodiscard]] std::uint64_t count_values(const TableId& id) const {
    std::uint64_t count = 0;
    for (std::size_t partition = 0; partition < partitions(); ++partition)
      count += keys_in(snapshot_, id, partition).size();
    return count;
  }

  void write_matrix(const TableId& id, std::uint64_t rows) const {
    const Feature& feature = feature_of(id, schema_);
    const std::string file = index_.matrix_file(id.type, id.feature);
    Output matrix(directory_ / file);
    matrix << npy_header(exported_type(feature), rows);
    const std::uint64_t band_rows = divide_up(8 * mebibyte, feature.type.row_bytes());
    Workspace work;
    Control control;
    const SnapshotView view(SnapshotPtr(SnapshotPtr(), &snapshot_));
    const auto source = view.open(work, control);
    std::string room;
    for (Key first = 0; first < rows; first += band_rows) {
      observer_.poll();
      observer_.progress("Writing " + file, first, rows);
      std::vector<Key> keys(std::min(band_rows, rows - first));
      std::iota(keys.begin(), keys.end(), first);
      const Array band =
          source->rows({ValueTable::Kind::node_feature, id.type, id.feature, true}, keys, {});
      const ArrayView stored = band.view();
      for (std::size_t i = 0; i < keys.size(); ++i)
        matrix << exported_row(feature, stored[i], room);
    }
    matrix.finish();
  }

  void write_nodes(std::size_t type) {
    const NodeType& nodes = schema_.node_types[type];
    const NodeTotals& totals = snapshot_.totals().nodes[type];
    auto& in_matrix = index_.nodes.emplace_back(ExportIndex::Nodes{totals.count}).in_matrix;
    const bool numbered =
        nodes.id_kind != IdKind::string && totals.count > 0 && totals.max_key == totals.count - 1;
    for (std::size_t i = 0; i < nodes.features.items.size(); ++i) {
      const ValueType& values = nodes.features.items[i].type;
      const TableId id = TableId::node_feature(type, i);
      in_matrix.push_back(numbered && !values.shape.empty() && values.row_bytes() > 0 &&
                          count_values(id) == totals.count);
      if (in_matrix.back()) write_matrix(id, totals.count);
    }

    Output table(directory_ / index_.nodes_file(type));
    write_header(index_.nodes_header(type), table);
    for (std::size_t partition = 0; partition < partitions(); ++partition) {
      observer_.progress("Writing " + index_.nodes_file(type), partition, partitions());
      std::vector<FeatureValues> columns;
      for (std::size_t i = 0; i < in_matrix.size(); ++i) {
        if (!in_matrix[i])
          columns.emplace_back(snapshot_, TableId::node_feature(type, i), partition,
                               File::Access::bulk);
      }
      for (std::size_t done = 0;
           const Key key : keys_in(snapshot_, TableId::nodes(type), partition)) {
        if (done++ % block_keys == 0) observer_.poll();
        end_row(columns, key, table << id_cell(type, key));
      }
    }
    table.finish();
  }

  void write_edges(std::size_t type) {
    const EdgeType& edges = schema_.edge_types[type];
    const std::uint64_t count = snapshot_.totals().edges[type].count;
    const bool has_ids = count != edges.next_edge_id;
    index_.edges.push_back({count, has_ids});
    std::vector<std::vector<FeatureValues>> columns(partitions());
    for (std::size_t partition = 0; partition < partitions(); ++partition) {
      for (std::size_t i = 0; i < edges.features.items.size(); ++i) {
        columns[partition].emplace_back(snapshot_, TableId::edge_feature(type, i), partition,
                                        File::Access::bulk);
      }
    }
    const SpillPolicy spill{default_budget(1024 * mebibyte), directory_};
    Output table(directory_ / index_.edges_file(type));
    write_header(index_.edges_header(type), table);
    for_each_edge(snapshot_, type, spill, observer_, [&](const EdgeRow& edge) {
      table << id_cell(edges.source, edge.source) << ","
            << id_cell(edges.destination, edge.destination);
      if (edges.weighted) table << fmt::format(",{}", edge.weight);
      if (edges.timed) table << fmt::format(",{}", edge.time);
      if (has_ids) table << fmt::format(",{}", edge.id);
      end_row(columns[partition_of(edge.id)], edge.id, table);
    });
    table.finish();
  }

  const Snapshot& snapshot_;
  const Schema& schema_;
  fs::path directory_;
  const Observer& observer_;
  ExportIndex index_;
  std::vector<std::vector<FeatureValues>> string_ids_;  // By node type, then partition.
};

}  // namespace

void write_export(const Snapshot& snapshot, const fs::path& directory, const Observer& observer) {
  check_snapshot(snapshot, observer);
  Exporter(snapshot, directory, observer).run();
}

}  // namespace shoal
