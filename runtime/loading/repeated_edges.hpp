#pragma once

#include "runtime/loading/existing_graph.hpp"
#include "runtime/writes/router.hpp"

namespace shoal {

/// Tells whether a table's edges were loaded before, by looking a few of them up in the graph.
class RepeatedEdges {
 public:
  explicit RepeatedEdges(const ExistingGraph& existing) : existing_(existing) {}

  /// Takes the table's next chunk of one type.
  void add(std::size_t edge_type, const EdgeArrays& edges);

  /// Whether the graph has every edge that is looked up, with its weight and its time.
  [[nodiscard]] bool are_all_present() const;

 private:
  struct Edge {
    std::size_t type;
    Key source;
    Key destination;
    float weight;
    std::int64_t time;
  };

  [[nodiscard]] bool is_present(const Edge& edge) const;

  const ExistingGraph& existing_;
  std::vector<Edge> picked_;
  bool has_new_type_ = false;
};

}  // namespace shoal
