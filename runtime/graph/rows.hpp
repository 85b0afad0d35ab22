#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "runtime/graph/layer.hpp"

// Tables of rows: nodes, string ids and features.

namespace shoal {

/// Values to set, in order of arrival. The bytes belong to the write that brought them.
struct FeatureRecords {
  std::vector<Key> keys;
  std::vector<std::string_view> values;
};

/// The last value for a key wins.
[[nodiscard]] Layer build_rows(const FeatureRecords& records, const ValueType& type,
                               KeyIndexer& indexer);

/// One layer that does what `layers` do in turn. `type` is null for a table of nodes.
[[nodiscard]] Layer merge_rows(std::span<const LayerPtr> layers, const ValueType* type,
                               KeyIndexer& indexer);

/// The keys that have a row once `layers` are applied in turn, in order. In a table of lists,
/// some of their lists may be empty.
[[nodiscard]] std::vector<Key> live_keys(std::span<const LayerPtr> layers,
                                         const Partitioner& partitioner);

/// Looks up single keys in one partition's table, which must outlive it.
class RowReader {
 public:
  RowReader(const LayerStack& table, const Partitioner& partitioner);

  [[nodiscard]] bool has(Key key) const { return find(key).layer != nullptr; }
  [[nodiscard]] std::optional<std::string_view> value(Key key, const ValueType& type) const;

  /// The nearest key beyond `key` that has a row. There must be one.
  [[nodiscard]] Key next_key(Key key, bool upward) const;

 private:
  struct Views {
    const Layer* layer;
    KeyIndexView index;
    KeyIndexView dead;
  };
  struct Found {
    const Layer* layer = nullptr;
    std::uint32_t row = no_row;
  };

  [[nodiscard]] Found find(Key key) const;

  Partitioner partitioner_;
  std::vector<Views> layers_;  // Newest first.
};

}  // namespace shoal
