#include "runtime/sampling/sampler.hpp"

#include <optional>

#include "runtime/sampling/gather.hpp"
#include "runtime/sampling/node_set.hpp"
#include "runtime/sampling/sample_plan.hpp"

namespace shoal {
namespace {

struct EdgeScratch {
  Scratch<std::uint32_t> neighbors;  // Places in the batch.
  Scratch<std::uint32_t> targets;
  Scratch<std::uint64_t> ids;
  Scratch<float> weights;

  void reset() {
    neighbors.reset();
    targets.reset();
    ids.reset();
    weights.reset();
  }
};

}  // namespace

struct Sampler::Workspace {
  EdgePicker picker;
  Scratch<Draws> draws;

  std::vector<NodeSet> nodes;
  std::vector<EdgeScratch> edges;
};

class Sampler::BatchJob {
 public:
  BatchJob(const Snapshot& snapshot, const SampleOptions& options, Sampler& sampler,
           Control& control)
      : snapshot_(snapshot),
        schema_(snapshot.schema()),
        options_(options),
        plan_(plan_sample(snapshot, options)),
        work_(*sampler.workspace_),
        pool_(sampler.pool_),
        control_(control),
        readers_(schema_.edge_types.size()) {
    batch_.version = snapshot.version();
    batch_.nodes.resize(schema_.node_types.size());
    batch_.edges.resize(schema_.edge_types.size());
    work_.nodes.resize(batch_.nodes.size());
    work_.edges.resize(batch_.edges.size());
    for (std::size_t type = 0; type < work_.nodes.size(); ++type) {
      work_.nodes[type].reset(snapshot.node_totals(type));
    }
    for (EdgeScratch& edges : work_.edges) edges.reset();
  }

  Batch run(std::span<const Key> seeds, const BatchKey& key) && {
    require_nodes(snapshot_, plan_.seed_type, seeds, control_);
    for (std::size_t first = 0; first < seeds.size(); first += block_keys) {
      control_.checkpoint();
      work_.nodes[plan_.seed_type].add_seeds(block_at(seeds, first));
    }
    std::vector<Frontier> frontiers(work_.nodes.size());
    advance(frontiers);

    const Draws draws = draws_for(Purpose::batch, key.seed).with(key.epoch).with(key.batch);
    for (std::size_t hop = 0; hop < plan_.hops; ++hop) {
      for (std::size_t type = 0; type < work_.edges.size(); ++type) {
        const std::size_t before = edge_count_;
        expand(type, plan_.rules[type][hop], frontiers[schema_.edge_types[type].destination],
               draws.with(hop).with(type));
        batch_.edges[type].per_hop.push_back(edge_count_ - before);
      }
      advance(frontiers);
    }

    const Gatherer gatherer(snapshot_, pool_, control_);
    for (std::size_t type = 0; type < batch_.nodes.size(); ++type) finish_nodes(type, gatherer);
    for (std::size_t type = 0; type < batch_.edges.size(); ++type) finish_edges(type, gatherer);
    return std::move(batch_);
  }

 private:
  /// The places of the nodes that the last hop reached first.
  struct Frontier {
    std::size_t begin = 0;
    std::size_t end = 0;
  };

  void advance(std::vector<Frontier>& frontiers) {
    for (std::size_t type = 0; type < frontiers.size(); ++type) {
      frontiers[type] = {frontiers[type].end, work_.nodes[type].keys().size()};
      batch_.nodes[type].per_hop.push_back(frontiers[type].end - frontiers[type].begin);
    }
  }

  void expand(std::size_t type, PickRule rule, Frontier frontier, Draws draws) {
    if (rule.fanout == 0 || frontier.begin == frontier.end) return;
    auto& cached = readers_[type];
    const EdgeReader& reader = cached ? *cached : cached.emplace(snapshot_, type, Direction::in);
    const NodeSet& targets = work_.nodes[schema_.edge_types[type].destination];
    NodeSet& sources = work_.nodes[schema_.edge_types[type].source];
    EdgeScratch& out = work_.edges[type];
    for (std::size_t first = frontier.begin; first < frontier.end; first += sweep_keys) {
      const auto keys = block_at(targets.keys().first(frontier.end), first, sweep_keys);
      const auto key_draws = work_.draws.reset(keys.size());
      std::ranges::transform(keys, key_draws.begin(), [&](Key key) { return draws.with(key); });
      work_.picker.pick(reader, {keys, key_draws, rule, batch_edges_max - edge_count_}, control_);

      const auto edges = work_.picker.edges();
      edge_count_ += edges.size();
      record_targets(first, keys.size(), out.targets);
      for (std::size_t done = 0; done < edges.size(); done += 8 * block_keys) {
        control_.checkpoint();
        const auto neighbors = block_at(work_.picker.neighbors(), done, 8 * block_keys);
        sources.place(neighbors, out.neighbors.extend(neighbors.size()).data());
      }
      if (options_.edge_ids || !plan_.edge_features[type].empty()) {
        reader.fetch_edge_ids(edges, out.ids.extend(edges.size()).data());
      }
      if (options_.edge_weights) {
        reader.fetch_weights(edges, out.weights.extend(edges.size()).data());
      }
    }
  }

