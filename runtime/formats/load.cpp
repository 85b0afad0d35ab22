#include "runtime/formats/load.hpp"

#include "runtime/core/error.hpp"
#include "runtime/formats/edge_list.hpp"
#include "runtime/formats/feature_matrix.hpp"
#include "runtime/formats/node_table.hpp"
#include "runtime/formats/paddle_nodes.hpp"
#include "runtime/formats/records.hpp"

namespace shoal {
namespace {

std::string node_type_for(const std::string& type, const Schema& schema) {
  if (!EdgeTypeName::is_spelled(type)) return schema.node_type_to_write(type);
  const auto edges = EdgeTypeName::parse(type);
  if (edges.source != edges.destination) {
    fail(Errc::invalid_argument,
         "--type {} names two node types, so it is unclear which the nodes or features belong to. "
         "Load them separately, with --type {} or --type {}.",
         printable(type), printable(edges.source), printable(edges.destination));
  }
  return edges.source;
}

}  // namespace

std::vector<std::string> load_files(const LoadRequest& request, WriteBuilder& write) {
  const LoadOptions& options = request.options;
  write.mark_as_load();
  std::vector<std::string> summaries;
  const auto read = [&](const std::filesystem::path& path, const auto& reader) {
    Input input(path, write.observer());
    const std::string summary = reader(input);
    summaries.push_back(input.name() + ": " + summary);
  };
  // Names are resolved as the graph was, because one file may add types that make them ambiguous.
  const Schema before = write.schema();
  const auto nodes = [&] { return node_type_for(options.type, before); };
  const EdgeTypeName edges =
      request.edges.empty() ? EdgeTypeName{} : edge_type_for(options, before);

  for (const auto& path : request.nodes) {
    read(path, [&](Input& input) {
      expect_text(input);
      if (is_paddle_node_file(input, options)) return read_paddle_nodes(input, options, write);
      return read_node_table(input, nodes(), options, write);
    });
  }
  for (const auto& path : request.edges) {
    read(path, [&](Input& input) { return read_edge_list(input, edges, options, write); });
  }
  for (const FeatureFile& file : request.features) {
    summaries.push_back(read_feature_matrix(file, nodes(), options, write));
  }
  return summaries;
}

}  // namespace shoal
