#include <fmt/core.h>

#include "apps/cli/commands.hpp"
#include "apps/cli/connection.hpp"
#include "apps/cli/load_in_python.hpp"

namespace shoal::cli {
namespace {

/// A dry run takes no lock and creates nothing. A graph that is not there yet is an empty one.
Connection connect(const LoadArguments& arguments) {
  if (!arguments.request.options.dry_run) return {arguments, Access::create};
  const std::filesystem::path graph = arguments.graph;
  const bool is_new = !names_cluster(arguments.graph) &&
                      (!exists(graph) || (is_directory(graph) && is_empty(graph)));
  return {arguments, is_new ? Access::scratch : Access::scan};
}

}  // namespace

void load(const LoadArguments& arguments) {
  load_in_python_if_needed(arguments);
  Connection graph = connect(arguments);
  const LoadResult result = graph.done(graph.client.load(arguments.request));
  for (const std::string& summary : result.summaries) fmt::print("{}\n", summary);
  std::fflush(stdout);
  for (const std::string& warning : result.warnings) fmt::print(stderr, "Warning: {}\n", warning);
}

}  // namespace shoal::cli
