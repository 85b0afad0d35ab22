#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "runtime/core/error.hpp"

namespace shoal {

/// One trainer's start on an epoch that several share. messages/server.capnp has it as JoinEpoch.
struct EpochJoin {
  std::uint64_t epoch = 0;  ///< The same for all of its trainers, and for no other epoch.
  std::uint64_t rank = 0;
  std::uint64_t attempt = 0;  ///< Random, so that a repeated request is not another start.
};

/// Gives every trainer of an epoch the version that the first of them began on, for as long as
/// that one keeps it. It keeps no version itself. Thread-safe.
template <class Version>
class SharedEpochs {
 public:
  using Pointer = std::shared_ptr<const Version>;

  static constexpr std::size_t trainers_max = 65536;

  /// A rank that starts the same epoch again opens it anew, on `newest`.
  [[nodiscard]] Pointer join(const EpochJoin& trainer, Pointer newest) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(epochs_, [](const auto& each) { return each.second.version.expired(); });
    Epoch& epoch = epochs_[trainer.epoch];
    if (epoch.attempts.size() > trainers_max)
      fail(Errc::limit_exceeded, "At most {} trainers can share an epoch.", trainers_max);
    const auto [known, is_new] = epoch.attempts.try_emplace(trainer.rank, trainer.attempt);
    if (Pointer first = epoch.version.lock(); first && known->second == trainer.attempt)
      return first;
    epoch = {newest, {{trainer.rank, trainer.attempt}}};
    return newest;
  }

 private:
  struct Epoch {
    std::weak_ptr<const Version> version;
    std::map<std::uint64_t, std::uint64_t> attempts;  // By rank.
  };

  std::mutex mutex_;
  std::map<std::uint64_t, Epoch> epochs_;
};

}  // namespace shoal
