#include "runtime/sampling/edge_picker.hpp"

#include "runtime/core/error.hpp"
#include "runtime/sampling/query.hpp"
#include "runtime/sampling/uniform.hpp"
#include "runtime/sampling/weighted.hpp"

namespace shoal {

void check_rule(const PickRule& rule, const Snapshot& snapshot, std::size_t edge_type) {
  if (rule.fanout < -1) {
    fail(Errc::invalid_argument, "A fanout of {} means nothing. Use a count, or -1 for all.",
         rule.fanout);
  }
  if (rule.weighted && rule.fanout != 0 && snapshot.edge_totals(edge_type).has_negative_weight) {
    fail(Errc::negative_weight,
         "Edges of type {} have negative weights, which cannot be chances. Sample uniformly, or "
         "load the signs as an edge feature.",
         quote(snapshot.schema().edge_types[edge_type].name.to_string()));
  }
}

void EdgePicker::pick(const EdgeReader& reader, std::span<const Key> keys,
                      std::span<const Draws> draws, PickRule rule, std::size_t edges_max) {
  const bool weighted = rule.weighted && reader.weighted();
  const bool replace = rule.replace && rule.fanout >= 0;
  const auto count = static_cast<std::uint64_t>(std::int64_t{rule.fanout});  // -1 is the largest.
  reader.find_lists(keys, lists_.data(), weighted ? max_weights_.data() : nullptr);

  std::uint64_t bound = 0;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    bound += replace && lists_[i].degree > 0 ? count : std::min(count, lists_[i].degree);
  }
  if (bound > edges_max) {
    fail(Errc::limit_exceeded, "One sample holds at most {} edges. Use fewer seeds or less fanout.",
         with_commas(batch_edges_max));
  }

  EdgeRef* const first = edges_.reset(bound).data();
  const auto for_each_list = [&](auto pick_from) {
    EdgeRef* next = first;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      next = pick_from(i, next);
      ends_[i] = static_cast<std::uint32_t>(next - first);
    }
    count_ = static_cast<std::size_t>(next - first);
  };
  if (weighted) {
    constexpr std::size_t lists_ahead = 6;
    for_each_list([&](std::size_t i, EdgeRef* out) {
      if (const std::size_t ahead = i + lists_ahead; ahead < keys.size()) {
        prefetch_weights(reader.weights_of(lists_[ahead]), count, draws[ahead]);
      }
      const WeightedList list{lists_[i].first, reader.weights_of(lists_[i]), max_weights_[i]};
      return pick_weighted(list, count, replace, draws[i], out);
    });
  } else if (replace) {
    for_each_list([&](std::size_t i, EdgeRef* out) {
      return pick_uniform_replacing(lists_[i], count, draws[i], out);
    });
  } else {
    for_each_list(
        [&](std::size_t i, EdgeRef* out) { return pick_uniform(lists_[i], count, draws[i], out); });
  }
}

}  // namespace shoal
