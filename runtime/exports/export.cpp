#include "runtime/exports/export.hpp"

#include <fmt/format.h>

#include "runtime/exports/export_cell.hpp"
#include "runtime/exports/export_index.hpp"
#include "runtime/exports/snapshot_rows.hpp"
#include "runtime/formats/npy.hpp"
#include "runtime/formats/output.hpp"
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

/// Takes a snapshot with no overlays.
class Exporter {
 public:
  Exporter(const Snapshot& snapshot, fs::path directory, const Observer& observer)
      : snapshot_(snapshot),
        schema_(snapshot.schema()),
        directory_(std::move(directory)),
        observer_(observer),
        index_{snapshot.version(), schema_} {
    for (std::size_t type = 0; type < schema_.node_types.size(); ++type) {
      string_ids_.emplace_back(snapshot, Feature{"id", {DType::string}}, TableId::string_ids(type));
    }
  }

  void run() {
    for (std::size_t type = 0; type < schema_.node_types.size(); ++type) write_nodes(type);
    for (std::size_t type = 0; type < schema_.edge_types.size(); ++type) write_edges(type);
    write_file(directory_ / export_index_name, index_.to_json());
    write_file(directory_ / "load.sh", load_script);
  }

 private:
  [[nodiscard]] std::string id_cell(std::size_t type, Key key) const {
    const IdKind kind = schema_.node_types[type].id_kind;
    return kind == IdKind::string ? cell_of(string_ids_[type], key) : format_key(key, kind);
  }

  void write_matrix(const std::string& file, const FeatureValues& values) const {
    Output matrix(directory_ / file);
    matrix << npy_header(values.type(), values.count());
    for (Key key = 0; key < values.count(); ++key) {
      if (key % block_keys == 0) observer_.poll();
      matrix << values.find(key).value_or("");
    }
    matrix.finish();
  }

  void write_nodes(std::size_t type) {
    const NodeType& nodes = schema_.node_types[type];
    const NodeTotals& totals = snapshot_.totals().nodes[type];
    auto& in_matrix = index_.nodes.emplace_back(ExportIndex::Nodes{totals.count}).in_matrix;
    const bool numbered =
        nodes.id_kind != IdKind::string && totals.count > 0 && totals.max_key == totals.count - 1;
    std::vector<FeatureValues> columns;
    for (std::size_t i = 0; i < nodes.features.items.size(); ++i) {
      const Feature& feature = nodes.features.items[i];
      FeatureValues values(snapshot_, feature, TableId::node_feature(type, i));
      in_matrix.push_back(numbered && values.count() == totals.count &&
                          !feature.type.shape.empty() && feature.type.row_bytes() > 0);
      if (in_matrix.back()) {
        write_matrix(index_.matrix_file(type, i), values);
      } else {
        columns.push_back(std::move(values));
      }
    }

    Output table(directory_ / index_.nodes_file(type));
    write_header(index_.nodes_header(type), table);
    for (const auto& partition : snapshot_.partitions()) {
      observer_.poll();
      for (const Key key :
           partition->base(TableId::nodes(type)).index.sorted_keys(snapshot_.partitioner())) {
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
    std::vector<FeatureValues> columns;
    columns.reserve(edges.features.items.size());
    for (std::size_t i = 0; i < edges.features.items.size(); ++i) {
      columns.emplace_back(snapshot_, edges.features.items[i], TableId::edge_feature(type, i));
    }
    Output table(directory_ / index_.edges_file(type));
    write_header(index_.edges_header(type), table);
    for_each_edge(snapshot_, type, observer_, [&](const EdgeRow& edge) {
      table << id_cell(edges.source, edge.source) << ","
            << id_cell(edges.destination, edge.destination);
      if (edges.weighted) table << fmt::format(",{}", edge.weight);
      if (edges.timed) table << fmt::format(",{}", edge.time);
      if (has_ids) table << fmt::format(",{}", edge.id);
      end_row(columns, edge.id, table);
    });
    table.finish();
  }

  const Snapshot& snapshot_;
  const Schema& schema_;
  fs::path directory_;
  const Observer& observer_;
  ExportIndex index_;
  std::vector<FeatureValues> string_ids_;  // For each node type.
};

}  // namespace

void write_export(const Snapshot& snapshot, const fs::path& directory, const Observer& observer) {
  check_snapshot(snapshot, observer);
  Exporter(*without_overlays(snapshot, observer), directory, observer).run();
}

}  // namespace shoal
