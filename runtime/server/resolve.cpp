#include "runtime/server/resolve.hpp"

#include <algorithm>
#include <span>

#include "runtime/cluster/cluster_view.hpp"
#include "runtime/graph/rows.hpp"
#include "runtime/sampling/listing.hpp"
#include "runtime/writes/removal.hpp"
#include "runtime/writes/shares.hpp"
#include "runtime/writes/write_plan.hpp"

namespace shoal {
namespace {

void check_ids(const RowRuns& runs, std::size_t type, Source& graph) {
  // A small write asks once, and a spilled one holds one partition at a time.
  const std::uint32_t partitions = graph.view().layout().partitions;
  const bool is_spilled = std::ranges::any_of(runs, [](auto& run) { return !!run.spilled.batch; });
  const std::uint32_t step = is_spilled ? 1 : partitions;
  for (std::uint32_t first = 0; !runs.empty() && first < partitions; first += step) {
    ShareReader reader;
    FeatureRecords ids;
    for (const RowRun& run : runs) {
      for (std::uint32_t partition = first; partition < first + step; ++partition) {
        const RowShare share = reader.read(run, partition);
        std::ranges::copy(share.keys, back_inserter(ids.keys));
        for (std::size_t i = 0; i < share.keys.size(); ++i) ids.values.push_back(share.value(i));
      }
    }
    const Array found = graph.rows({ValueTable::Kind::string_ids, type}, ids.keys, {});
    const ArrayView known = found.view();
    for (std::size_t i = 0; i < ids.keys.size(); ++i) {
      if (!known[i].empty() && known[i] != ids.values[i])
        fail_id_collision(known[i], ids.values[i]);
    }
  }
}

Buffer all_keys(const std::string& type, Source& graph) {
  return NodeLister().list(graph, {.node_type = type, .any_order = true});
}

std::vector<Key> expired_nodes(const NodeChanges& changes, std::size_t type, Source& graph) {
  const NodeType& nodes = graph.schema().node_types[type];
  const auto feature = expiry_feature(changes, nodes);
  if (!feature) return {};
  const Buffer all = all_keys(nodes.name, graph);
  const auto keys = all.as<Key>();
  const ValueTable table{ValueTable::Kind::node_feature, type, *feature};
  // A node with no time reads as two different fills.
  const Array times = graph.rows(table, keys, std::int64_t{0});
  const Array again = graph.rows(table, keys, std::int64_t{1});
  const ArrayView first = times.view();
  const ArrayView second = again.view();
  std::vector<Key> expired;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (first[i] == second[i] && time_in(first[i]) < changes.expired_before)
      expired.push_back(keys[i]);
  }
  return expired;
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

  /// Each server finds them in its own lists, but not their features.
  void of_expiry(std::size_t type, std::int64_t before) {
    const EdgeType& edges = graph_.schema().edge_types[type];
    if (!edges.timed || edges.features.items.empty() ||
        before == std::numeric_limits<std::int64_t>::min()) {
      return;
    }
    const Buffer sources = all_keys(edges.name.to_string(), graph_);
    find(type, Direction::out, sources.as<Key>(), [](const EdgeEnds&) { return true; }, before - 1);
  }

  std::vector<std::vector<EdgeEnds>> finish() && { return std::move(removed_); }

 private:
  void find(std::size_t type, Direction direction, std::span<const Key> owners,
            const auto& is_removed, std::optional<std::int64_t> latest = {}) {
    for (std::size_t first = 0; first < owners.size(); first += block_keys) {
      const auto keys = block_at(owners, first);
      const std::vector<std::int64_t> limits(latest ? keys.size() : 0, latest.value_or(0));
      const Picks picks = graph_.pick({.edge_type = type,
                                       .direction = direction,
                                       .keys = keys,
                                       .inputs = keys.first(limits.size()),
                                       .limits = limits,
                                       .edge_ids = true});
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

std::vector<std::vector<EdgeEnds>> resolve_write(const Write& write, const SnapshotPtr& current,
                                                 const std::shared_ptr<Link>& link,
                                                 Control& control) {
  const ClusterView view(link, {current->version(), {current, &current->schema()}});
  Workspace work;
  const auto source = view.open(work, control);
  Source& graph = *source;
  const Schema& schema = graph.schema();
  const WritePlan plan = plan_write(schema, write);
  EdgeFinder finder(graph);
  for (std::size_t i = 0; i < write.nodes.size(); ++i) {
    const std::size_t type = plan.nodes[i].type;
    if (type >= schema.node_types.size()) continue;
    check_ids(write.nodes[i].string_ids, type, graph);
    finder.of_nodes(type, write.nodes[i].removed);
    finder.of_nodes(type, expired_nodes(write.nodes[i], type, graph));
  }
  for (std::size_t i = 0; i < write.edges.size(); ++i) {
    const std::size_t type = plan.edges[i].type;
    if (type >= schema.edge_types.size()) continue;
    finder.of_pairs(type, write.edges[i].removed);
    if (const auto before = write.edges[i].expired_before) finder.of_expiry(type, *before);
  }
  return std::move(finder).finish();
}

}  // namespace shoal
