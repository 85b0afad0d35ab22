#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "runtime/graph/key.hpp"
#include "runtime/sampling/random.hpp"

// What readers are asked. messages/read.capnp gives the meaning of each field.

namespace shoal {

inline constexpr std::size_t hops_max = 64;
inline constexpr std::size_t keys_per_call_max = std::size_t{1} << 28;
inline constexpr std::size_t batch_edges_max = std::size_t{1} << 28;

/// What an unset feature reads as; by default it is an error.
using Fill = std::variant<std::monostate, std::int64_t, double, std::string>;

using Fanout = std::vector<std::int32_t>;

struct TypeFanout {
  std::string edge_type;
  Fanout fanout;
};

enum class Subgraph : std::uint8_t { directional, bidirectional, induced };

struct TimeOptions {
  bool of_edges = true;
  std::string feature = {};
  bool last = false;
  std::vector<std::string> timeless = {};
};

enum class Negatives : std::uint8_t { none, binary, triplet };

struct LinkOptions {
  std::string edge_type = {};
  Negatives negatives = Negatives::none;
  double amount = 1;
  bool strict = false;
  bool exclude = false;
  std::string reverse_type = {};

  /// Throws unless `amount` fits the kind of negatives, and they fit in one batch.
  [[nodiscard]] std::size_t negatives_for(std::size_t links) const;
};

struct SampleOptions {
  std::string seed_type = {};
  Fanout fanout = {};
  std::vector<TypeFanout> fanout_by_type = {};
  bool weighted = false;
  bool replace = false;
  std::vector<std::string> features = {};
  std::vector<std::string> edge_features = {};
  Fill fill = {};
  bool edge_ids = false;
  bool edge_weights = false;
  bool string_ids = true;
  bool edge_times = false;
  Subgraph subgraph = Subgraph::directional;
  bool disjoint = false;
  std::optional<TimeOptions> time = {};
  std::optional<LinkOptions> links = {};
};

struct BatchKey {
  std::uint64_t seed = 0;
  std::uint64_t epoch = 0;
  std::uint64_t batch = 0;

  [[nodiscard]] Draws draws(Purpose purpose) const {
    return draws_for(purpose, seed).with(epoch).with(batch);
  }
};

struct SampleQuery {
  SampleOptions options;
  std::vector<Key> seeds;
  BatchKey key = {};
  std::vector<std::int64_t> times = {};
  std::vector<Key> destinations = {};
  std::vector<Key> source_pool = {};
  std::vector<Key> destination_pool = {};
};

struct NeighborsQuery {
  std::string edge_type = {};
  std::vector<Key> keys = {};
  std::int32_t fanout = -1;
  bool outgoing = false;
  bool weighted = false;
  bool replace = false;
  std::uint64_t seed = 0;
};

struct WalksQuery {
  std::vector<std::string> edge_types = {};
  std::vector<Key> starts = {};
  std::uint32_t length = 0;
  bool outgoing = true;
  bool weighted = false;
  double p = 1;
  double q = 1;
  std::uint64_t seed = 0;
};

struct FeaturesQuery {
  std::string node_type = {};
  std::vector<Key> keys = {};
  std::vector<std::string> names = {};
  Fill fill = {};
};

struct StringIdsQuery {
  std::string node_type = {};
  std::vector<Key> keys = {};
};

struct NodesQuery {
  std::string node_type = {};
  std::uint64_t start = 0;
  std::uint64_t size = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t step = 1;
  std::optional<std::uint32_t> server = {};
  bool any_order = false;
};

struct RandomNodesQuery {
  std::string node_type = {};
  std::uint64_t count = 0;
  std::uint64_t seed = 0;
  std::optional<std::uint32_t> server = {};
};

}  // namespace shoal
