#pragma once

#include <absl/container/flat_hash_map.h>

#include <span>
#include <vector>

#include "runtime/graph/layer.hpp"

namespace shoal {

/// The row that a reader wants is that of `version`, and has been the same `since`.
struct RowVersion {
  std::uint64_t origin;  ///< Whose versions those are. 0 for a row that is not to be cached.
  std::uint64_t since;
  std::uint64_t version;
};

/// Says since when each row of one table has been as it is in one version. The answer may be later
/// than the truth, and is never earlier.
class RowChanges {
 public:
  struct OfPartition {
    std::uint64_t version = 0;  ///< For all of its rows that are not listed.
    /// Names one run of the server that said so, because a directory that was put back from an old
    /// copy gives the same versions to other writes. 0 for rows that are not to be cached.
    std::uint64_t origin = 0;
    std::uint64_t nodes = 0;
  };

  struct OfRow {
    Key key;
    std::uint64_t version;
  };

  /// Describes one partition's `table` at `version`. It lists the keys of the newest layers, up to
  /// `listed_max`, and returns the version for the rest.
  [[nodiscard]] static std::uint64_t describe(const LayerStack& table, std::uint64_t version,
                                              const Partitioner& partitioner,
                                              std::size_t listed_max, std::vector<OfRow>& listed);

  RowChanges(std::uint64_t version, std::vector<OfPartition> partitions,
             std::span<const OfRow> listed);

  [[nodiscard]] std::uint64_t nodes() const { return nodes_; }

  /// One for each key.
  [[nodiscard]] std::vector<RowVersion> of(std::span<const Key> keys) const;

 private:
  std::uint64_t version_;
  std::uint64_t nodes_ = 0;
  std::vector<OfPartition> partitions_;
  Partitioner partitioner_;
  absl::flat_hash_map<Key, std::uint64_t> listed_;
};

}  // namespace shoal
