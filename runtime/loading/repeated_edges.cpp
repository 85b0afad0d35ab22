#include "runtime/loading/repeated_edges.hpp"

#include "runtime/core/error.hpp"

namespace shoal {
namespace {

/// The places of a few of `count` things, evenly spaced from the first to the last.
std::vector<std::size_t> spread_over(std::size_t count) {
  constexpr std::size_t picks_max = 16;
  const std::size_t picks = std::min(count, picks_max);
  std::vector<std::size_t> places(picks);
  for (std::size_t i = 1; i < picks; ++i) places[i] = i * (count - 1) / (picks - 1);
  return places;
}

}  // namespace

void RepeatedEdges::add(std::size_t edge_type, const EdgeArrays& edges) {
  const auto& totals = existing_.totals.edges;
  if (edge_type >= totals.size() || totals[edge_type].count == 0) has_new_type_ = true;
  if (has_new_type_) return;
  for (const std::size_t i : spread_over(edges.sources.size())) {
    picked_.push_back({edge_type, edges.sources[i], edges.destinations[i],
                       edges.weights.empty() ? 1 : edges.weights[i],
                       edges.times.empty() ? 0 : edges.times[i]});
  }
}

bool RepeatedEdges::are_all_present() const {
  if (has_new_type_ || picked_.empty()) return false;
  return std::ranges::all_of(spread_over(picked_.size()),
                             [&](std::size_t i) { return is_present(picked_[i]); });
}

bool RepeatedEdges::is_present(const Edge& edge) const {
  const EdgeType& type = existing_.schema.edge_types[edge.type];
  Batch batch;
  try {
    batch = existing_.sample({.options = {.seed_type = type.name.destination,
                                          .fanout = {0},
                                          .fanout_by_type = {{type.name.to_string(), {-1}}},
                                          .edge_weights = true,
                                          .string_ids = false,
                                          .edge_times = type.timed},
                              .seeds = {edge.destination}});
  } catch (const Error& error) {
    // A list may be too long for one sample, which is no reason to fail the load.
    if (error.code() == Errc::unknown_node || error.code() == Errc::limit_exceeded) return false;
    throw;
  }
  const BatchEdges& found = batch.edges[edge.type];
  const auto sources = batch.nodes[type.source].keys.as<Key>();
  for (std::size_t i = 0; i < found.count; ++i) {
    if (sources[found.index.as<std::uint64_t>()[i]] == edge.source &&
        found.weights.as<float>()[i] == edge.weight &&
        (!type.timed || found.times.as<std::int64_t>()[i] == edge.time)) {
      return true;
    }
  }
  return false;
}

}  // namespace shoal
