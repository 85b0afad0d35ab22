#include "runtime/loading/load.hpp"

#include "runtime/exports/export_index.hpp"
#include "runtime/loading/edge_list.hpp"
#include "runtime/loading/edge_sink.hpp"
#include "runtime/loading/feature_matrix.hpp"
#include "runtime/loading/matrix_edges.hpp"
#include "runtime/loading/node_table.hpp"
#include "runtime/loading/ogb.hpp"
#include "runtime/loading/paddle_nodes.hpp"
#include "runtime/matrix_files/matrix_market.hpp"
#include "runtime/tables/array_rows.hpp"
#include "runtime/tables/feature_column.hpp"
#include "runtime/tables/text_rows.hpp"

namespace shoal {
namespace {

namespace fs = std::filesystem;

void read_table(Table&& table, TableKind kind, Destination& to) {
  (kind == TableKind::nodes ? read_node_table : read_edge_list)(table, to);
  to.warn(table.warning());
}

void read_files(std::span<const SourceFile> files, TableKind kind, const LoadOptions& options,
                Destination& to) {
  Parts parts(files, options, to.write.observer());
  for (const SourceFile& file : files) {
    const fs::path& path = file.path;
    if (!exists(path.parent_path() / export_index_name) || !exists(path.parent_path() / "load.sh"))
      continue;
    to.warn(
        fmt::format("{} is part of an export, in which some text has an apostrophe in front. A "
                    "load keeps that; `shoal restore` reads the whole export as it was.",
                    printable(path.string())));
  }
  while (Input* input = parts.front()) {
    if (kind == TableKind::nodes && is_paddle_node_file(*input, options)) {
      read_paddle_nodes(*input, options, to);
      parts.pop();
    } else if (is_matrix_market(*input)) {
      if (kind == TableKind::nodes) {
        fail(Errc::bad_format, "{} is a matrix. Load it with --feature NAME=FILE, or --edges.",
             input->name());
      }
      read_matrix_edges(*input, options, to);
      parts.pop();
    } else {
      read_table(TextRows(parts, kind, options), kind, to);
    }
  }
}

void read_each(const std::vector<LoadSource>& sources, TableKind kind, const LoadOptions& options,
               Destination& to) {
  std::vector<SourceFile> files;
  for (const LoadSource& source : sources) {
    if (const auto* file = std::get_if<SourceFile>(&source)) {
      files.push_back(*file);
      continue;
    }
    read_files(std::exchange(files, {}), kind, options, to);
    const auto& arrays = std::get<ArraySource>(source);
    LoadOptions own = options;
    if (!arrays.type.empty()) own.type = arrays.type;
    read_table(ArrayRows(arrays, own), kind, to);
  }
  read_files(files, kind, options, to);
  to.types = to.write.schema();
}

void refuse_second_stream(const LoadRequest& request) {
  const auto is_stream = [](const LoadSource& source) {
    const auto* file = std::get_if<SourceFile>(&source);
    return file != nullptr && file->path == "-";
  };
  if (std::ranges::count_if(request.nodes, is_stream) +
          std::ranges::count_if(request.edges, is_stream) +
          std::ranges::count_if(request.features, is_stream, &FeatureFile::matrix) +
          (request.row_ids && is_stream(*request.row_ids) ? 1 : 0) >
      1) {
    fail(Errc::invalid_argument, "Standard input, \"-\", can be read only once.");
  }
}

}  // namespace

LoadResult read_sources(const LoadRequest& request, WriteBuilder& write,
                        const ExistingGraph& existing) {
  refuse_second_stream(request);
  write.mark_as_load();
  const FeatureList declared = declared_features(request.options);
  for (const Feature& feature : declared.items) {
    if (feature.is_int8) write.store_as_int8(feature.name);
  }
  Destination to{write, existing, NodeDirectory(write, existing), write.schema()};
  const bool has_row_ids = request.row_ids || !request.options.first_id.empty();
  if (has_row_ids && request.features.empty())
    fail(Errc::invalid_argument,
         "--row-ids and --first-id are for the rows of a --feature matrix.");
  if (!has_row_ids && !request.features.empty()) to.numbers.emplace();
  std::vector<LoadSource> nodes = request.nodes;
  std::vector<LoadSource> edges;
  for (const LoadSource& source : request.edges) {
    const auto* file = std::get_if<SourceFile>(&source);
    auto set = file != nullptr ? OgbSet::open(file->path, request.options.reverse, write.observer())
                               : std::nullopt;
    if (!set) {
      edges.push_back(source);
      continue;
    }
    to.report.summaries.push_back(set->summary);
    nodes.insert(nodes.begin(), set->nodes.begin(), set->nodes.end());
    edges.insert(edges.end(), set->edges.begin(), set->edges.end());
  }
  read_each(nodes, TableKind::nodes, request.options, to);
  read_each(edges, TableKind::edges, request.options, to);
  refuse_one_way_edges(to);
  read_feature_matrices(request, to);
  return std::move(to.report);
}

}  // namespace shoal
