#include "runtime/sampling/sampler.hpp"

#include <algorithm>
#include <span>
#include <vector>

#include "runtime/metrics/meters.hpp"
#include "runtime/sampling/column_groups.hpp"
#include "runtime/sampling/layer_budget.hpp"
#include "runtime/sampling/seeding.hpp"
#include "runtime/sampling/snapshot_view.hpp"

namespace shoal {

struct Sampler::Found {
  std::vector<ReachedNodes> nodes;
  std::vector<FoundEdges> edges;
  EdgeFilter filter;
  std::vector<LayerBudget> budgets;
  Scratch<std::int64_t> limits;
  Scratch<std::int64_t> since;
  Scratch<std::uint64_t> trees;
  Scratch<Key> true_keys;
  Scratch<std::uint32_t> kept;
};

class Sampler::BatchJob {
 public:
  BatchJob(Source& source, const SampleQuery& query, Found& found)
      : source_(source),
        schema_(source.schema()),
        query_(query),
        options_(query.options),
        control_(source.control()),
        plan_(plan_sample(source.view(), options_, control_)),
        found_(found),
        frontiers_(schema_.node_types.size()) {
    batch_.version = source.version();
    batch_.nodes.resize(schema_.node_types.size());
    batch_.edges.resize(schema_.edge_types.size());
    found_.nodes.resize(batch_.nodes.size());
    found_.edges.resize(batch_.edges.size());
    // A filter looks things up by key.
    const bool may_filter =
        !plan_.excluded_from.empty() || !plan_.reverses_excluded_from.empty() ||
        std::ranges::any_of(plan_.times.of_edges, &std::optional<ValueTable>::has_value);
    copied_ = may_filter ? nullptr : source.view().local_snapshot();
    dense_ = copied_ != nullptr ? copied_->dense_copier().copy() : nullptr;
    if (dense_ != nullptr)
      by_number_ = open_snapshot(source.view(), dense_->snapshot(), source.work(), control_);
    const Totals& totals =
        dense_ != nullptr ? dense_->snapshot().totals() : source.view().totals(control_);
    for (std::size_t type = 0; type < found_.nodes.size(); ++type) {
      found_.nodes[type].reset(totals.nodes[type], plan_.is_disjoint);
    }
    for (FoundEdges& edges : found_.edges) edges.reset();
    found_.budgets.resize(options_.layerwise ? found_.nodes.size() : 0);
    for (std::size_t type = 0; type < found_.budgets.size(); ++type)
      found_.budgets[type].reset(totals.nodes[type]);
  }

  Batch run() && {
    measure(control_.meters(), stage::sample, [&] {
      seeding_ = collect_seeds(source_, query_, plan_, found_.nodes, dense_);
      advance();
      options_.layerwise ? add_layers() : follow_edges();
      if (options_.layerwise || options_.subgraph == Subgraph::induced) induce();
      if (copied_ != nullptr && dense_ == nullptr)
        copied_->dense_copier().count_sampled(*copied_, edge_count_, control_);
    });
    for (std::size_t type = 0; type < batch_.nodes.size(); ++type) finish_nodes(type);
    for (std::size_t type = 0; type < batch_.edges.size(); ++type) finish_edges(type);
    batch_.link_sources = seeding_.link_sources;
    batch_.link_destinations = seeding_.link_destinations;
    return std::move(batch_);
  }

 private:
  /// The places of the nodes that the last hop reached first.
  struct Frontier {
    std::size_t begin = 0;
    std::size_t end = 0;
  };

  void follow_edges() {
    bool is_filtered = false;
    for (std::size_t type = 0; type < found_.edges.size(); ++type)
      is_filtered = is_filtered || !conditions_of(type).is_open();
    for (std::size_t hop = 0; hop < plan_.hops; ++hop) {
      for (BatchEdges& edges : batch_.edges) edges.per_hop.push_back(0);
      if (!is_filtered)
        for_each_sweep(hop, [&](const Hop& sweep, std::size_t) { source_.announce(sweep); });
      for_each_sweep(hop, [&](const Hop& sweep, std::size_t first) { expand(sweep, first); });
      advance();
    }
  }

