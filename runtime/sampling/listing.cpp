#include "runtime/sampling/listing.hpp"

#include <absl/container/flat_hash_map.h>

#include "runtime/sampling/locator.hpp"
#include "runtime/sampling/random.hpp"

namespace shoal {
namespace {

/// The nodes of a type, by position.
class NodeOrder {
 public:
  NodeOrder(const Snapshot& snapshot, const std::string& type_name)
      : partitioner_(snapshot.partitioner()), unpacked_(partitioner_.count()) {
    const bool of_edges = EdgeTypeName::is_spelled(type_name);
    const Schema& schema = snapshot.schema();
    const std::size_t type = of_edges ? schema.edge_type(type_name) : schema.node_type(type_name);
    const auto index_of = [&](const Layer& layer) -> auto& {
      return of_edges ? layer.edges[type].out.index : layer.nodes[type].index;
    };
    for (const auto& partition : snapshot.partitions()) {
      indexes_.push_back(united_index(*partition, partitioner_, index_of));
      starts_.push_back(starts_.back() + indexes_.back().count);
    }
  }

  [[nodiscard]] std::uint64_t size() const { return starts_.back(); }

  /// The keys at `position_of(0)`, `position_of(1)` and so on.
  [[nodiscard]] Buffer keys(std::uint64_t count, Control& control, auto position_of) {
    Buffer found = Buffer::of<Key>(count);
    for (std::uint64_t i = 0; i < count; ++i) {
      if (i % block_keys == 0) control.checkpoint();
      found.as<Key>()[i] = key_at(position_of(i));
    }
    return found;
  }

 private:
  Key key_at(std::uint64_t position) {
    const auto partition =
        static_cast<std::size_t>(std::ranges::upper_bound(starts_, position) - starts_.begin() - 1);
    const KeyIndex& index = indexes_[partition];
    const std::uint64_t rank = position - starts_[partition];
    if (!index.keys.empty()) return index.keys.view<Key>()[rank];
    if (index.present.empty()) return index.min_key + rank * partitioner_.count();
    if (unpacked_[partition].empty()) unpacked_[partition] = index.sorted_keys(partitioner_);
    return unpacked_[partition][rank];
  }

  Partitioner partitioner_;
  std::vector<KeyIndex> indexes_;
  std::vector<std::uint64_t> starts_{0};
  std::vector<std::vector<Key>> unpacked_;  // Of dense indexes with unused rows, when first needed.
};

}  // namespace

Buffer list_nodes(const Snapshot& snapshot, const NodesQuery& query, Control& control) {
  NodeOrder order(snapshot, query.node_type);
  if (query.step == 0) fail(Errc::invalid_argument, "The step must be at least 1.");
  const std::uint64_t count =
      query.start >= order.size()
          ? 0
          : std::min(query.size, (order.size() - query.start - 1) / query.step + 1);
  return order.keys(count, control, [&](std::uint64_t i) { return query.start + i * query.step; });
}

Buffer random_nodes(const Snapshot& snapshot, const RandomNodesQuery& query, Control& control) {
  NodeOrder order(snapshot, query.node_type);
  const Draws draws = draws_for(Purpose::random_nodes, query.seed);
  // The first steps of a Fisher-Yates shuffle, with only the moved entries stored.
  absl::flat_hash_map<std::uint64_t, std::uint64_t> moved;
  return order.keys(std::min(query.count, order.size()), control, [&](std::uint64_t i) {
    const std::uint64_t displaced = moved.try_emplace(i, i).first->second;
    const std::uint64_t other = i + draws.below(order.size() - i, i);
    return std::exchange(moved.try_emplace(other, other).first->second, displaced);
  });
}

}  // namespace shoal
