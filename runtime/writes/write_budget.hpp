#pragma once

#include <future>
#include <optional>
#include <string>

#include "runtime/graph/staging_area.hpp"
#include "runtime/writes/shares.hpp"

namespace shoal {

/// Keeps one write's runs within its memory, by spilling them, and sees early that they will not
/// fit on the disk either.
class WriteBudget {
 public:
  /// See RunSpiller for `are_read_once`.
  explicit WriteBudget(SpillPolicy policy, bool are_read_once = true)
      : policy_(std::move(policy)), are_read_once_(are_read_once) {}

  /// Counts new runs, and says whether it is time to spill.
  [[nodiscard]] bool add(std::uint64_t bytes);

  /// If it `may_go_on`, another thread may still be writing them when it returns. The last call
  /// before the runs are read must not allow that.
  void spill(std::span<Write* const> pieces, const Observer& observer, bool may_go_on = false);
  [[nodiscard]] bool has_spilled() const { return spiller_.has_value(); }

  /// What the runs in memory leave of the budget.
  [[nodiscard]] std::uint64_t free_bytes() const {
    return policy_.memory_bytes - std::min(policy_.memory_bytes, held_bytes_);
  }

  /// Takes the progress through an input. Throws Errc::io_error if the rest of that, at the rate
  /// so far, clearly needs more of the disk than is free.
  void check_disk(std::string_view stage, std::uint64_t done, std::uint64_t total);

 private:
  SpillPolicy policy_;
  bool are_read_once_;
  std::optional<RunSpiller> spiller_;
  std::future<void> writing_;  // After the spiller, because it waits for its thread.
  std::uint64_t held_bytes_ = 0;
  std::uint64_t added_bytes_ = 0;

  std::string stage_;
  std::uint64_t added_before_stage_ = 0;
  std::uint64_t added_at_check_ = 0;
};

}  // namespace shoal
