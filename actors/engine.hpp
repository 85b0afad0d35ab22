#pragma once

#include <unistd.h>

#include "actors/reader.hpp"
#include "actors/server.hpp"
#include "runtime/graph/snapshot_board.hpp"

namespace shoal {

/// A running server's actors. The Server and every handle made from it share one, so the actor
/// system outlives all references to its actors. No actor may hold it.
class Engine {
 public:
  explicit Engine(const ServerOptions& options);

  /// Throws Errc::closed, or in a forked child Errc::forked.
  void require_open() const;
  void require_same_process() const;
  [[nodiscard]] bool forked() const { return getpid() != process_; }

  /// The newest version that has been applied. Throws as require_open does.
  [[nodiscard]] SnapshotPtr snapshot() const;
  [[nodiscard]] std::uint64_t version() const { return board_->version(); }

  /// A Control for one call, which closing the server cancels.
  [[nodiscard]] std::shared_ptr<Control> new_control() const {
    return std::make_shared<Control>(all_calls_);
  }

  void close();

  [[nodiscard]] const ServerOptions& options() const { return options_; }
  [[nodiscard]] caf::actor_system& system() { return system_; }
  [[nodiscard]] const ReaderPool& readers() const { return readers_; }
  [[nodiscard]] const SequencerActor& sequencer() const { return sequencer_; }

 private:
  struct Config : caf::actor_system_config {
    explicit Config(std::size_t threads) { configure_scheduler(*this, threads); }
  };

  ServerOptions options_;
  pid_t process_ = getpid();
  std::atomic<bool> closed_ = false;
  std::shared_ptr<Control> all_calls_ = std::make_shared<Control>();
  std::shared_ptr<SnapshotBoard> board_ = std::make_shared<SnapshotBoard>();
  std::shared_ptr<CoreBudget> cores_;
  BufferPool buffers_;
  Config config_;
  caf::actor_system system_;
  ReaderPool readers_;
  SequencerActor sequencer_;
};

/// Like std::make_shared, but a forked child leaks the object. The child has none of the actors'
/// threads, so releasing an actor there would wait for ever.
template <class T, class... Args>
[[nodiscard]] std::shared_ptr<T> make_fork_safe(Args&&... args) {
  return {new T(std::forward<Args>(args)...), [process = getpid()](T* object) {
            if (getpid() == process) delete object;
          }};
}

}  // namespace shoal
