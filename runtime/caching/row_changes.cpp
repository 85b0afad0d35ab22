#include "runtime/caching/row_changes.hpp"

namespace shoal {

std::uint64_t RowChanges::describe(const LayerStack& table, std::uint64_t version,
                                   const Partitioner& partitioner, std::size_t listed_max,
                                   std::vector<OfRow>& listed) {
  // A table that lost its rows has nothing to say when. Nor does a base list those that it lacks.
  std::uint64_t of_rest = table.empty() ? version : table[0]->newest_write();
  for (std::size_t level = table.size(); level > 1;) {
    const LayerPtr& layer = table[--level];
    const std::size_t keys = std::size_t{layer->index.count} + layer->dead.count;
    if (keys > listed_max) {
      of_rest = std::max(of_rest, layer->newest_write());
      continue;
    }
    listed_max -= keys;
    for (const KeyIndex* index : {&layer->index, &layer->dead}) {
      for (const Key key : index->sorted_keys(partitioner))
        listed.push_back({key, layer->newest_write()});
    }
  }
  return of_rest;
}

RowChanges::RowChanges(std::uint64_t version, std::vector<OfPartition> partitions,
                       std::span<const OfRow> listed)
    : version_(version),
      partitions_(std::move(partitions)),
      partitioner_(static_cast<std::uint32_t>(partitions_.size())) {
  for (const OfPartition& partition : partitions_) nodes_ += partition.nodes;
  listed_.reserve(listed.size());
  for (const OfRow& row : listed) {
    std::uint64_t& newest = listed_[row.key];
    newest = std::max(newest, row.version);
  }
}

std::vector<RowVersion> RowChanges::of(std::span<const Key> keys) const {
  std::vector<RowVersion> versions(keys.size());
  std::ranges::transform(keys, versions.begin(), [&](Key key) {
    const OfPartition& partition = partitions_[partitioner_.place(key).partition];
    const auto found = listed_.empty() ? listed_.end() : listed_.find(key);
    const std::uint64_t own = found == listed_.end() ? 0 : found->second;
    return RowVersion{partition.origin, std::max(partition.version, own), version_};
  });
  return versions;
}

}  // namespace shoal
