#include "runtime/graph/listed_keys.hpp"

#include "runtime/core/error.hpp"

namespace shoal {

ListedKeys::ListedKeys(const Snapshot& snapshot, const Listed& listed, std::size_t partition)
    : partitioner_(snapshot.partitioner()),
      index_(united_index(*snapshot.partitions().at(partition), partitioner_,
                          [&](const Layer& layer) -> auto& {
                            return listed.of_edges ? layer.edges.at(listed.type).out.index
                                                   : layer.nodes.at(listed.type).index;
                          })) {}

Key ListedKeys::at(std::uint64_t place) const {
  if (place >= size()) fail(Errc::invalid_argument, "The partition has no place {}.", place);
  if (!index_.keys.empty()) return index_.keys.view<Key>()[place];
  if (index_.present.empty()) return index_.min_key + place * partitioner_.count();
  std::call_once(unpack_once_, [&] { unpacked_ = index_.sorted_keys(partitioner_); });
  return unpacked_[place];
}

const ListedKeys& Listings::of(const Snapshot& snapshot, const Listed& listed,
                               std::size_t partition) {
  const std::scoped_lock lock(mutex_);
  return known_.try_emplace({listed, partition}, snapshot, listed, partition).first->second;
}

}  // namespace shoal
