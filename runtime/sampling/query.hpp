#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "runtime/graph/key.hpp"
#include "runtime/sampling/random.hpp"

// What readers are asked. The structs are made from messages/read.capnp, which gives the meaning of
// each member.

namespace shoal {

inline constexpr std::size_t hops_max = 64;
inline constexpr std::size_t keys_per_call_max = std::size_t{1} << 28;
inline constexpr std::size_t batch_edges_max = std::size_t{1} << 28;

/// What an unset feature reads as; by default it is an error.
using Fill = std::variant<std::monostate, std::int64_t, double, std::string>;

using Fanout = std::vector<std::int32_t>;

#include "messages/queries.inc"

/// What an unset value of one feature reads as, in a SampleOptions or a FeaturesQuery.
[[nodiscard]] const Fill& fill_for(const auto& query, const std::string& feature) {
  const auto own = std::ranges::find(query.fill_by_feature, feature, &NamedFill::feature);
  return own == query.fill_by_feature.end() ? query.fill : own->fill;
}

/// Throws unless the amount fits the kind of negatives, and they fit in one batch.
[[nodiscard]] std::size_t negatives_for(const LinkOptions& options, std::size_t links);

[[nodiscard]] inline Draws draws_for(Purpose purpose, const BatchKey& key) {
  return draws_for(purpose, key.seed).with(key.epoch).with(key.batch);
}

}  // namespace shoal
