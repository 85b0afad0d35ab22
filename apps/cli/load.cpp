#include <fmt/core.h>

#include "apps/cli/commands.hpp"
#include "apps/cli/connection.hpp"

namespace shoal::cli {

void load(const LoadArguments& arguments) {
  Connection graph(arguments, Access::create);
  const LoadResult result = graph.client.load(arguments.request);
  graph.bar.clear();
  for (const std::string& summary : result.summaries) fmt::print("{}\n", summary);
  fmt::print("{}", graph.client.info_text());
}

}  // namespace shoal::cli
