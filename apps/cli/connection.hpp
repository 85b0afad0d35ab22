#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <string>

#include "actors/client/client.hpp"
#include "apps/cli/commands.hpp"
#include "apps/progress/progress_bar.hpp"
#include "runtime/cluster/address.hpp"

namespace shoal::cli {

/// A scan reads with every core. Scratch is a new graph in memory, whatever the arguments name.
enum class Access : std::uint8_t { read, scan, change, create, scratch };

/// The graph of one command, with a client whose long calls show a progress bar.
struct Connection {
  Connection(const GraphArguments& arguments, Access access)
      : client(Client::open(checked(arguments, access),
                            {std::chrono::duration<double>(arguments.timeout),
                             {.on_progress = std::bind_front(&ProgressBar::update, &bar)}})) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  /// Erases the bar, so that a call's result can be printed.
  auto done(auto result) {
    bar.clear();
    return result;
  }

  ProgressBar bar;
  Client client;

 private:
  static OpenOptions checked(const GraphArguments& arguments, Access access) {
    const std::string& graph = arguments.graph;
    refuse_mistaken_address(graph);
    if (access == Access::scratch) return {.threads = 1};
    if (access == Access::change && !names_cluster(graph) && !std::filesystem::exists(graph)) {
      fail(Errc::not_found, "{} does not exist. `shoal load` creates a graph.", printable(graph));
    }
    return {.target = graph,
            .read_only = access <= Access::scan,
            .threads = access == Access::read ? 1 : arguments.threads,
            .tls = arguments.tls,
            .forward = arguments.forward,
            .config = arguments.config};
  }
};

/// One version of the graph, for a command that reads.
struct Reading {
  explicit Reading(const GraphArguments& arguments)
      : graph(arguments, Access::read), client(graph.client.snapshot()), schema(client.schema()) {}

  Connection graph;
  Client client;
  Schema schema;
};

}  // namespace shoal::cli
