#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "runtime/relational/key_cells.hpp"
#include "runtime/relational/table_request.hpp"

namespace shoal {

/// The time of a row that has none. No sample by time reaches it.
inline constexpr std::int64_t no_time = std::numeric_limits<std::int64_t>::max();

/// The keys of a table's rows, in order of arrival. While they ascend it needs no hash table.
class RowKeys {
 public:
  /// False if it has the key already.
  [[nodiscard]] bool add(Key key) {
    if (places_.empty() && !keys_.empty() && key <= keys_.back()) {
      places_.reserve(keys_.size());
      for (const Key earlier : keys_) places_.emplace(earlier, places_.size());
    }
    if (!places_.empty() && !places_.emplace(key, keys_.size()).second) return false;
    keys_.push_back(key);
    return true;
  }

  [[nodiscard]] std::optional<std::size_t> find(Key key) const {
    if (!places_.empty()) {
      const auto found = places_.find(key);
      return found == places_.end() ? std::nullopt : std::optional(found->second);
    }
    if (keys_.empty()) return std::nullopt;
    std::size_t place = key - keys_.front();
    if (keys_.back() - keys_.front() != keys_.size() - 1)
      place = static_cast<std::size_t>(std::ranges::lower_bound(keys_, key) - keys_.begin());
    return place < keys_.size() && keys_[place] == key ? std::optional(place) : std::nullopt;
  }

  [[nodiscard]] std::span<const Key> all() const { return keys_; }

 private:
  std::vector<Key> keys_;
  absl::flat_hash_map<Key, std::size_t> places_;
};

/// What a load has read of one table, apart from its columns' values, which are in the write.
struct LoadedRows {
  std::size_t type = 0;
  bool is_new = false;  ///< The graph had no such table.
  RowKeys keys = {};
  std::vector<std::int64_t> times = {};  ///< One for each row, if it has its time column.
  bool has_counts_as_times = false;
  /// Among the columns whose names allow them to be its time.
  std::int64_t latest_date = std::numeric_limits<std::int64_t>::min();
  /// For each link of its TableSpec: none if the load lacks that column.
  std::vector<std::optional<ParentKeys>> parents = {};
  absl::flat_hash_set<Key> deleted = {};
  TableReport report = {};
};

}  // namespace shoal
