#include "apps/cli/connection.hpp"

namespace shoal::cli {

void info(const InfoArguments& arguments) {
  const Connection graph(arguments, Access::read);
  try {
    fmt::print("{}", arguments.json
                         ? graph.client.info_json(arguments.degrees.value_or(false)) + "\n"
                         : graph.client.info_text(arguments.degrees.value_or(true)));
  } catch (const Error&) {
    // The servers' states matter most when the counts cannot be had.
    fmt::print(arguments.json ? stderr : stdout, "{}", to_text(graph.client.servers()));
    std::fflush(stdout);
    throw;
  }
}

}  // namespace shoal::cli