  /// Repeats each node's place once for each edge picked for it.
  void record_targets(std::size_t first_place, std::size_t nodes,
                      Scratch<std::uint32_t>& targets) const {
    // Writing a fixed run, which the next node overwrites, avoids a mispredicted loop a node.
    constexpr std::size_t run = 16;
    std::uint32_t* out = targets.room_for(work_.picker.edges().size() + run);
    std::size_t begin = 0;
    for (std::size_t i = 0; i < nodes; ++i) {
      const auto place = static_cast<std::uint32_t>(first_place + i);
      const std::size_t end = work_.picker.end_of(i);
      std::fill_n(out + begin, run, place);
      if (end > begin + run) std::fill(out + begin + run, out + end, place);
      begin = end;
    }
    targets.extend(begin);
  }

  void finish_nodes(std::size_t type, const Gatherer& gatherer) {
    const auto keys = work_.nodes[type].keys();
    BatchNodes& nodes = batch_.nodes[type];
    nodes.keys = pool_.copy_of(keys);
    if (options_.string_ids && schema_.node_types[type].id_kind == IdKind::string) {
      nodes.string_ids = gatherer.string_ids(type, keys);
    }
    for (const std::size_t feature : plan_.node_features[type]) {
      nodes.features.push_back(gatherer.node_feature(type, feature, keys, options_.fill));
    }
  }

  void finish_edges(std::size_t type, const Gatherer& gatherer) {
    const EdgeScratch& found = work_.edges[type];
    BatchEdges& edges = batch_.edges[type];
    edges.count = found.neighbors.size();
    edges.index = pool_.take(2 * edges.count * sizeof(std::int64_t));
    std::int64_t* index = edges.index.as<std::int64_t>().data();
    std::ranges::copy(found.neighbors.span(), index);
    std::ranges::copy(found.targets.span(), index + edges.count);
    if (options_.edge_ids) edges.ids = pool_.copy_of(found.ids.span());
    if (options_.edge_weights) edges.weights = pool_.copy_of(found.weights.span());
    for (const std::size_t feature : plan_.edge_features[type]) {
      edges.features.push_back(
          gatherer.edge_feature(type, feature, found.ids.span(), options_.fill));
    }
  }

  const Snapshot& snapshot_;
  const Schema& schema_;
  const SampleOptions& options_;
  SamplePlan plan_;
  Workspace& work_;
  BufferPool& pool_;
  Control& control_;
  std::vector<std::optional<EdgeReader>> readers_;
  std::size_t edge_count_ = 0;
  Batch batch_;
};

Sampler::Sampler(BufferPool pool)
    : pool_(std::move(pool)), workspace_(std::make_unique<Workspace>()) {}
Sampler::Sampler(Sampler&&) noexcept = default;
Sampler& Sampler::operator=(Sampler&&) noexcept = default;
Sampler::~Sampler() = default;

Batch Sampler::sample(const Snapshot& snapshot, const SampleQuery& query, Control& control) {
  return BatchJob(snapshot, query.options, *this, control).run(query.seeds, query.key);
}

Neighbors Sampler::neighbors(const Snapshot& snapshot, const NeighborsQuery& query,
                             Control& control) {
  const std::size_t type = snapshot.schema().edge_type(query.edge_type);
  const PickRule rule{query.fanout, query.weighted, query.replace};
  check_rule(rule, snapshot, type);
  const EdgeReader reader(snapshot, type, query.outgoing ? Direction::out : Direction::in);
  const Draws draws = draws_for(Purpose::one_hop, query.seed).with(type);
  EdgePicker& picker = workspace_->picker;

  Neighbors found;
  found.offsets = pool_.take((query.keys.size() + 1) * sizeof(std::uint64_t));
  const auto offsets = found.offsets.as<std::uint64_t>();
  offsets[0] = 0;
  Scratch<Key> neighbors;
  EdgeScratch edges;
  for (std::size_t first = 0; first < query.keys.size(); first += sweep_keys) {
    const auto keys = block_at(std::span(query.keys), first, sweep_keys);
    const auto key_draws = workspace_->draws.reset(keys.size());
    for (std::size_t i = 0; i < keys.size(); ++i)
      key_draws[i] = draws.with(first + i).with(keys[i]);
    picker.pick(reader, {keys, key_draws, rule, batch_edges_max - neighbors.size()}, control);
    for (std::size_t i = 0; i < keys.size(); ++i) {
      offsets[first + i + 1] = neighbors.size() + picker.end_of(i);
    }
    const auto picked = picker.edges();
    std::ranges::copy(picker.neighbors(), neighbors.extend(picked.size()).begin());
    reader.fetch_edge_ids(picked, edges.ids.extend(picked.size()).data());
    reader.fetch_weights(picked, edges.weights.extend(picked.size()).data());
  }
  found.keys = pool_.copy_of(neighbors.span());
  found.edge_ids = pool_.copy_of(edges.ids.span());
  found.weights = pool_.copy_of(edges.weights.span());
  return found;
}

}  // namespace shoal
