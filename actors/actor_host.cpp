#include "actors/actor_host.hpp"

#include "runtime/core/machine.hpp"
#include "runtime/core/threads.hpp"

namespace shoal {
namespace {

std::size_t checked(std::size_t threads) {
  constexpr std::size_t threads_max = 1024;
  if (threads > threads_max)
    fail(Errc::invalid_argument, "A server has 1 to {} threads.", threads_max);
  if (threads == 0) threads = available_cores();
  // CAF ends the process if it cannot start its workers, its clock, its logger and its printer.
  require_room_for_threads(threads + 5);
  return threads;
}

}  // namespace

ActorHost::ActorHost(std::size_t threads, std::size_t spare_readers,
                     std::optional<std::uint64_t> feature_cache)
    : threads_(checked(threads)),
      cores_(std::make_shared<CoreBudget>(threads_ + spare_readers)),
      disk_cache_(std::make_shared<DiskCache>(feature_cache)),
      config_(threads_ + 1),
      system_(config_),
      readers_(system_, threads_ + spare_readers, buffers_, cores_, disk_cache_) {}

void ActorHost::end() {
  all_calls_->cancel();
  readers_.dismiss_all();
  buffers_.clear();
  disk_cache_->rows().clear();
}

}  // namespace shoal
