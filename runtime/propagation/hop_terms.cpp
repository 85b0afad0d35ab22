#include "runtime/propagation/hop_terms.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "runtime/core/text.hpp"

namespace shoal {

std::vector<const HopTerms::Lists*> HopTerms::find(std::uint32_t step, std::span<const Key> keys,
                                                   Direction direction) {
  std::vector<const Lists*> all;
  for (const std::uint32_t type : plan_.hop(step).edge_types) {
    const TableId id = TableId::lists(type, direction);
    if (!lists_.contains(id)) {
      const bool weighted = plan_.weighted && snapshot_.schema().edge_types[type].weighted;
      lists_.emplace(id, Lists{{snapshot_, pieces_of(snapshot_, id), weighted}});
    }
    Lists& lists = lists_.at(id);
    lists.reader.find_lists(keys, false, lists.found, source_.control());
    all.push_back(&lists);
  }
  return all;
}

float HopTerms::drop_loops(Key key, std::size_t first, std::size_t& size) {
  const bool weighted = weights_.size() > 0;
  float loop_weight = 1;
  for (std::size_t term = first, end = std::exchange(size, first); term < end; ++term) {
    const bool is_loop = neighbors_.data()[term] == key;
    if (weighted) (is_loop ? loop_weight : weights_.data()[size]) = weights_.data()[term];
    if (!is_loop) neighbors_.data()[size++] = neighbors_.data()[term];
  }
  return loop_weight;
}

Picks HopTerms::read(std::uint32_t step, std::span<const Key> keys, Direction direction) {
  const std::vector<const Lists*> types = find(step, keys, direction);
  std::uint64_t most = keys.size();
  for (const Lists* lists : types) {
    for (const NeighborList& list : lists->found.lists.span()) most += list.degree;
  }
  require_edge_room(most, batch_edges_max);
  const bool weighted = plan_.has_weights(step, snapshot_.schema());
  const auto ends = ends_.reset(keys.size());
  Key* const neighbors = neighbors_.reset(most).data();
  float* const weights = weights_.reset(weighted ? most : 0).data();
  std::size_t size = 0;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const std::size_t first = size;
    for (const Lists* lists : types) {
      lists->reader.read_list(lists->found, i, neighbors + size,
                              weighted ? weights + size : nullptr);
      size += lists->found.lists.data()[i].degree;
    }
    if (plan_.self_loops != SelfLoops::none) {
      const float weight =
          plan_.self_loops == SelfLoops::remaining ? drop_loops(keys[i], first, size) : 1;
      if (weighted) weights[size] = weight;
      neighbors[size++] = keys[i];
    }
    ends[i] = static_cast<std::uint32_t>(size);
  }
  return {ends, {neighbors, size}, {}, {weights, weighted ? size : 0}, {}};
}

void HopTerms::add_up_weights(const Picks& terms) {
  degrees_.resize(terms.ends.size());
  for (std::size_t i = 0; i < degrees_.size(); ++i) {
    const std::size_t begin = terms.begin_of(i);
    degrees_[i] = terms.weights.empty()
                      ? static_cast<double>(terms.ends[i] - begin)
                      : std::accumulate(terms.weights.data() + begin,
                                        terms.weights.data() + terms.ends[i], 0.0);
  }
}

void HopTerms::count_terms(std::uint32_t step, std::span<const Key> keys, Direction direction) {
  degrees_.assign(keys.size(), plan_.self_loops == SelfLoops::add ? 1 : 0);
  for (const Lists* lists : find(step, keys, direction)) {
    for (std::size_t i = 0; i < keys.size(); ++i)
      degrees_[i] += static_cast<double>(lists->found.lists.data()[i].degree);
  }
}

void HopTerms::take_inverse_roots(std::uint32_t node_type, std::span<const Key> keys) {
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (degrees_[i] < 0) {
      const Array id = source_.rows({ValueTable::Kind::string_ids, node_type}, {&keys[i], 1}, {});
      fail(Errc::bad_number,
           "The weights of node {} add up to {}, and the norm gcn takes the root of that. Use the "
           "norm sum, or leave the weights out.",
           quote(id.view()[0]), degrees_[i]);
    }
    degrees_[i] = degrees_[i] == 0 ? 0 : 1 / std::sqrt(degrees_[i]);
  }
}

std::span<const double> HopTerms::sum_scales(std::uint32_t step, std::span<const Key> keys,
                                             const Picks& terms) {
  if (plan_.norm == Norm::sum) return {};
  add_up_weights(terms);
  if (plan_.norm == Norm::gcn) take_inverse_roots(plan_.node_type(step, snapshot_.schema()), keys);
  return degrees_;
}

std::span<const double> HopTerms::input_scales(std::uint32_t step, std::span<const Key> keys) {
  if (plan_.norm != Norm::gcn || step > plan_.hops) return {};
  const EdgeType& edges = snapshot_.schema().edge_types[plan_.hop(step).edge_types[0]];
  // Within a node type, PyG's GCN takes both degrees from the incoming edges.
  const Direction direction = edges.source == edges.destination ? Direction::in : Direction::out;
  if (plan_.has_weights(step, snapshot_.schema()) || plan_.self_loops == SelfLoops::remaining) {
    add_up_weights(read(step, keys, direction));
  } else {
    count_terms(step, keys, direction);
  }
  take_inverse_roots(static_cast<std::uint32_t>(edges.source), keys);
  return degrees_;
}

}  // namespace shoal
