#include "apps/cli/connection.hpp"

namespace shoal::cli {

void info(const InfoArguments& arguments) {
  const Connection graph(arguments, Access::read);
  const ScanDepth depth = arguments.full ? ScanDepth::full : ScanDepth::quick;
  ScanOptions scans{depth, depth};
  if (arguments.degrees) scans.degrees = *arguments.degrees ? ScanDepth::full : ScanDepth::none;
  try {
    const GraphInfo found = graph.client.describe(scans);
    fmt::print("{}", arguments.json ? to_json(found) + "\n" : to_text(found));
  } catch (const Error&) {
    // The servers' states matter most when the counts cannot be had.
    fmt::print(arguments.json ? stderr : stdout, "{}", to_text(graph.client.servers()));
    std::fflush(stdout);
    throw;
  }
}

}  // namespace shoal::cli
