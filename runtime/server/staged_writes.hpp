#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>

#include "runtime/core/control.hpp"
#include "runtime/writes/write_budget.hpp"

namespace shoal {

/// The pieces of the large writes that clients are streaming to one server. They are not durable.
/// Thread-safe.
class StagedWrites {
 public:
  using Time = std::chrono::steady_clock::time_point;

  static constexpr std::size_t writes_max = 16;
  /// For each write. The rest waits in the server's directory.
  static constexpr std::uint64_t memory_bytes = std::uint64_t{128} << 20;
  static constexpr std::chrono::seconds pin_time{60};
  /// For a client that has lost its connection to come back, unless its place is needed.
  static constexpr std::chrono::seconds reconnect_time{15};

  explicit StagedWrites(std::filesystem::path directory) : directory_(std::move(directory)) {}

  /// Checks and keeps a piece, whose `bytes` are a LoggedWrite. Pieces may come in any order.
  void add(std::uint64_t write, std::uint32_t number, std::string_view bytes,
           const Partitioner& partitioner, const Presence& caller, Time now);
  void renew(std::uint64_t write, const Presence& caller, Time now);
  void discard(std::uint64_t write);
  void expire(Time now);

  /// The whole write, for check_counts(). Throws Errc::unavailable unless it has all its `pieces`.
  [[nodiscard]] Write join(std::uint64_t write, std::uint32_t pieces) const;

 private:
  struct Staged {
    // Rank 0 may have it built more than once.
    explicit Staged(SpillPolicy policy) : budget(std::move(policy), false) {}

    Time until;  // These two are under the lock of the whole; the rest is under its own.
    Presence caller;
    std::mutex mutex;
    WriteBudget budget;
    std::map<std::uint32_t, Write> pieces;
  };

  std::filesystem::path directory_;
  mutable std::mutex mutex_;
  std::map<std::uint64_t, std::shared_ptr<Staged>> writes_;
};

}  // namespace shoal
