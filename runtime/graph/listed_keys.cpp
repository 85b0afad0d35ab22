#include "runtime/graph/listed_keys.hpp"

#include "runtime/core/error.hpp"
#include "runtime/core/mapped_reads.hpp"
#include "runtime/graph/list_reader.hpp"
#include "runtime/graph/rows.hpp"

namespace shoal {

namespace {

KeyIndex listed_index(const LayerStack& table, const Partitioner& partitioner) {
  if (table.size() <= 1) return table.empty() ? KeyIndex{} : table[0]->index;
  std::vector<Key> keys = live_keys(table, partitioner);
  const auto has_holes = [](const LayerPtr& layer) { return !layer->edits.holes.empty(); };
  if (std::ranges::any_of(table, has_holes)) {
    ListReader list(table, partitioner);
    std::erase_if(keys, [&](Key key) {
      list.find(key);
      return list.degree() == 0;
    });
  }
  return KeyIndex::build(keys, 0, partitioner);
}

}  // namespace

ListedKeys::ListedKeys(const Snapshot& snapshot, const Listed& listed, std::size_t partition)
    : partitioner_(snapshot.partitioner()) {
  const Schema& schema = snapshot.schema();
  if (listed.type >= (listed.of_edges ? schema.edge_types.size() : schema.node_types.size()))
    fail(Errc::invalid_argument, "The graph has no type {}.", listed.type);
  const TableId id =
      listed.of_edges ? TableId::lists(listed.type, Direction::out) : TableId::nodes(listed.type);
  const LayerStack& table = (*snapshot.partitions().at(partition))[id];
  index_ = guard_mapped_reads([&] { return listed_index(table, partitioner_); });
}

Key ListedKeys::at(std::uint64_t place) const {
  if (place >= size()) fail(Errc::invalid_argument, "The partition has no place {}.", place);
  if (!index_.keys.empty()) return index_.keys.view<Key>()[place];
  if (index_.present.empty()) return index_.min_key + place * partitioner_.count();
  std::call_once(unpack_once_, [&] {
    unpacked_ = guard_mapped_reads([&] { return index_.sorted_keys(partitioner_); });
  });
  return unpacked_[place];
}

const ListedKeys& Listings::of(const Snapshot& snapshot, const Listed& listed,
                               std::size_t partition) {
  const std::scoped_lock lock(mutex_);
  return known_.try_emplace({listed, partition}, snapshot, listed, partition).first->second;
}

}  // namespace shoal
