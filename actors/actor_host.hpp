#pragma once

#include <memory>

#include "actors/iterator_metrics.hpp"
#include "actors/reader.hpp"

namespace shoal {

/// The actor system of a server or of a client, with its readers. It must outlive every reference
/// to its actors, so no actor may hold it.
class ActorHost {
 public:
  /// `threads` of 0 is all the cores that the process may use. A reader that waits for servers
  /// leaves its core idle, so those are `spare_readers` more. `feature_cache` is a DiskCache's
  /// size.
  explicit ActorHost(std::size_t threads, std::size_t spare_readers = 0,
                     std::optional<std::uint64_t> feature_cache = {});

  [[nodiscard]] std::size_t threads() const { return threads_; }
  [[nodiscard]] caf::actor_system& system() { return system_; }
  [[nodiscard]] const ReaderPool& readers() const { return readers_; }
  [[nodiscard]] const std::shared_ptr<CoreBudget>& cores() const { return cores_; }
  [[nodiscard]] const BufferPool& buffers() const { return buffers_; }
  [[nodiscard]] const std::shared_ptr<DiskCache>& disk_cache() const { return disk_cache_; }
  /// The meters in namespace `duty`.
  [[nodiscard]] const CallMeter& duties() const { return duties_; }

  /// The parent of every call's Control.
  [[nodiscard]] const std::shared_ptr<Control>& all_calls() const { return all_calls_; }

  /// Cancels all calls and ends the readers.
  void end();

 private:
  struct Config : caf::actor_system_config {
    explicit Config(std::size_t threads) { configure_scheduler(*this, threads); }
  };

  std::size_t threads_;
  std::shared_ptr<Control> all_calls_ = std::make_shared<Control>();
  std::shared_ptr<CoreBudget> cores_;
  BufferPool buffers_;
  std::shared_ptr<DiskCache> disk_cache_;
  Config config_;
  caf::actor_system system_;
  ReaderPool readers_;
  CallMeter duties_{system_, duty::names.size()};
};

}  // namespace shoal
