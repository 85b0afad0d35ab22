#pragma once

#include <absl/container/flat_hash_set.h>

#include <optional>
#include <utility>

#include "runtime/sampling/found_edges.hpp"

namespace shoal {

/// Edges of one type that a sample must leave out, with all that are parallel to them.
struct Exclusions {
  absl::flat_hash_set<std::pair<Key, Key>> pairs;  ///< Source, then destination.
  absl::flat_hash_set<Key> destinations;

  void add(Key source, Key destination) {
    pairs.emplace(source, destination);
    destinations.insert(destination);
  }
};

/// Picks incoming edges as if some were not in the graph, for conditions that a Source cannot
/// apply. It draws more than it needs, and more again for keys that come up short. That is exact:
/// the edges that pass, out of a uniform draw, are a uniform draw of those that pass. Where order
/// matters, by weight or by a feature's time, it reads whole lists. Holds only scratch memory.
class EdgeFilter {
 public:
  struct Conditions {
    const Exclusions& excluded;
    std::optional<ValueTable> times;  ///< If any, Hop::limits apply to these.

    [[nodiscard]] bool is_open() const { return excluded.pairs.empty() && !times; }
  };

  /// As Source::pick, with no hop announced.
  [[nodiscard]] Picks pick(Source& source, const Hop& hop, const Conditions& conditions);

 private:
  class Job;

  Scratch<std::uint32_t> ends_;
  Scratch<Key> neighbors_;
  EdgeValues values_;
};

}  // namespace shoal
