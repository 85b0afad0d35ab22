#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "runtime/core/observer.hpp"
#include "runtime/sampling/query.hpp"

namespace shoal {

/// Draws the ith of some keys with a chance in proportion to the ith weight.
class KeyWeights {
 public:
  KeyWeights() = default;
  /// Throws unless all are finite, none is negative and one is positive. With no `keys`, the ith
  /// key is i.
  explicit KeyWeights(std::span<const double> weights, std::vector<Key> keys = {});

  [[nodiscard]] std::uint64_t fingerprint() const;

  /// None if there are no weights.
  [[nodiscard]] std::vector<Key> draw(std::size_t count, Draws draws) const;

 private:
  std::vector<double> sums_;
  std::vector<Key> keys_;
};

/// Fills the pools that the query's negatives come from, for each end that has weights.
void draw_pools(const KeyWeights& sources, const KeyWeights& destinations, SampleQuery& query);

struct EpochStart {
  std::uint64_t epoch = 0;
  std::uint64_t seed = 0;
  std::size_t step = 0;  ///< The batches to skip.
  /// The caller lists each batch's seeds as the epoch goes, and the options' batching is ignored.
  bool listed = false;
};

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
  std::vector<std::int64_t> times = {};  ///< See SampleQuery, for all three.
  std::vector<Key> destinations = {};
  std::vector<std::int64_t> since = {};
  KeyWeights source_weights = {};  ///< Of negatives, which are otherwise uniform.
  KeyWeights destination_weights = {};
  std::size_t rank = 0;  ///< Which of `world_size` trainers this loader is for.
  std::size_t world_size = 1;

  /// Throws for a batch size, a rank or an amount of negatives that cannot be.
  void check() const;

  /// Batches in an epoch, for each trainer.
  [[nodiscard]] std::size_t batches() const;

  /// The same for all trainers that share an epoch.
  [[nodiscard]] std::uint64_t epoch_id(const EpochStart& start) const;

  // Saved loader states hold these two, so neither may change for options that exist.

  /// A hash of what decides the seeds of every trainer's batches, apart from `seed`.
  [[nodiscard]] std::uint64_t fingerprint() const;
  /// A hash of what decides the nodes and edges around those seeds.
  [[nodiscard]] std::uint64_t sampling_fingerprint() const;
};

/// Which seeds go into which batch of one epoch. Unless they are listed, that depends on the seed
/// and the epoch alone. Thread-safe.
///
/// Trainers take the batches of a lone trainer in turn, so that their number changes no batch. If
/// that leaves some a step short, they pad it with seeds from the start of the epoch.
class EpochPlan {
 public:
  EpochPlan(std::shared_ptr<const LoaderOptions> options, const EpochStart& start,
            const Observer& observer);

  /// Those that are left. The calls below count from the first of them.
  [[nodiscard]] std::size_t batches() const;

  /// Lists one more batch. Throws for a place that is not in LoaderOptions::seeds.
  void append(std::vector<std::uint64_t> inputs);
  /// Frees a listed batch that nobody will ask about again.
  void forget(std::size_t batch);

  /// The places in LoaderOptions::seeds of one batch's seeds.
  [[nodiscard]] std::vector<std::uint64_t> inputs(std::size_t batch) const;
  [[nodiscard]] bool is_padding(std::size_t batch) const;
  [[nodiscard]] SampleQuery query(std::size_t batch) const;

 private:
  /// Its number among the batches of all trainers.
  [[nodiscard]] std::size_t number_of(std::size_t batch) const;

  std::shared_ptr<const LoaderOptions> options_;
  EpochStart start_;
  std::vector<std::uint64_t> order_;  // Empty unless shuffled.
  mutable std::mutex mutex_;
  std::map<std::size_t, std::vector<std::uint64_t>> listed_;
  std::size_t appended_ = 0;
};

}  // namespace shoal
