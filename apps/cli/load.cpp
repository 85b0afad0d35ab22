#include <fmt/core.h>

#include "actors/client.hpp"
#include "apps/cli/commands.hpp"
#include "apps/progress/progress_bar.hpp"

namespace shoal::cli {

void load(const LoadArguments& arguments) {
  const Server server({.directory = arguments.graph, .threads = arguments.threads});
  ProgressBar bar;
  const Client client(server,
                      {.observer = {.on_progress = std::bind_front(&ProgressBar::update, &bar)}});
  LoadResult result;
  try {
    result = client.load(arguments.request);
  } catch (...) {
    bar.clear();
    throw;
  }
  bar.clear();
  for (const std::string& summary : result.summaries) fmt::print("{}\n", summary);
  fmt::print("{}", client.info_text());
}

}  // namespace shoal::cli
