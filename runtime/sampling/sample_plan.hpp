#pragma once

#include <vector>

#include "runtime/sampling/times.hpp"

namespace shoal {

/// SampleOptions with their names resolved against one version.
struct SamplePlan {
  std::size_t seed_type = 0;
  std::size_t hops = 0;
  std::vector<std::vector<PickRule>> rules;             ///< By edge type, then hop.
  std::vector<std::vector<std::size_t>> node_features;  ///< By node type: indexes of features.
  std::vector<std::vector<std::size_t>> edge_features;  ///< By edge type.
  std::vector<std::string> column_groups;               ///< Those of the features that name one.

  std::vector<std::vector<std::size_t>> layer_sizes;  ///< If layerwise: by node type, then hop.

  bool is_disjoint = false;
  bool is_temporal = false;
  TimeTables times;
  std::vector<bool> is_limited;  ///< By edge type: whether time limits its edges.

  bool is_around_links = false;
  std::size_t link_destination = 0;  ///< A node type. That of the sources is `seed_type`.
  std::size_t link_type = 0;         ///< Only if the links are strict, excluded or historical.
  std::vector<std::size_t> excluded_from;  ///< Edge types, as are the next.
  std::vector<std::size_t> reverses_excluded_from;

  /// Whether the sample judges a type's edges by the times that they were written with.
  [[nodiscard]] bool has_own_times(const Schema& schema, std::size_t edge_type) const {
    return schema.edge_types[edge_type].timed && is_limited[edge_type] &&
           !times.of_edges[edge_type];
  }

  /// Throws unless that many seeds, links' destinations and times go together.
  void check_inputs(std::size_t seeds, std::size_t destinations, std::size_t seed_times) const;
};

/// Throws for everything that can be wrong with a query but its seeds.
[[nodiscard]] SamplePlan plan_sample(const View& view, const SampleOptions& options,
                                     Control& control);

/// Refuses a fanout below -1, and weighted sampling of a type with negative weights.
void check_rule(const PickRule& rule, const View& view, std::size_t edge_type, Control& control);

}  // namespace shoal
