#include "apps/cli/connection.hpp"

namespace shoal::cli {

void info(const TypedArguments& arguments) {
  const Connection graph(arguments, Access::read);
  try {
    fmt::print("{}", arguments.json ? graph.client.info_json() + "\n" : graph.client.info_text());
  } catch (const Error&) {
    // The servers' states matter most when the counts cannot be had.
    fmt::print(arguments.json ? stderr : stdout, "{}", to_text(graph.client.servers()));
    std::fflush(stdout);
    throw;
  }
}

}  // namespace shoal::cli
