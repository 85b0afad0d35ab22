#pragma once

#include <memory>
#include <optional>

#include "runtime/metrics/loader_report.hpp"
#include "runtime/metrics/timeline.hpp"
#include "runtime/sampling/batch.hpp"
#include "runtime/sampling/epoch_plan.hpp"

namespace shoal {

struct Session;

struct LoadedBatch {
  Batch batch;
  std::vector<std::uint64_t> inputs;  ///< Where its seeds are in LoaderOptions::seeds.
  bool is_padding = false;            ///< See EpochPlan.
};

/// One pass over a loader's seeds, at one version. Batches are made ahead on the server's threads;
/// dropping the epoch cancels them. One thread uses it at a time.
class Epoch {
 public:
  /// The next batch in order, or nothing at the end. Once it has thrown, it throws the same again.
  [[nodiscard]] std::optional<LoadedBatch> next();

  /// For an epoch that was started as `listed`: adds a batch, by its places in
  /// LoaderOptions::seeds. Work on it begins with the next call to `next`.
  void append(std::vector<std::uint64_t> inputs);
  /// How many batches to append before that call, to keep the readers busy.
  [[nodiscard]] std::size_t room() const;

  [[nodiscard]] std::uint64_t version() const;

  /// Runs `work`, which turns a batch into what its consumer wants, as the hand-over stage.
  void hand_over(const std::function<void()>& work) const;

 private:
  friend class Loader;
  struct State;
  explicit Epoch(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

/// Streams batches, epoch after epoch. Thread-safe; copies share their stats.
class Loader {
 public:
  [[nodiscard]] std::size_t batches() const;

  /// Starts an epoch at the graph's newest version. The number fixes its shuffle and its draws.
  /// Trainers that share an epoch all get the version that the first of them began on, unless that
  /// one has since begun another epoch or dropped its loader.
  [[nodiscard]] Epoch epoch(std::uint64_t number) const;

  /// Takes an epoch up where it was left. Throws Errc::version_expired unless `version` is the
  /// newest, or a snapshot or an epoch of this client still holds it.
  [[nodiscard]] Epoch resume(const EpochStart& start, std::optional<std::uint64_t> version) const;

  [[nodiscard]] const std::shared_ptr<const LoaderOptions>& options() const;

  /// The same loader, whose stats go on from those of an earlier one of the same client.
  [[nodiscard]] Loader with_stats_of(const Loader& earlier) const;

  /// What the calls to Epoch::next have cost, over all epochs.
  [[nodiscard]] IteratorStats stats() const;

  /// The same, with each stage's share in it, and what limits the loader.
  [[nodiscard]] LoaderReport report() const;

  /// When the latest calls of each `stage` ran. Earlier ones are dropped, to bound the memory.
  [[nodiscard]] Timeline::Reading timeline() const;

 private:
  friend class Client;
  friend class Epoch;
  struct State;
  Loader(std::shared_ptr<const Session> session, std::shared_ptr<const LoaderOptions> options,
         Clock clock);
  explicit Loader(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace shoal
