#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/core/observer.hpp"
#include "runtime/sampling/query.hpp"

namespace shoal {

struct LoaderOptions {
  SampleOptions sample = {};
  std::vector<Key> seeds = {};
  std::size_t batch_size = 1024;
  bool shuffle = false;
  bool drop_last = false;
  std::uint64_t seed = 0;
  /// The most batches that are being made or are waiting. 0 picks one more than the threads.
  std::size_t prefetch = 0;
  bool collect_stats = true;

  /// Batches in an epoch. Throws if `batch_size` is 0.
  [[nodiscard]] std::size_t batches() const;
};

/// Which seeds go into which batch of one epoch. It depends on the seed and the epoch alone.
class EpochPlan {
 public:
  EpochPlan(std::shared_ptr<const LoaderOptions> options, std::uint64_t epoch,
            const Observer& observer);

  [[nodiscard]] std::size_t batches() const { return options_->batches(); }

  /// The places in LoaderOptions::seeds of one batch's seeds.
  [[nodiscard]] std::vector<std::uint64_t> inputs(std::size_t batch) const;

  [[nodiscard]] SampleQuery query(std::size_t batch) const;

 private:
  std::shared_ptr<const LoaderOptions> options_;
  std::uint64_t epoch_;
  std::vector<std::uint64_t> order_;  // Empty unless shuffled.
};

}  // namespace shoal
