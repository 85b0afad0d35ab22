#pragma once

#include <span>

#include "runtime/caching/row_changes.hpp"
#include "runtime/caching/upcoming_rows.hpp"
#include "runtime/core/buffer.hpp"

namespace shoal {

/// Keeps the rows of one table that are read most often, each for the versions in which it is known
/// to be the same. Any number of threads and processes may use the same memory, and none waits for
/// another. One that dies while it stores a row costs the others that row's slot.
///
/// A key has a set of 16 slots. It takes the place of the least used of those once it has been
/// missed more often than that was hit, as in TinyLFU (Einziger, Friedman and Manes, 2017). Where
/// it is known which rows are coming, one that is takes the place of the least used that is not.
class RowCache {
 public:
  /// Another thread may replace the row at any time. Copy it, and then ask is_intact().
  struct Hit {
    const char* row = nullptr;  ///< Null for a miss.
    std::uint32_t sequence = 0;
  };

  /// Both round down to whole sets.
  [[nodiscard]] static std::uint64_t bytes_for(std::uint64_t rows, std::size_t row_bytes);
  [[nodiscard]] static std::uint64_t rows_in(std::uint64_t bytes, std::size_t row_bytes);

  /// `memory` is zeros, or another RowCache's with the same `row_bytes`. It has room for some rows.
  RowCache(Buffer memory, std::size_t row_bytes);

  void find(std::span<const Key> keys, std::span<const RowVersion> versions, Hit* hits) const;
  [[nodiscard]] static bool is_intact(const Hit& hit);

  /// Counts a miss for each key, and keeps its row if that is worth more than another. A null row
  /// is left out.
  void offer(std::span<const Key> keys, const char* const* rows,
             std::span<const RowVersion> versions) const;
  void offer(Key key, const char* row, const RowVersion& wanted,
             const Upcoming& upcoming = {}) const;

 private:
  struct Set;
  struct Slot;
  struct Place;

  [[nodiscard]] static std::size_t slot_bytes_for(std::size_t row_bytes);
  [[nodiscard]] Place place_of(Key key) const;
  [[nodiscard]] Slot& slot_at(const Place& place, std::size_t way) const;
  /// For a key that has been `missed` so often, or the number of ways if it is not worth one.
  [[nodiscard]] std::size_t way_to_take(const Place& place, std::uint8_t missed, Key key,
                                        const Upcoming& upcoming) const;

  Buffer memory_;
  std::size_t row_bytes_;
  std::size_t slot_bytes_;
  std::size_t sets_;
};

}  // namespace shoal
