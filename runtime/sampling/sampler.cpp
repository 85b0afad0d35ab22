#include "runtime/sampling/sampler.hpp"

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "runtime/metrics/meters.hpp"
#include "runtime/sampling/node_set.hpp"
#include "runtime/sampling/sample_plan.hpp"

namespace shoal {
namespace {

template <class T>
void append(Scratch<T>& column, std::span<const T> values) {
  std::ranges::copy(values, column.extend(values.size()).begin());
}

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

/// Repeats each node's place once for each edge picked for it.
void record_targets(std::size_t first_place, const Picks& picks, Scratch<std::uint32_t>& targets) {
  // Writing a fixed run, which the next node overwrites, avoids a mispredicted loop a node.
  constexpr std::size_t run = 16;
  std::uint32_t* out = targets.room_for(picks.neighbors.size() + run);
  auto place = static_cast<std::uint32_t>(first_place);
  std::size_t begin = 0;
  for (const std::size_t end : picks.ends) {
    std::fill_n(out + begin, run, place);
    if (end > begin + run) std::fill(out + begin + run, out + end, place);
    begin = end;
    ++place;
  }
  targets.extend(begin);
}

}  // namespace

struct Sampler::Found {
  std::vector<NodeSet> nodes;
  std::vector<EdgeScratch> edges;
};

class Sampler::BatchJob {
 public:
  BatchJob(Source& source, const SampleOptions& options, Found& found)
      : source_(source),
        schema_(source.schema()),
        options_(options),
        control_(source.control()),
        plan_(plan_sample(source.view(), options, control_)),
        found_(found),
        frontiers_(schema_.node_types.size()) {
    batch_.version = source.version();
    batch_.nodes.resize(schema_.node_types.size());
    batch_.edges.resize(schema_.edge_types.size());
    found_.nodes.resize(batch_.nodes.size());
    found_.edges.resize(batch_.edges.size());
    const Totals& totals = source.view().totals(control_);
    for (std::size_t type = 0; type < found_.nodes.size(); ++type) {
      found_.nodes[type].reset(totals.nodes[type]);
    }
    for (EdgeScratch& edges : found_.edges) edges.reset();
  }

  Batch run(std::span<const Key> seeds, const BatchKey& key) && {
    measure(control_.meters(), stage::sample, [&] { follow_edges(seeds, key); });
    for (std::size_t type = 0; type < batch_.nodes.size(); ++type) finish_nodes(type);
    for (std::size_t type = 0; type < batch_.edges.size(); ++type) finish_edges(type);
    return std::move(batch_);
  }

 private:
  void follow_edges(std::span<const Key> seeds, const BatchKey& key) {
    source_.require_nodes(plan_.seed_type, seeds);
    for (std::size_t first = 0; first < seeds.size(); first += block_keys) {
      control_.checkpoint();
      found_.nodes[plan_.seed_type].add_seeds(block_at(seeds, first));
    }
    advance();
    const Draws draws = draws_for(Purpose::batch, key.seed).with(key.epoch).with(key.batch);
    for (std::size_t hop = 0; hop < plan_.hops; ++hop) {
      for (BatchEdges& edges : batch_.edges) edges.per_hop.push_back(0);
      for_each_sweep(hop, draws, [&](const Hop& sweep, std::size_t) { source_.announce(sweep); });
      for_each_sweep(hop, draws,
                     [&](const Hop& sweep, std::size_t first) { expand(sweep, first); });
      advance();
    }
  }

  /// The places of the nodes that the last hop reached first.
  struct Frontier {
    std::size_t begin = 0;
    std::size_t end = 0;
  };

  void advance() {
    for (std::size_t type = 0; type < frontiers_.size(); ++type) {
      frontiers_[type] = {frontiers_[type].end, found_.nodes[type].keys().size()};
      batch_.nodes[type].per_hop.push_back(frontiers_[type].end - frontiers_[type].begin);
    }
  }

  /// Calls `use` with each sweep of a hop, and the place of its first node.
  void for_each_sweep(std::size_t hop, Draws draws, const auto& use) {
    for (std::size_t type = 0; type < found_.edges.size(); ++type) {
      const PickRule rule = plan_.rules[type][hop];
      if (rule.fanout == 0) continue;
      const std::size_t targets = schema_.edge_types[type].destination;
      const auto [begin, end] = frontiers_[targets];
      for (std::size_t first = begin; first < end; first += sweep_keys) {
        use(Hop{.edge_type = type,
                .rule = rule,
                .draws = draws.with(hop).with(type),
                .keys = block_at(found_.nodes[targets].keys().first(end), first, sweep_keys),
                .edge_ids = options_.edge_ids || !plan_.edge_features[type].empty(),
                .weights = options_.edge_weights,
                .edges_max = batch_edges_max - edge_count_},
            first);
      }
    }
  }