  void add_layers() {
    for (std::size_t hop = 0; hop < plan_.hops; ++hop) {
      for_each_sweep(hop, [&](Hop sweep, std::size_t) {
        sweep.edge_ids = sweep.weights = sweep.times = false;
        found_.budgets[schema_.edge_types[sweep.edge_type].source].add(pick(sweep));
      });
      for (std::size_t type = 0; type < found_.nodes.size(); ++type) {
        NodeSet& sampled = found_.nodes[type].shared();
        const Draws draws = draws_for(Purpose::layers, query_.key).with(hop).with(type);
        sampled.add_seeds(found_.budgets[type].draw(plan_.layer_sizes[type][hop], sampled, draws));
      }
      advance();
    }
  }

  void advance() {
    for (std::size_t type = 0; type < frontiers_.size(); ++type) {
      frontiers_[type] = {frontiers_[type].end, found_.nodes[type].keys().size()};
      batch_.nodes[type].per_hop.push_back(frontiers_[type].end - frontiers_[type].begin);
    }
  }

  [[nodiscard]] EdgeFilter::Conditions conditions_of(std::size_t type) const {
    return {seeding_.excluded[type], plan_.times.of_edges[type]};
  }

  /// A sweep over the nodes at some places, with all but its rule and its draws.
  [[nodiscard]] Hop sweep_of(std::size_t type, std::size_t first, std::size_t count) {
    const EdgeType& edges = schema_.edge_types[type];
    const ReachedNodes& targets = found_.nodes[edges.destination];
    Hop sweep{.edge_type = type,
              .keys = targets.keys().subspan(first, count),
              .edge_ids = options_.edge_ids || !plan_.edge_features[type].empty(),
              .weights = options_.edge_weights,
              .times = options_.edge_times && edges.timed,
              .edges_max = batch_edges_max - edge_count_};
    if (plan_.is_disjoint) sweep.inputs = targets.trees().subspan(first, count);
    if (plan_.is_limited[type]) {
      sweep.limits = found_.limits.reset(count);
      std::ranges::transform(sweep.inputs, found_.limits.data(),
                             [&](std::size_t tree) { return seeding_.times[tree]; });
      sweep.since = found_.since.reset(query_.since.empty() ? 0 : count);
      for (std::size_t i = 0; i < sweep.since.size(); ++i)
        found_.since.data()[i] = query_.since[seeding_.inputs[sweep.inputs[i]]];
    }
    return sweep;
  }

  /// Calls `use` with each sweep of a hop, and the place of its first node.
  void for_each_sweep(std::size_t hop, const auto& use) {
    for (std::size_t type = 0; type < found_.edges.size(); ++type) {
      if (plan_.rules[type][hop].fanout == 0) continue;
      const auto [begin, end] = frontiers_[schema_.edge_types[type].destination];
      for (std::size_t first = begin; first < end; first += sweep_keys) {
        Hop sweep = sweep_of(type, first, std::min(sweep_keys, end - first));
        sweep.rule = plan_.rules[type][hop];
        sweep.draws = draws_for(Purpose::batch, query_.key).with(hop).with(type);
        use(sweep, first);
      }
    }
  }

  [[nodiscard]] Picks pick(Hop sweep) {
    if (dense_ == nullptr)
      return found_.filter.pick(source_, sweep, conditions_of(sweep.edge_type));
    sweep.true_keys = found_.true_keys.reset(sweep.keys.size());
    dense_->to_keys(schema_.edge_types[sweep.edge_type].destination, sweep.keys,
                    found_.true_keys.data());
    return by_number_->pick(sweep);
  }

  /// For a table of nodes, `keys` are those of all the batch's nodes of its type.
  [[nodiscard]] Array rows_of(const ValueTable& table, std::span<const Key> keys,
                              const Fill& fill) const {
    // The cache of rows from disk knows nodes by their keys.
    if (dense_ != nullptr && table.kind != ValueTable::Kind::edge_feature &&
        dense_->has(table.id()) && !SegmentFile::exceed_memory())
      return by_number_->rows(table, found_.nodes[table.type].keys(), fill);
    return source_.rows(table, keys, fill);
  }

