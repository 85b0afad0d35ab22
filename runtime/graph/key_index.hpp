#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "runtime/core/column.hpp"
#include "runtime/graph/key.hpp"

namespace shoal {

inline constexpr std::uint32_t no_row = std::numeric_limits<std::uint32_t>::max();

/// One entry of an open-addressed table. Packed: the table is read at random, so size is speed.
struct [[gnu::packed]] KeySlot {
  Key key;
  std::uint32_t row;
};

/// Finds the row of a key in one table of one partition. Rows are in order of key.
/// Dense keys need only arithmetic, and leave unused rows where keys are missing. Other keys
/// go through a hash table.
struct KeyIndex {
  std::uint32_t count = 0;
  std::uint32_t rows = 0;
  Key min_key = 0;
  Key max_key = 0;
  Column present;  ///< Dense with unused rows: one bit a row.
  Column keys;     ///< Hashed: the key of each row.
  Column slots;    ///< Hashed: KeySlots, probed linearly from scale(mix(key), size).

  Column filter = {};  ///< Hashed and small: a bit for each key's hash. In memory only.

  /// Picks the smaller form for a table with `row_bytes` a row. `sorted_keys` are distinct.
  [[nodiscard]] static KeyIndex build(std::span<const Key> sorted_keys, std::size_t row_bytes,
                                      const Partitioner& partitioner);

  [[nodiscard]] std::vector<Key> sorted_keys(const Partitioner& partitioner) const;

  /// The row of each of its sorted_keys().
  [[nodiscard]] std::vector<std::uint32_t> sorted_rows(std::span<const Key> sorted_keys,
                                                       const Partitioner& partitioner) const;

  /// Its nearest key above or below `key`, which belongs to its partition.
  [[nodiscard]] std::optional<Key> next_key(Key key, bool upward,
                                            const Partitioner& partitioner) const;
};

/// Reads a KeyIndex for the length of one call.
class KeyIndexView {
 public:
  KeyIndexView(const KeyIndex& index, const Partitioner& partitioner)
      : first_quotient_(partitioner.place(index.min_key).quotient),
        rows_(index.rows),
        slot_count_(index.slots.bytes() / sizeof(KeySlot)),
        present_(index.present.view<std::uint64_t>()),
        slots_(index.slots.view<KeySlot>()),
        filter_(index.filter.all<std::uint64_t>()) {}

  [[nodiscard]] bool hashed() const { return slot_count_ != 0; }

  /// The row of `key`, which belongs to this partition, or no_row.
  [[nodiscard]] std::uint32_t find(Key key, std::uint64_t quotient) const {
    return hashed() ? probe(key) : find_dense(quotient);
  }

  [[nodiscard]] std::uint32_t find_dense(std::uint64_t quotient) const {
    const std::uint64_t row = quotient - first_quotient_;
    if (row >= rows_) return no_row;
    if (!present_.empty() && (present_[row / 64] >> (row % 64) & 1) == 0) return no_row;
    return static_cast<std::uint32_t>(row);
  }

  /// The same, but it may give an unused row, which spares a look at the bitmap.
  [[nodiscard]] std::uint32_t find_any_row(Key key, std::uint64_t quotient) const {
    if (hashed()) return probe(key);
    const std::uint64_t row = quotient - first_quotient_;
    return row < rows_ ? static_cast<std::uint32_t>(row) : no_row;
  }

  /// False for most keys that are absent, and never for one that is present. For an overlay,
  /// which lacks most keys, this is much cheaper than find().
  [[nodiscard]] bool may_hold(Key key, std::uint64_t quotient) const {
    if (!hashed()) {
      const std::uint64_t row = quotient - first_quotient_;
      return row < rows_ && (present_.empty() || (present_[row / 64] >> (row % 64) & 1) != 0);
    }
    if (filter_.empty()) return true;
    const std::uint64_t bit = filter_bit(key, filter_.size());
    return (filter_[bit / 64] >> (bit % 64) & 1) != 0;
  }

  [[nodiscard]] static std::uint64_t filter_bit(Key key, std::size_t words) {
    return scale(key * golden_gamma, 64 * words);
  }

  void start_fetching(Key key) const { slots_.start_fetching(scale(mix(key), slot_count_)); }

  void prefetch(Key key) const {
    const std::uint64_t home = scale(mix(key), slot_count_);
    slots_.prefetch(home);
    slots_.prefetch(home + 3);  // A probe often runs into the next cache line.
  }

 private:
  [[nodiscard]] std::uint32_t probe(Key key) const {
    for (std::uint64_t i = scale(mix(key), slot_count_);; i = i + 1 == slot_count_ ? 0 : i + 1) {
      const KeySlot& slot = slots_[i];
      if (slot.key == key || slot.row == no_row) return slot.row;
    }
  }

  std::uint64_t first_quotient_;
  std::uint64_t rows_;
  std::uint64_t slot_count_;
  ColumnView<std::uint64_t> present_;
  ColumnView<KeySlot> slots_;
  std::span<const std::uint64_t> filter_;
};

/// Builds the indexes of one partition. Tables with the same scattered keys, such as the columns
/// of one node table, share one hash table.
class KeyIndexer {
 public:
  explicit KeyIndexer(Partitioner partitioner) : partitioner_(partitioner) {}

  [[nodiscard]] const Partitioner& partitioner() const { return partitioner_; }

  /// The keys may repeat and be in any order.
  [[nodiscard]] KeyIndex index_of(std::span<const Key> keys, std::size_t row_bytes);

  /// The row of each key, or no_row.
  [[nodiscard]] std::vector<std::uint32_t> rows_of(const KeyIndex& index,
                                                   std::span<const Key> keys) const;

 private:
  [[nodiscard]] std::vector<Key> sorted_distinct(std::span<const Key> keys) const;

  Partitioner partitioner_;
  KeyIndex last_hashed_;
};

}  // namespace shoal