  void expand(const Hop& sweep, std::size_t first_place) {
    const Picks picks = source_.pick(sweep);
    EdgeScratch& out = found_.edges[sweep.edge_type];
    NodeSet& sources = found_.nodes[schema_.edge_types[sweep.edge_type].source];
    edge_count_ += picks.neighbors.size();
    batch_.edges[sweep.edge_type].per_hop.back() += picks.neighbors.size();
    record_targets(first_place, picks, out.targets);
    for (std::size_t done = 0; done < picks.neighbors.size(); done += 8 * block_keys) {
      control_.checkpoint();
      const auto neighbors = block_at(picks.neighbors, done, 8 * block_keys);
      sources.place(neighbors, out.neighbors.extend(neighbors.size()).data());
    }
    append(out.ids, picks.edge_ids);
    append(out.weights, picks.weights);
  }

  std::vector<NamedArray> gather(ValueTable table, const std::vector<std::size_t>& wanted,
                                 const FeatureList& features, std::span<const Key> keys) const {
    std::vector<NamedArray> arrays;
    for (const std::size_t feature : wanted) {
      table.feature = feature;
      Array rows;
      measure(control_.meters(), stage::features,
              [&] { rows = source_.rows(table, keys, options_.fill); });
      arrays.push_back({features.items[feature].name, std::move(rows)});
    }
    return arrays;
  }

  void finish_nodes(std::size_t type) {
    const auto keys = found_.nodes[type].keys();
    BatchNodes& nodes = batch_.nodes[type];
    nodes.keys = source_.pool().copy_of(keys);
    if (options_.string_ids && schema_.node_types[type].id_kind == IdKind::string) {
      nodes.string_ids = source_.rows({ValueTable::Kind::string_ids, type}, keys, {});
    }
    nodes.features = gather({ValueTable::Kind::node_feature, type}, plan_.node_features[type],
                            schema_.node_types[type].features, keys);
  }

  void finish_edges(std::size_t type) {
    const EdgeScratch& found = found_.edges[type];
    BatchEdges& edges = batch_.edges[type];
    BufferPool& pool = source_.pool();
    edges.count = found.neighbors.size();
    edges.index = pool.take(2 * edges.count * sizeof(std::int64_t));
    std::int64_t* index = edges.index.as<std::int64_t>().data();
    std::ranges::copy(found.neighbors.span(), index);
    std::ranges::copy(found.targets.span(), index + edges.count);
    if (options_.edge_ids) edges.ids = pool.copy_of(found.ids.span());
    if (options_.edge_weights) edges.weights = pool.copy_of(found.weights.span());
    edges.features = gather({ValueTable::Kind::edge_feature, type}, plan_.edge_features[type],
                            schema_.edge_types[type].features, found.ids.span());
  }

  Source& source_;
  const Schema& schema_;
  const SampleOptions& options_;
  Control& control_;
  SamplePlan plan_;
  Found& found_;
  std::vector<Frontier> frontiers_;
  std::size_t edge_count_ = 0;
  Batch batch_;
};

Sampler::Sampler() : found_(std::make_unique<Found>()) {}
Sampler::Sampler(Sampler&&) noexcept = default;
Sampler& Sampler::operator=(Sampler&&) noexcept = default;
Sampler::~Sampler() = default;

Batch Sampler::sample(Source& source, const SampleQuery& query) {
  return BatchJob(source, query.options, *found_).run(query.seeds, query.key);
}

Neighbors sample_neighbors(Source& source, const NeighborsQuery& query) {
  Hop hop{.edge_type = source.schema().edge_type(query.edge_type),
          .direction = query.outgoing ? Direction::out : Direction::in,
          .rule = {query.fanout, query.weighted, query.replace},
          .edge_ids = true,
          .weights = true};
  hop.draws = draws_for(Purpose::one_hop, query.seed).with(hop.edge_type);
  check_rule(hop.rule, source.view(), hop.edge_type, source.control());
  BufferPool& pool = source.pool();
  const Buffer offsets = pool.take((query.keys.size() + 1) * sizeof(std::uint64_t));
  std::uint64_t* next_offset = offsets.as<std::uint64_t>().data();
  *next_offset++ = 0;
  Scratch<std::uint64_t> inputs;
  Scratch<Key> neighbors;
  EdgeScratch edges;
  for (std::size_t first = 0; first < query.keys.size(); first += sweep_keys) {
    hop.keys = block_at(std::span(query.keys), first, sweep_keys);
    hop.inputs = inputs.reset(hop.keys.size());
    std::iota(inputs.data(), inputs.data() + inputs.size(), first);
    hop.edges_max = batch_edges_max - neighbors.size();
    const Picks picks = source.pick(hop);
    for (const std::size_t end : picks.ends) *next_offset++ = neighbors.size() + end;
    append(neighbors, picks.neighbors);
    append(edges.ids, picks.edge_ids);
    append(edges.weights, picks.weights);
  }
  return {offsets, pool.copy_of(neighbors.span()), pool.copy_of(edges.weights.span()),
          pool.copy_of(edges.ids.span())};
}

}  // namespace shoal
