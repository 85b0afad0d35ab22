#pragma once

#include <optional>

#include "runtime/graph/narrow_values.hpp"
#include "runtime/graph/rows.hpp"
#include "runtime/graph/snapshot.hpp"

// Reads all of one version, row by row, for an export or a restore.

namespace shoal {

/// One feature's values in one partition, key by key, in its exported_type().
class FeatureValues {
 public:
  /// With bulk `access`, it is about to read most of them.
  FeatureValues(const Snapshot& snapshot, const TableId& id, std::size_t partition,
                File::Access access);

  [[nodiscard]] const ValueType& type() const { return type_; }

  /// Valid until the next call.
  [[nodiscard]] std::optional<std::string_view> find(Key key) const {
    const auto stored = reader_.value(key, stored_type_);
    return stored ? std::optional(exported_row(*feature_, *stored, room_)) : std::nullopt;
  }

 private:
  const Feature* feature_;
  ValueType stored_type_ = feature_->stored_type();
  ValueType type_ = exported_type(*feature_);
  LayerStack table_;
  RowReader reader_;
  mutable std::string room_;
};

/// The keys that a partition's table of rows has, in order.
[[nodiscard]] std::vector<Key> keys_in(const Snapshot& snapshot, const TableId& id,
                                       std::size_t partition);

}  // namespace shoal
