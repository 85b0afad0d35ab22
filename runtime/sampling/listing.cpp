#include "runtime/sampling/listing.hpp"

#include <absl/container/flat_hash_map.h>
#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/sampling/node_filter.hpp"

namespace shoal {
namespace {

/// The nodes of a type, by position in the order of partition and then key.
class NodeOrder {
 public:
  NodeOrder(Source& source, const std::string& type, std::optional<std::uint32_t> server)
      : source_(source), layout_(source.view().layout()) {
    listed_.of_edges = EdgeTypeName::is_spelled(type);
    listed_.type =
        listed_.of_edges ? source.schema().edge_type(type) : source.schema().node_type(type);
    auto partitions = server ? source.view().at_home_on(*server) : first_keys(layout_.partitions);
    if (!partitions) {
      fail(Errc::invalid_argument,
           "There is no server {}. `shoal info` lists those that there are.", server.value_or(0));
    }
    partitions_ = std::move(*partitions);
    const Buffer counts = source.count(listed_, partitions_);
    for (const std::uint64_t count : counts.as<std::uint64_t>())
      starts_.push_back(starts_.back() + count);
  }

  [[nodiscard]] std::uint64_t size() const { return starts_.back(); }

  [[nodiscard]] std::size_t node_type() const {
    return listed_.of_edges ? source_.schema().edge_types[listed_.type].source : listed_.type;
  }

  /// The keys at `position_of(0)`, `position_of(1)` and so on.
  [[nodiscard]] Buffer keys(std::uint64_t count, auto position_of) const {
    source_.control().spend(count * sizeof(Key));
    std::vector<Key> places(count);
    for (std::uint64_t i = 0; i < count; ++i) {
      if (i % block_keys == 0) source_.control().checkpoint();
      const std::uint64_t position = position_of(i);
      const auto at = static_cast<std::size_t>(std::ranges::upper_bound(starts_, position) -
                                               starts_.begin() - 1);
      places[i] = (position - starts_[at]) * layout_.partitions + partitions_[at];
    }
    return source_.keys_at(listed_, places);
  }