  /// The tree of each edge, by its target's place. There are none unless the batch is disjoint.
  [[nodiscard]] std::span<const std::uint64_t> trees_of(std::size_t edge_type,
                                                        std::span<const std::uint32_t> targets) {
    const auto trees = found_.trees.reset(plan_.is_disjoint ? targets.size() : 0);
    const auto tree_of = found_.nodes[schema_.edge_types[edge_type].destination].trees();
    for (std::size_t i = 0; i < trees.size(); ++i) trees[i] = tree_of[targets[i]];
    return trees;
  }

  void expand(const Hop& sweep, std::size_t first_place) {
    const Picks picks = pick(sweep);
    const EdgeType& type = schema_.edge_types[sweep.edge_type];
    FoundEdges& out = found_.edges[sweep.edge_type];
    edge_count_ += picks.neighbors.size();
    batch_.edges[sweep.edge_type].per_hop.back() += picks.neighbors.size();
    out.add_targets(first_place, picks);
    for (std::size_t done = 0; done < picks.neighbors.size(); done += 8 * block_keys) {
      control_.checkpoint();
      const auto neighbors = block_at(picks.neighbors, done, 8 * block_keys);
      const auto trees = trees_of(
          sweep.edge_type, out.targets.span().subspan(out.neighbors.size(), neighbors.size()));
      found_.nodes[type.source].place(neighbors, trees,
                                      out.neighbors.extend(neighbors.size()).data());
    }
    out.values.append(picks);
  }

  /// Replaces the sampled edges with all that join the sampled nodes.
  void induce() {
    edge_count_ = 0;
    for (ReachedNodes& nodes : found_.nodes) nodes.prepare_to_find();
    for (std::size_t type = 0; type < found_.edges.size(); ++type) {
      found_.edges[type].reset();
      const EdgeType& edges = schema_.edge_types[type];
      const std::size_t targets =
          found_.nodes[edges.source].keys().empty() ? 0 : frontiers_[edges.destination].end;
      constexpr std::size_t lists_at_once = 512;  // So that their edges stay in the cache.
      const std::size_t step =
          source_.view().local_snapshot() != nullptr ? lists_at_once : block_keys;
      for (std::size_t first = 0; first < targets; first += step)
        keep_induced(sweep_of(type, first, std::min(step, targets - first)), first);
    }
  }

  void keep_induced(Hop sweep, std::size_t first_place) {
    ReachedNodes& sources = found_.nodes[schema_.edge_types[sweep.edge_type].source];
    if (options_.layerwise) {
      sweep.rule = {LayerBudget::fanout};
      sweep.draws = draws_for(Purpose::batch, query_.key).with(plan_.hops).with(sweep.edge_type);
    }
    sweep.keep = [&](std::size_t i, std::span<const Key> neighbors, std::uint32_t* kept) {
      return sources.filter(neighbors, plan_.is_disjoint ? sweep.inputs[i] : 0, kept);
    };
    const Picks picks = pick(sweep);
    FoundEdges& out = found_.edges[sweep.edge_type];
    const std::size_t before = out.neighbors.size();
    out.add_targets(first_place, picks);
    const auto targets = out.targets.span().subspan(before);
    const auto places = out.neighbors.extend(targets.size());
    sources.find(picks.neighbors, trees_of(sweep.edge_type, targets), places.data());
    if (std::ranges::count(places, NodeSet::absent) == 0) {
      out.values.append(picks);
    } else {
      const auto kept = found_.kept.reset(places.size());
      std::size_t count = 0;
      for (std::size_t edge = 0; edge < places.size(); ++edge) {
        places[count] = places[edge];
        targets[count] = targets[edge];
        kept[count] = static_cast<std::uint32_t>(edge);
        count += places[edge] != NodeSet::absent ? 1 : 0;
      }
      out.neighbors.reset(before + count);
      out.targets.reset(before + count);
      out.values.append(picks, kept.first(count));
    }
    edge_count_ += out.neighbors.size() - before;
  }

  std::vector<NamedArray> gather(ValueTable table, const std::vector<std::size_t>& wanted,
                                 const FeatureList& features, std::span<const Key> keys) const {
    std::vector<NamedArray> arrays;
    for (const std::size_t feature : wanted) {
      table.feature = feature;
      Array rows;
      measure(control_.meters(), stage::features, [&] {
        rows = rows_of(table, keys, fill_for(options_, features.items[feature].name));
      });
      arrays.push_back({features.items[feature].name, std::move(rows)});
    }
    return arrays;
  }

