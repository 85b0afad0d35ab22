#pragma once

#include "actors/client.hpp"
#include "apps/progress/progress_bar.hpp"

namespace shoal::cli {

/// An embedded server for one command, with a client whose long calls show a progress bar.
struct Connection {
  explicit Connection(const ServerOptions& options)
      : server(options),
        client(server, {.observer = {.on_progress = std::bind_front(&ProgressBar::update, &bar)}}) {
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { bar.clear(); }

  ProgressBar bar;
  Server server;
  Client client;
};

}  // namespace shoal::cli
