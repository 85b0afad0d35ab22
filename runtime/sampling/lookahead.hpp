#pragma once

#include <deque>
#include <mutex>

#include "runtime/sampling/epoch_plan.hpp"
#include "runtime/sampling/sampler.hpp"

namespace shoal {

/// Tells the cache of rows from disk which nodes an epoch's coming batches will read, by sampling
/// those batches an extra time. Sampling is repeatable, so it finds exactly their nodes. It never
/// changes a batch, and takes at most a quarter of the time that goes on the disk. Thread-safe.
class Lookahead {
 public:
  explicit Lookahead(std::shared_ptr<const EpochPlan> plan) : plan_(std::move(plan)) {}

  /// Makes batch `number` of the plan, and then looks further ahead if that read from the disk.
  [[nodiscard]] Batch sample(Sampler& sampler, Source& source, const SampleQuery& query,
                             std::uint64_t number);

 private:
  struct Announced {
    std::uint64_t batch;
    std::uint64_t nodes;
  };

  /// The next batch to announce, if there is time and room.
  [[nodiscard]] std::optional<std::uint64_t> claim(std::uint64_t now, DiskCache& cache);
  void announce(Sampler& sampler, const Source& source, std::uint64_t batch, std::uint64_t now);

  std::shared_ptr<const EpochPlan> plan_;
  std::mutex mutex_;
  std::shared_ptr<const UpcomingRows> rows_;  // Set once.
  std::uint64_t next_ = 0;
  std::deque<Announced> ahead_;
  Seconds credit_{0};
};

}  // namespace shoal
