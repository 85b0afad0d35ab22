#include "runtime/sampling/sample_plan.hpp"

#include "runtime/core/error.hpp"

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
    std::vector<std::string> known;
    for (const Type& type : types) std::ranges::move(type.features.names(), back_inserter(known));
    fail(Errc::unknown_feature, "The graph has no {} feature {}. It has {}.", kind, quote(name),
         quote_list(known));
  }
  return found;
}

}  // namespace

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
  plan.seed_type = schema.node_type(options.seed_type);
  plan.node_features = find_features(schema.node_types, options.features, "node");
  plan.edge_features = find_features(schema.edge_types, options.edge_features, "edge");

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
      rules.push_back({fanout, options.weighted, options.replace});
      check_rule(rules.back(), view, type, control);
    }
  }
  return plan;
}

}  // namespace shoal
