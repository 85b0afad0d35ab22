#include "runtime/propagation/hop_terms.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "runtime/core/text.hpp"

namespace shoal {

bool HopTerms::has_weights(std::uint32_t step) const {
  return plan_.weighted && std::ranges::any_of(plan_.hop(step).edge_types, [&](std::uint32_t type) {
           return snapshot_.schema().edge_types[type].weighted;
         });
}

Picks HopTerms::join(std::span<const Key> keys, const Picks& earlier, const Picks& more,
                     bool weighted, bool is_last) {
  std::swap(joined_, spare_);
  const std::size_t most = earlier.neighbors.size() + more.neighbors.size() + keys.size();
  require_edge_room(most, batch_edges_max);
  const auto ends = joined_.ends.reset(keys.size());
  Key* const neighbors = joined_.neighbors.reset(most).data();
  float* const weights = joined_.weights.reset(weighted ? most : 0).data();
  const bool adds_loop = is_last && plan_.self_loops != SelfLoops::none;
  const bool keeps_own = is_last && plan_.self_loops == SelfLoops::remaining;
  std::uint32_t size = 0;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    float loop_weight = 1;
    for (const Picks* from : {&earlier, &more}) {
      if (from->ends.empty()) continue;
      const std::size_t begin = from->begin_of(i);
      const std::size_t count = from->ends[i] - begin;
      if (!keeps_own) {
        std::copy_n(from->neighbors.data() + begin, count, neighbors + size);
        if (weighted) std::copy_n(from->weights.data() + begin, count, weights + size);
        size += static_cast<std::uint32_t>(count);
        continue;
      }
      for (std::size_t term = begin; term < begin + count; ++term) {
        const bool is_loop = from->neighbors[term] == keys[i];
        if (weighted) (is_loop ? loop_weight : weights[size]) = from->weights[term];
        if (!is_loop) neighbors[size++] = from->neighbors[term];
      }
    }
    if (adds_loop && weighted) weights[size] = loop_weight;
    if (adds_loop) neighbors[size++] = keys[i];
    ends[i] = size;
  }
  return {ends, {neighbors, size}, {}, {weights, weighted ? size : 0}, {}};
}

Picks HopTerms::read(std::uint32_t step, std::span<const Key> keys, Direction direction) {
  const auto& types = plan_.hop(step).edge_types;
  const bool weighted = has_weights(step);
  Picks terms;
  for (std::size_t i = 0; i < types.size(); ++i) {
    const Picks more = source_.pick(
        {.edge_type = types[i], .direction = direction, .keys = keys, .weights = weighted});
    if (types.size() == 1 && plan_.self_loops == SelfLoops::none) return more;
    terms = join(keys, terms, more, weighted, i + 1 == types.size());
  }
  return terms;
}

void HopTerms::add_up_weights(const Picks& terms) {
  degrees_.resize(terms.ends.size());
  for (std::size_t i = 0; i < degrees_.size(); ++i) {
    const std::size_t begin = terms.begin_of(i);
    degrees_[i] = terms.weights.empty() ? static_cast<double>(terms.ends[i] - begin)
                                        : std::accumulate(terms.weights.data() + begin,
                                                          terms.weights.data() + terms.ends[i], 0.0);
  }
}

void HopTerms::count_terms(std::uint32_t step, std::span<const Key> keys, Direction direction) {
  degrees_.assign(keys.size(), plan_.self_loops == SelfLoops::add ? 1 : 0);
  for (const std::uint32_t type : plan_.hop(step).edge_types) {
    EdgeReader(snapshot_, pieces_of(snapshot_, TableId::lists(type, direction)), false)
        .find_lists(keys, false, found_, source_.control());
    for (std::size_t i = 0; i < keys.size(); ++i)
      degrees_[i] += static_cast<double>(found_.lists.data()[i].degree);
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
  if (has_weights(step) || plan_.self_loops == SelfLoops::remaining) {
    add_up_weights(read(step, keys, direction));
  } else {
    count_terms(step, keys, direction);
  }
  take_inverse_roots(static_cast<std::uint32_t>(edges.source), keys);
  return degrees_;
}

}  // namespace shoal
