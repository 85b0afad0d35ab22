#include "actors/client/engine.hpp"

namespace shoal {

void Engine::require_same_process() const {
  if (forked()) {
    fail(Errc::forked,
         "This was opened before a fork, and its threads stayed in the parent. Open a directory "
         "again here with readonly=True; on a cluster, make the loader or snapshot here. Loaders "
         "need no worker processes.");
  }
}

void Engine::require_open() const {
  require_same_process();
  if (closed_) fail(Errc::closed, "The graph is closed.");
}

void Engine::close() {
  if (forked() || closed_.exchange(true)) return;
  actors_.end();
  on_close();
}

}  // namespace shoal
