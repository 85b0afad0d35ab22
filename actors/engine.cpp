#include "actors/engine.hpp"

#include "actors/sequencer.hpp"
#include "runtime/core/machine.hpp"

namespace shoal {
namespace {

constexpr std::size_t threads_max = 1024;

ServerOptions checked(ServerOptions options) {
  if (options.threads == 0) options.threads = available_cores();
  if (options.threads > threads_max || options.partitions == 0 ||
      options.partitions > partitions_max) {
    fail(Errc::invalid_argument, "A server has 1 to {} threads and 1 to {} partitions.",
         threads_max, partitions_max);
  }
  if (options.directory && options.directory->empty()) {
    fail(Errc::invalid_argument, "The graph's directory has an empty name.");
  }
  if (options.directory && options.directory->string().starts_with("shoal:/")) {
    fail(Errc::unsupported, "This release runs embedded only. Name a directory, not a server.");
  }
  if (options.directory) options.directory = absolute(*options.directory);
  if (options.read_only && !options.directory) {
    fail(Errc::invalid_argument, "A graph in memory cannot be read-only: it would stay empty.");
  }
  return options;
}

std::shared_ptr<Store> open_store(const ServerOptions& options) {
  if (!options.directory) return make_memory_store(options.partitions);
  if (options.read_only) return open_directory_read_only(*options.directory);
  return open_directory(*options.directory, options.partitions);
}

}  // namespace

Engine::Engine(const ServerOptions& options)
    : options_(checked(options)),
      cores_(std::make_shared<CoreBudget>(options_.threads)),
      config_(options_.threads + 1),
      system_(config_),
      readers_(system_, options_.threads, buffers_, cores_),
      sequencer_(
          spawn_sequencer(system_, {open_store(options_), board_, cores_, options_.threads})) {
  ask<Answer<>>(sequencer_, Envelope<wire::OpenRequest>{empty_message<wire::OpenRequest>()}).get();
}

void Engine::require_same_process() const {
  if (forked()) {
    fail(Errc::forked,
         "This graph was opened before a fork, and its threads stayed in the parent. Open its "
         "directory again here with readonly=True. Loaders need no worker processes.");
  }
}

void Engine::require_open() const {
  require_same_process();
  if (closed_) fail(Errc::closed, "The graph is closed.");
}

SnapshotPtr Engine::snapshot() const {
  require_same_process();
  SnapshotPtr latest = board_->latest();
  require_open();
  return latest;
}

void Engine::close() {
  if (forked() || closed_.exchange(true)) return;
  all_calls_->cancel();
  readers_.dismiss_all();
  ask<Answer<>>(sequencer_, Envelope<wire::CloseRequest>{empty_message<wire::CloseRequest>()})
      .wait();
  buffers_.clear();
}

}  // namespace shoal
