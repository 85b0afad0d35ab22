#include "runtime/server/resolve.hpp"

#include <algorithm>
#include <span>

#include "runtime/writes/write_plan.hpp"

namespace shoal {
namespace {

void check_ids(const RowRuns& runs, std::size_t type, Source& graph) {
  for (const RowRun& run : runs) {
    const Array found = graph.rows({ValueTable::Kind::string_ids, type}, run.keys.as<Key>(), {});
    const ArrayView known = found.view();
    const ArrayView ids = run.values.view();
    for (std::size_t i = 0; i < ids.rows(); ++i) {
      if (!known[i].empty() && known[i] != ids[i]) fail_id_collision(known[i], ids[i]);
    }
  }
}

class EdgeFinder {
 public:
  explicit EdgeFinder(Source& graph) : graph_(graph), removed_(graph.schema().edge_types.size()) {}

  void of_nodes(std::size_t node_type, std::span<const Key> keys) {
    const auto all = [](const EdgeEnds&) { return true; };
    for (std::size_t type = 0; type < removed_.size(); ++type) {
      const EdgeType& ends = graph_.schema().edge_types[type];
      if (ends.destination == node_type) find(type, Direction::in, keys, all);
      if (ends.source == node_type) find(type, Direction::out, keys, all);
    }
  }

  void of_pairs(std::size_t type, std::vector<std::pair<Key, Key>> pairs) {
    std::ranges::sort(pairs);
    std::vector<Key> sources;
    for (const auto& [source, destination] : pairs) {
      if (sources.empty() || sources.back() != source) sources.push_back(source);
    }
    find(type, Direction::out, sources, [&](const EdgeEnds& edge) {
      return std::ranges::binary_search(pairs, std::pair(edge.source, edge.destination));
    });
  }

  std::vector<std::vector<EdgeEnds>> finish() && { return std::move(removed_); }

 private:
  void find(std::size_t type, Direction direction, std::span<const Key> all_keys,
            const auto& is_removed) {
    for (std::size_t first = 0; first < all_keys.size(); first += block_keys) {
      const auto keys = block_at(all_keys, first);
      const Picks picks =
          graph_.pick({.edge_type = type, .direction = direction, .keys = keys, .edge_ids = true});
      for (std::size_t i = 0, at = 0; i < keys.size(); ++i) {
        for (; at < picks.ends[i]; ++at) {
          EdgeEnds edge{picks.edge_ids[at], keys[i], picks.neighbors[at]};
          if (direction == Direction::in) std::swap(edge.source, edge.destination);
          if (is_removed(edge)) add(type, edge);
        }
      }
    }
  }

  void add(std::size_t type, const EdgeEnds& edge) {
    if (++count_ > removed_edges_max) {
      fail(Errc::limit_exceeded, "In a cluster, one write removes at most {} edges. Split it.",
           with_commas(removed_edges_max));
    }
    removed_[type].push_back(edge);
  }

  Source& graph_;
  std::vector<std::vector<EdgeEnds>> removed_;
  std::size_t count_ = 0;
};

}  // namespace

std::vector<std::vector<EdgeEnds>> resolve_write(const Write& write, Source& graph) {
  const Schema& schema = graph.schema();
  const WritePlan plan = plan_write(schema, write);
  EdgeFinder finder(graph);
  for (std::size_t i = 0; i < write.nodes.size(); ++i) {
    const std::size_t type = plan.nodes[i].type;
    if (type >= schema.node_types.size()) continue;
    check_ids(write.nodes[i].string_ids, type, graph);
    finder.of_nodes(type, write.nodes[i].removed);
  }
  for (std::size_t i = 0; i < write.edges.size(); ++i) {
    const std::size_t type = plan.edges[i].type;
    if (type < schema.edge_types.size()) finder.of_pairs(type, write.edges[i].removed);
  }
  return std::move(finder).finish();
}

}  // namespace shoal
