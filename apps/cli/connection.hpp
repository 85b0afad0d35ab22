#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <string>

#include "actors/client.hpp"
#include "apps/cli/commands.hpp"
#include "apps/progress/progress_bar.hpp"
#include "runtime/cluster/address.hpp"

namespace shoal::cli {

/// A scan reads with every core.
enum class Access : std::uint8_t { read, scan, change, create };

/// The graph of one command, with a client whose long calls show a progress bar.
struct Connection {
  Connection(const GraphArguments& arguments, Access access)
      : client(Client::open(checked(arguments, access),
                            {std::chrono::duration<double>(arguments.timeout),
                             {.on_progress = std::bind_front(&ProgressBar::update, &bar)}})) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { bar.clear(); }

  ProgressBar bar;
  Client client;

 private:
  static OpenOptions checked(const GraphArguments& arguments, Access access) {
    const std::string& graph = arguments.graph;
    if (access == Access::change && !names_cluster(graph) && !std::filesystem::exists(graph)) {
      fail(Errc::not_found, "{} does not exist. `shoal load` creates a graph.", printable(graph));
    }
    return {graph,         access <= Access::scan, access == Access::read ? 1 : arguments.threads,
            arguments.tls, arguments.forward,      arguments.config};
  }
};

}  // namespace shoal::cli
