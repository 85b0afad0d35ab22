#pragma once

#include <functional>
#include <optional>

#include "runtime/core/observer.hpp"
#include "runtime/graph/narrow_values.hpp"
#include "runtime/graph/snapshot.hpp"
#include "runtime/sampling/locator.hpp"

// Reads all of one version, row by row, for an export or a restore.

namespace shoal {

/// The same version, with every table flat, in memory if it was not. What follows needs that.
[[nodiscard]] SnapshotPtr without_overlays(const Snapshot& snapshot, const Observer& observer);

/// One feature's values, key by key, in its exported_type().
class FeatureValues {
 public:
  FeatureValues(const Snapshot& snapshot, Feature feature, const TableId& id)
      : feature_(std::move(feature)), locator_(snapshot, pieces_of(snapshot, id)) {
    for (const auto& partition : snapshot.partitions()) {
      rows_.push_back(partition->base(id).rows(feature_.stored_type()));
      count_ += partition->base(id).index.count;
    }
  }

  [[nodiscard]] const ValueType& type() const { return type_; }
  [[nodiscard]] std::uint64_t count() const { return count_; }

  /// Valid until the next call.
  [[nodiscard]] std::optional<std::string_view> find(Key key) const {
    const auto [partition, row] = locator_.locate(key);
    if (row == no_row) return std::nullopt;
    return exported_row(feature_, rows_[partition][row], room_);
  }

 private:
  Feature feature_;
  ValueType type_ = exported_type(feature_);
  mutable std::string room_;
  Locator locator_;
  std::vector<ArrayView> rows_;
  std::uint64_t count_ = 0;
};

struct EdgeRow {
  std::uint64_t id;
  Key source;
  Key destination;
  std::int64_t time;
  float weight;
};

/// Visits a type's edges in order of id, which takes a pass over them for every 4 million.
void for_each_edge(const Snapshot& snapshot, std::size_t type, const Observer& observer,
                   const std::function<void(const EdgeRow&)>& visit);

}  // namespace shoal
