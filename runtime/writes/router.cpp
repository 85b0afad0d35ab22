#include "runtime/writes/router.hpp"

#include <cmath>
#include <numeric>

#include "runtime/core/error.hpp"

namespace shoal {

void EdgeArrays::check() const {
  const auto check_length = [&](std::size_t length, std::string_view what) {
    if (length != sources.size()) {
      fail(Errc::invalid_argument, "There are {} sources but {} {}. Give one for each edge.",
           sources.size(), length, what);
    }
  };
  check_length(destinations.size(), "destinations");
  if (!weights.empty()) check_length(weights.size(), "weights");
  if (!times.empty()) check_length(times.size(), "times");
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (!std::isfinite(weights[i])) {
      fail(Errc::bad_number, "The weight at position {} is {}. Weights must be finite float32.", i,
           weights[i]);
    }
  }
}

RunStarts Router::group(std::span<const Key> keys) {
  RunStarts starts(partitioner_.count() + 1);
  const auto partitions = partitions_.reset(keys.size());
  const Partitioner partitioner = partitioner_;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    partitions[i] = static_cast<std::uint16_t>(partitioner.place(keys[i]).partition);
    ++starts[partitions[i] + 1];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  RunStarts next = starts;
  const auto order = order_.reset(keys.size());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    order[next[partitions[i]]++] = static_cast<std::uint16_t>(i);
  }
  return starts;
}

template <class To, class From>
Buffer Router::stage(std::span<const From> values) {
  if (values.empty()) return {};
  const auto bytes = grouped_.reset(values.size() * sizeof(To));
  std::ranges::transform(order_.span(), reinterpret_cast<To*>(bytes.data()),
                         [values](std::size_t i) { return static_cast<To>(values[i]); });
  return staging_.keep(bytes);
}

IntegerColumn Router::stage_keys(std::span<const Key> keys) {
  const bool wide = IntegerColumn::needs_width(bit_bound(keys));
  return {Column(wide ? stage<std::uint64_t>(keys) : stage<std::uint32_t>(keys)), wide};
}

RowRun Router::route_rows(std::span<const Key> keys, const ArrayView* values,
                          std::size_t first_row) {
  RowRun run{group(keys), stage<Key>(keys), {}};
  if (values == nullptr) return run;
  run.values = {values->type(), keys.size()};
  std::vector<std::uint64_t> offsets{0};
  grouped_.reset();
  for (const std::size_t i : order_.span()) {
    const auto row = std::as_bytes(std::span((*values)[first_row + i]));
    std::ranges::copy(row, grouped_.extend(row.size()).begin());
    if (values->type().is_string()) offsets.push_back(grouped_.size());
  }
  run.values.bytes = staging_.keep(grouped_.span());
  if (values->type().is_string())
    run.values.offsets = staging_.keep(std::as_bytes(std::span(offsets)));
  return run;
}

EdgeRun Router::route_edges(const EdgeArrays& edges, Direction direction,
                            std::uint64_t first_edge) {
  const auto owners = direction == Direction::in ? edges.destinations : edges.sources;
  const auto neighbors = direction == Direction::in ? edges.sources : edges.destinations;
  RunStarts starts = group(owners);
  std::vector<std::uint16_t> places(edges.places.size());
  for (std::size_t i = 0; i < places.size(); ++i)
    places[i] = static_cast<std::uint16_t>(edges.places[i] - first_edge);
  return {.starts = std::move(starts),
          .first_edge = first_edge,
          .arrivals = places.empty() ? staging_.keep(std::as_bytes(order_.span()))
                                     : stage<std::uint16_t, std::uint16_t>(places),
          .owners = stage_keys(owners),
          .neighbors = stage_keys(neighbors),
          .weights = stage<float>(edges.weights),
          .times = stage<std::int64_t>(edges.times)};
}

}  // namespace shoal
