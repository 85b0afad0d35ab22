#include "runtime/sampling/sample_plan.hpp"

#include "runtime/core/error.hpp"
#include "runtime/core/nearest_name.hpp"
#include "runtime/sampling/layer_budget.hpp"

namespace shoal {
namespace {

template <class Type>
std::vector<std::vector<std::size_t>> find_features(const std::vector<Type>& types,
                                                    const std::vector<std::string>& names,
                                                    std::string_view kind) {
  std::vector<std::vector<std::size_t>> found(types.size());
  for (const std::string& name : names) {
    bool exists = false;
    for (std::size_t type = 0; type < types.size(); ++type) {
      if (const auto feature = types[type].features.find(name)) {
        found[type].push_back(*feature);
        exists = true;
      }
    }
    if (exists) continue;
    fail(Errc::unknown_feature, "The graph has no {} feature {}. {}", kind, quote(name),
         offer_names(name, feature_names(types)));
  }
  return found;
}

std::optional<std::size_t> find_reverse(const Schema& schema, std::size_t type,
                                        const std::string& name) {
  const EdgeType& forward = schema.edge_types[type];
  const auto leads_back = [&](const EdgeType& other) { return other.leads_back(forward); };
  const auto reverse = name.empty() ? schema.reverse_of(type) : schema.edge_type(name);
  if (reverse && !leads_back(schema.edge_types[*reverse])) {
    fail(Errc::invalid_argument, "Edges of type {} cannot be the reverses of {}.", quote(name),
         quote(forward.name.to_string()));
  }
  const bool is_guess = name.empty() && (!reverse || reverse == type);
  if (is_guess && std::ranges::count_if(schema.edge_types, leads_back) > 1) {
    fail(Errc::invalid_argument,
         "Several edge types could hold the reverses of {}. Name one as reverse_type.",
         quote(forward.name.to_string()));
  }
  return reverse;
}

/// The links that a model predicts between two tables are seldom a foreign key.
bool plan_links_of_tables(const Schema& schema, const LinkOptions& links, SamplePlan& plan) {
  if (links.strict || links.exclude || links.historical > 0 ||
      !EdgeTypeName::is_spelled(links.edge_type))
    return false;
  const auto name = EdgeTypeName::parse(links.edge_type);
  const auto source = schema.find_node_type(name.source);
  const auto destination = schema.find_node_type(name.destination);
  if (!source || !destination || !schema.node_types[*source].table ||
      !schema.node_types[*destination].table)
    return false;
  plan.seed_type = *source;
  plan.link_destination = *destination;
  return true;
}

void plan_links(const Schema& schema, const LinkOptions& links, SamplePlan& plan) {
  plan.is_around_links = true;
  if (plan_links_of_tables(schema, links, plan)) return;
  plan.link_type = schema.edge_type(links.edge_type);
  const EdgeType& type = schema.edge_types[plan.link_type];
  plan.seed_type = type.source;
  plan.link_destination = type.destination;
  if (!links.exclude) return;
  plan.excluded_from = {plan.link_type};
  const auto reverse = find_reverse(schema, plan.link_type, links.reverse_type);
  if (reverse && reverse != plan.link_type) plan.reverses_excluded_from = {*reverse};
  if (type.source != type.destination) return;
  // Within one node type, either type may hold either direction.
  plan.reverses_excluded_from.push_back(plan.link_type);
  plan.excluded_from = plan.reverses_excluded_from;
}

void plan_time(const Schema& schema, const SampleOptions& options, SamplePlan& plan) {
  const auto& time = options.time;
  plan.is_temporal = time.has_value();
  plan.is_disjoint = options.disjoint || time;
  plan.times = find_times(schema, time);
  for (std::size_t type = 0; type < schema.edge_types.size(); ++type) {
    plan.is_limited.push_back((time && uses_own_times(schema, *time, plan.times, type)) ||
                              plan.times.of_edges[type]);
  }
  if (time && time->last && options.weighted)
    fail(Errc::unsupported, "The latest edges cannot be sampled by weight. Choose one of the two.");
}

void check_negatives(const Schema& schema, const SampleOptions& options, const LinkOptions& links,
                     const SamplePlan& plan) {
  if (!(links.historical >= 0 && links.historical <= 1))
    fail(Errc::invalid_argument, "The share of historical negatives is from 0 to 1, not {}.",
         links.historical);
  if (!links.existing && links.historical == 0) return;
  if (!options.time || links.negatives == Negatives::none) {
    fail(Errc::invalid_argument,
         "Existing and historical negatives need neg_sampling, and a time for each link.");
  }
  if (links.historical > 0 && links.strict)
    fail(Errc::invalid_argument, "A historical negative was once an edge, so it cannot be strict.");
  if (links.historical > 0 &&
      (!plan.has_own_times(schema, plan.link_type) || schema.edge_types[plan.link_type].is_link)) {
    fail(Errc::unsupported,
         "Historical negatives go by the times that edges of type {} were loaded with, and this "
         "sample does not. Load them with times, and sample by those.",
         quote(schema.edge_types[plan.link_type].name.to_string()));
  }
}

void plan_layers(const Schema& schema, const SampleOptions& options, SamplePlan& plan) {
  if (plan.is_disjoint || options.links || options.weighted || options.replace ||
      options.subgraph == Subgraph::bidirectional) {
    fail(Errc::unsupported,
         "A layerwise sample has its own way to draw and its own edges, so it cannot be disjoint, "
         "temporal, weighted, bidirectional, with replacement or around links.");
  }
  std::vector<Fanout> sizes(schema.node_types.size(), options.fanout);
  for (const TypeFanout& entry : options.fanout_by_type)
    sizes[schema.node_type(entry.edge_type)] = entry.fanout;
  for (const Fanout& own : sizes) plan.hops = std::max(plan.hops, own.size());
  if (plan.hops > hops_max)
    fail(Errc::limit_exceeded, "A sample has at most {} hops, not {}.", hops_max, plan.hops);
  for (const Fanout& own : sizes)  // -1 is the most.
    plan.layer_sizes.emplace_back(own.begin(), own.end()).resize(plan.hops);
  plan.rules.assign(schema.edge_types.size(),
                    std::vector<PickRule>(plan.hops, {LayerBudget::fanout}));
}

/// Looks at the edge types that the sample can reach, and that time does not limit.
void check_unlimited_types(const Schema& schema, const TimeOptions& time, const SamplePlan& plan) {
  std::vector<bool> frontier(schema.node_types.size());
  frontier[plan.seed_type] = true;
  if (plan.is_around_links) frontier[plan.link_destination] = true;
  for (std::size_t hop = 0; hop < plan.hops; ++hop) {
    std::vector<bool> next(frontier.size());
    for (std::size_t type = 0; type < schema.edge_types.size(); ++type) {
      const EdgeType& edges = schema.edge_types[type];
      if (plan.rules[type][hop].fanout == 0 || !frontier[edges.destination]) continue;
      next[edges.source] = true;
      if (!plan.is_limited[type]) refuse_unused_dates(schema, time, type);
    }
    frontier = std::move(next);
  }
}

}  // namespace

void SamplePlan::check_inputs(std::size_t seeds, std::size_t destinations,
                              std::size_t seed_times) const {
  if (destinations != (is_around_links ? seeds : 0))
    fail(Errc::invalid_argument, "There are {} sources, but {} destinations.", seeds, destinations);
  if (seed_times == (is_temporal ? seeds : 0)) return;
  if (!is_temporal) fail(Errc::invalid_argument, "Seeds have times only in a temporal sample.");
  if (seed_times > 0)
    fail(Errc::invalid_argument, "There are {} seeds, but {} times.", seeds, seed_times);
  if (is_around_links || !times.of_nodes[seed_type])
    fail(Errc::invalid_argument, "This temporal sample needs a time for each seed. Pass them.");
}

void check_rule(const PickRule& rule, const View& view, std::size_t edge_type, Control& control) {
  if (rule.fanout < -1) {
    fail(Errc::invalid_argument, "A fanout of {} means nothing. Use a count, or -1 for all.",
         rule.fanout);
  }
  if (rule.weighted && rule.fanout != 0 &&
      view.totals(control).edges[edge_type].has_negative_weight) {
    fail(Errc::negative_weight,
         "Edges of type {} have negative weights, which cannot be chances. Sample uniformly, or "
         "load the signs as an edge feature.",
         quote(view.schema().edge_types[edge_type].name.to_string()));
  }
}

SamplePlan plan_sample(const View& view, const SampleOptions& options, Control& control) {
  const Schema& schema = view.schema();
  SamplePlan plan;
  if (options.links) {
    plan_links(schema, *options.links, plan);
  } else {
    plan.seed_type = schema.node_type(options.seed_type);
  }
  plan_time(schema, options, plan);
  std::vector<std::string> features;
  const bool has_tables = std::ranges::any_of(
      schema.node_types, [](const NodeType& type) { return type.table.has_value(); });
  for (const std::string& name : options.features) {
    const auto has_it = [&](const NodeType& type) { return type.features.find(name).has_value(); };
    const bool is_group = has_tables && kind_of_group(name);
    if (is_group) plan.column_groups.push_back(name);
    if (!is_group || std::ranges::any_of(schema.node_types, has_it)) features.push_back(name);
  }
  plan.node_features = find_features(schema.node_types, features, "node");
  plan.edge_features = find_features(schema.edge_types, options.edge_features, "edge");
  if (options.links) check_negatives(schema, options, *options.links, plan);
  if (options.layerwise) {
    plan_layers(schema, options, plan);
    return plan;
  }

  std::vector<const Fanout*> fanouts(schema.edge_types.size(), &options.fanout);
  for (const TypeFanout& entry : options.fanout_by_type) {
    fanouts[schema.edge_type(entry.edge_type)] = &entry.fanout;
  }
  plan.hops = fanouts.empty() ? options.fanout.size() : fanouts.front()->size();
  if (plan.hops > hops_max) {
    fail(Errc::limit_exceeded, "A sample has at most {} hops, not {}.", hops_max, plan.hops);
  }
  for (std::size_t type = 0; type < fanouts.size(); ++type) {
    if (fanouts[type]->size() != plan.hops) {
      fail(Errc::invalid_argument,
           "Edge type {} has a fanout for {} hops, but {} for {}. Give every edge type as many, "
           "with 0 to skip one.",
           quote(schema.edge_types[type].name.to_string()), fanouts[type]->size(),
           quote(schema.edge_types[0].name.to_string()), plan.hops);
    }
    auto& rules = plan.rules.emplace_back();
    for (const std::int32_t fanout : *fanouts[type]) {
      const bool last = plan.is_limited[type] && options.time && options.time->last;
      rules.push_back({fanout, options.weighted, options.replace, last});
      check_rule(rules.back(), view, type, control);
    }
  }
  if (options.time) check_unlimited_types(schema, *options.time, plan);
  return plan;
}

}  // namespace shoal
