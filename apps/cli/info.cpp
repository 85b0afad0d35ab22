#include <fmt/core.h>

#include "actors/client.hpp"
#include "apps/cli/commands.hpp"

namespace shoal::cli {

void info(const InfoArguments& arguments) {
  const Server server({.directory = arguments.graph, .read_only = true, .threads = 1});
  const Client client(server);
  fmt::print("{}", arguments.json ? client.info_json() + "\n" : client.info_text());
}

}  // namespace shoal::cli