 private:
  Source& source_;
  ClusterLayout layout_;
  Listed listed_;
  std::vector<Key> partitions_;
  std::vector<std::uint64_t> starts_{0};
};

Buffer keys_of(Control& control, std::uint64_t count, auto key_at) {
  control.spend(count * sizeof(Key));
  Buffer keys = Buffer::of<Key>(count);
  for (std::uint64_t i = 0; i < count; ++i) keys.as<Key>()[i] = key_at(i);
  return keys;
}

Buffer sort_by_id(Source& source, const NodeOrder& order, Buffer keys) {
  const auto sort = [&](auto&& values) {
    unsigned compared = 0;
    std::ranges::sort(values, [&](const auto& left, const auto& right) {
      if (++compared % (1U << 16) == 0) source.control().checkpoint();
      return left < right;
    });
  };
  switch (source.schema().node_types[order.node_type()].id_kind) {
    case IdKind::int64: sort(keys.as<std::int64_t>()); break;
    case IdKind::uint64: sort(keys.as<Key>()); break;
    case IdKind::string:
      const Array ids =
          source.rows({ValueTable::Kind::string_ids, order.node_type()}, keys.as<Key>(), {});
      const ArrayView view = ids.view();
      std::vector<std::pair<std::string_view, Key>> nodes(keys.as<Key>().size());
      for (std::size_t i = 0; i < nodes.size(); ++i) nodes[i] = {view[i], keys.as<Key>()[i]};
      sort(nodes);
      std::ranges::transform(nodes, keys.as<Key>().begin(), [](auto node) { return node.second; });
  }
  return keys;
}

/// It holds a few of the other nodes at a time.
Buffer keys_where(Source& source, const NodeOrder& order, std::span<const Condition> conditions) {
  std::vector<NodeFilter> filters;
  for (const Condition& each : conditions) filters.emplace_back(source, order.node_type(), each);
  Scratch<Key> found;
  for (std::uint64_t first = 0; first < order.size(); first += sweep_keys) {
    const Buffer all = order.keys(std::min<std::uint64_t>(sweep_keys, order.size() - first),
                                  [&](std::uint64_t i) { return first + i; });
    std::vector<Key> kept(all.as<Key>().begin(), all.as<Key>().end());
    for (const NodeFilter& filter : filters) kept = filter.apply(kept);
    found.append(kept);
  }
  return Buffer::copy_of(found.span());
}

/// The lowest id, if the listed ones are integers with no gap.
std::optional<Key> first_of_range(Source& source, const NodeOrder& order) {
  const NodeTotals& totals = source.view().totals(source.control()).nodes[order.node_type()];
  const bool has_one_sign = totals.min_key >> 63 == totals.max_key >> 63;
  const bool is_range = source.schema().node_types[order.node_type()].id_kind != IdKind::string &&
                        order.size() == totals.count && totals.is_consecutive() && has_one_sign;
  return is_range ? std::optional(totals.min_key) : std::nullopt;
}

}  // namespace

Buffer NodeLister::list(Source& source, const NodesQuery& query) {
  const NodeOrder order(source, query.node_type, query.server);
  if (query.step == 0) fail(Errc::invalid_argument, "The step must be at least 1.");
  Buffer chosen = query.where.empty() ? Buffer() : keys_where(source, order, query.where);
  const std::uint64_t size = query.where.empty() ? order.size() : chosen.as<Key>().size();
  const std::uint64_t left = query.start >= size ? 0 : (size - query.start - 1) / query.step + 1;
  const std::uint64_t count = std::min(query.size, left);
  const auto position_of = [&](std::uint64_t i) { return query.start + i * query.step; };
  if (!query.where.empty()) {
    if (!query.any_order && !query.server) chosen = sort_by_id(source, order, chosen);
    return keys_of(source.control(), count,
                   [&](std::uint64_t i) { return chosen.as<Key>()[position_of(i)]; });
  }
  if (query.any_order || query.server || count == 0) return order.keys(count, position_of);
  if (const auto first = first_of_range(source, order))
    return keys_of(source.control(), count,
                   [&](std::uint64_t i) { return *first + position_of(i); });

  if (!sorted_ || sorted_->version != source.version() || sorted_->type != query.node_type)
    sorted_ = {source.version(), query.node_type,
               sort_by_id(source, order, order.keys(order.size(), std::identity()))};
  Buffer all = sorted_->keys;
  if (count == left) sorted_.reset();
  if (count == order.size()) return all;
  return keys_of(source.control(), count,
                 [&](std::uint64_t i) { return all.as<Key>()[position_of(i)]; });
}

Buffer uniform_nodes(Source& source, std::size_t type, std::uint64_t count, Draws draws) {
  const NodeTotals& totals = source.view().totals(source.control()).nodes[type];
  const std::string& name = source.schema().node_types[type].name;
  if (totals.count == 0) fail(Errc::unknown_node, "There is no node of type {}.", quote(name));
  const auto position_of = [&](std::uint64_t i) { return draws.below(totals.count, i); };
  if (!totals.is_consecutive()) return NodeOrder(source, name, {}).keys(count, position_of);
  return keys_of(source.control(), count,
                 [&](std::uint64_t i) { return totals.min_key + position_of(i); });
}

Buffer random_nodes(Source& source, const RandomNodesQuery& query) {
  const NodeOrder order(source, query.node_type, query.server);
  const Draws draws = draws_for(Purpose::random_nodes, query.seed);
  // The first steps of a Fisher-Yates shuffle, with only the moved entries stored.
  absl::flat_hash_map<std::uint64_t, std::uint64_t> moved;
  return order.keys(std::min(query.count, order.size()), [&](std::uint64_t i) {
    const std::uint64_t displaced = moved.try_emplace(i, i).first->second;
    const std::uint64_t other = i + draws.below(order.size() - i, i);
    return std::exchange(moved.try_emplace(other, other).first->second, displaced);
  });
}

}  // namespace shoal
