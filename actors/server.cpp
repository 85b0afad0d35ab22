#include "actors/server.hpp"

#include "actors/engine.hpp"

namespace shoal {

Server::Server(const ServerOptions& options) {
  try {
    engine_ = make_fork_safe<Engine>(options);
  } catch (...) {
    throw current_error();
  }
}

Server::~Server() { close(); }

void Server::close() { engine_->close(); }

}  // namespace shoal
