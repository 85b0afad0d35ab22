#include "runtime/exports/snapshot_rows.hpp"

#include "runtime/graph/merge.hpp"

namespace shoal {
namespace {

LayerStack table_for(LayerStack table, File::Access access) {
  if (access == File::Access::bulk) std::ranges::transform(table, table.begin(), unverified);
  return table;
}

}  // namespace

FeatureValues::FeatureValues(const Snapshot& snapshot, const TableId& id, std::size_t partition,
                             File::Access access)
    : feature_(&feature_of(id, snapshot.schema())),
      table_(table_for((*snapshot.partitions()[partition])[id], access)),
      reader_(table_, snapshot.partitioner()) {}

std::vector<Key> keys_in(const Snapshot& snapshot, const TableId& id, std::size_t partition) {
  return live_keys(table_for((*snapshot.partitions()[partition])[id], File::Access::bulk),
                   snapshot.partitioner());
}

}  // namespace shoal
