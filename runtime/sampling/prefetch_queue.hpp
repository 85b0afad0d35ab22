#pragma once

#include <cstdint>
#include <map>
#include <optional>

namespace shoal {

/// Decides which batches of an epoch to work on, and holds finished ones until they are taken.
/// At most `depth` batches are started and not yet taken, whatever order they finish in.
template <class Result>
class PrefetchQueue {
 public:
  PrefetchQueue() = default;
  PrefetchQueue(std::uint64_t batches, std::uint64_t depth) : batches_(batches), depth_(depth) {}

  /// For an epoch that has gained batches.
  void extend_to(std::uint64_t batches) { batches_ = batches; }

  /// The next batch to start, if there is room.
  [[nodiscard]] std::optional<std::uint64_t> start_next() {
    if (started_ == batches_ || started_ - taken_ >= depth_) return std::nullopt;
    return started_++;
  }

  void finish(std::uint64_t batch, Result result) {
    if (batch >= taken_) finished_.emplace(batch, std::move(result));
  }

  /// Null until the batch is finished.
  [[nodiscard]] const Result* find(std::uint64_t batch) const {
    const auto found = finished_.find(batch);
    return found == finished_.end() ? nullptr : &found->second;
  }

  /// Drops every batch before `batch`, which makes room for more.
  void take_before(std::uint64_t batch) {
    taken_ = std::max(taken_, std::min(batch, batches_));
    started_ = std::max(started_, taken_);
    finished_.erase(finished_.begin(), finished_.lower_bound(taken_));
  }

 private:
  std::uint64_t batches_ = 0;
  std::uint64_t depth_ = 0;
  std::uint64_t started_ = 0;
  std::uint64_t taken_ = 0;
  std::map<std::uint64_t, Result> finished_;
};

}  // namespace shoal
