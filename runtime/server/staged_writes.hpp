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

  /// Checks and keeps a piece of a write that is open, whose `bytes` are a LoggedWrite. Pieces may
  /// come in any order.
  void add(std::uint64_t write, std::uint32_t number, std::string_view bytes,
           const Partitioner& partitioner);
  /// The partitions that a write was cut down to, and the number of the roster that said so.
  struct Share {
    std::uint64_t roster = 0;
    std::vector<std::uint32_t> partitions = {};
  };

  /// Gives a write its place, if it has none yet.
  void open(std::uint64_t write, Share share, const Presence& caller, Time now);
  void renew(std::uint64_t write, const Presence& caller, Time now);
  void discard(std::uint64_t write);
  void expire(Time now);

  [[nodiscard]] bool empty() const;
  [[nodiscard]] Share share(std::uint64_t write) const;

  /// The whole write, for check_counts(). Throws Errc::unavailable unless it has all its `pieces`.
  [[nodiscard]] Write join(std::uint64_t write, std::uint32_t pieces) const;

 private:
  struct Staged {
    // The leader may have it built more than once.
    explicit Staged(SpillPolicy policy) : budget(std::move(policy), false) {}

    Time until;  // These three are under the lock of the whole; the rest is under its own.
    Presence caller;
    Share share;
    std::mutex mutex;
    WriteBudget budget;
    std::map<std::uint32_t, Write> pieces;
  };

  std::filesystem::path directory_;
  mutable std::mutex mutex_;
  std::map<std::uint64_t, std::shared_ptr<Staged>> writes_;
};

}  // namespace shoal
