#include "actors/client/server.hpp"

#include "actors/client/engine.hpp"

namespace shoal {

Server::Server(const ServerOptions& options) : engine_(make_embedded_engine(options)) {}

Server::~Server() { close(); }

void Server::close() { engine_->close(); }

}  // namespace shoal