  void finish_nodes(std::size_t type) {
    const auto found = found_.nodes[type].keys();
    BatchNodes& nodes = batch_.nodes[type];
    nodes.keys = source_.pool().take(found.size_bytes());
    const auto keys = nodes.keys.as<Key>();
    if (dense_ != nullptr) {
      dense_->to_keys(type, found, keys.data());
    } else {
      std::ranges::copy(found, keys.begin());
    }
    if (plan_.is_disjoint) {
      nodes.trees = source_.pool().take(keys.size_bytes());
      std::ranges::transform(found_.nodes[type].trees(), nodes.trees.as<std::uint64_t>().begin(),
                             [&](std::size_t tree) { return seeding_.inputs[tree]; });
    }
    if (options_.string_ids && schema_.node_types[type].id_kind == IdKind::string) {
      nodes.string_ids = rows_of({ValueTable::Kind::string_ids, type}, keys, {});
    }
    nodes.features = gather({ValueTable::Kind::node_feature, type}, plan_.node_features[type],
                            schema_.node_types[type].features, keys);
    for (const auto& [name, kind] : column_groups) {
      if (std::ranges::count(plan_.column_groups, name) == 0 ||
          schema_.node_types[type].columns(kind).empty())
        continue;
      const auto read = [&](const ValueTable& table, const Fill& fill) {
        return rows_of(table, keys, fill);
      };
      NamedArray& group = nodes.features.emplace_back(NamedArray{std::string(name), {}});
      measure(control_.meters(), stage::features, [&, own = kind] {
        group.values = read_column_group(source_, type, own, keys.size(), true, read);
      });
    }
  }

  void finish_edges(std::size_t type) {
    if (options_.subgraph != Subgraph::directional) batch_.edges[type].per_hop.clear();
    const auto reverse =
        options_.subgraph == Subgraph::bidirectional ? schema_.reverse_of(type) : std::nullopt;
    if (!reverse) return write_edges(type, found_.edges[type], true);
    write_edges(type, both_ways(found_.edges[type], found_.edges[*reverse]), reverse == type);
  }

  void write_edges(std::size_t type, const FoundEdges& found, bool with_values) {
    BatchEdges& edges = batch_.edges[type];
    BufferPool& pool = source_.pool();
    edges.count = found.neighbors.size();
    edges.index = pool.take(2 * edges.count * sizeof(std::int64_t));
    std::int64_t* index = edges.index.as<std::int64_t>().data();
    std::ranges::copy(found.neighbors.span(), index);
    std::ranges::copy(found.targets.span(), index + edges.count);
    if (!with_values) return;
    const EdgeValues& values = found.values;
    if (options_.edge_ids) edges.ids = pool.copy_of(values.ids.span());
    if (options_.edge_weights) edges.weights = pool.copy_of(values.weights.span());
    if (options_.edge_times && schema_.edge_types[type].timed)
      edges.times = pool.copy_of(values.times.span());
    edges.features = gather({ValueTable::Kind::edge_feature, type}, plan_.edge_features[type],
                            schema_.edge_types[type].features, values.ids.span());
  }

  Source& source_;
  const Schema& schema_;
  const SampleQuery& query_;
  const SampleOptions& options_;
  Control& control_;
  SamplePlan plan_;
  Found& found_;
  const Snapshot* copied_ = nullptr;  // If the sample could use its dense copy.
  const DenseCopy* dense_ = nullptr;  // If so, `found_` has the nodes' numbers and not their keys.
  std::unique_ptr<Source> by_number_;
  Seeding seeding_;
  std::vector<Frontier> frontiers_;
  std::size_t edge_count_ = 0;
  Batch batch_;
};

Sampler::Sampler() : found_(std::make_unique<Found>()) {}
Sampler::Sampler(Sampler&&) noexcept = default;
Sampler& Sampler::operator=(Sampler&&) noexcept = default;
Sampler::~Sampler() = default;

Batch Sampler::sample(Source& source, const SampleQuery& query) {
  return BatchJob(source, query, *found_).run();
}

}  // namespace shoal
