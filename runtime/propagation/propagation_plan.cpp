#include "runtime/propagation/propagation_plan.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

#include "runtime/cluster/calls.hpp"
#include "runtime/core/numbers.hpp"
#include "runtime/core/text.hpp"
#include "runtime/matrix/row_sums.hpp"

namespace shoal {
namespace {

constexpr std::uint64_t propagation_hops_max = 1000;

std::vector<PropagationPlan::Hop> path_of(const PropagateOptions& options, const Schema& schema) {
  const auto find = [&](const std::string& name) {
    return static_cast<std::uint32_t>(schema.edge_type(name));
  };
  if (!options.metapath.empty() && !options.types.empty())
    fail(Errc::invalid_argument, "Name a type or a metapath, not both.");
  std::vector<PropagationPlan::Hop> path;
  path.reserve(options.metapath.size());
  for (const std::string& name : options.metapath) path.push_back({{find(name)}});
  if (!path.empty()) return path;
  PropagationPlan::Hop hop;
  for (const std::string& name : options.types) {
    if (std::ranges::count(hop.edge_types, find(name)) > 0)
      fail(Errc::invalid_argument, "The type {} is named twice.", quote(name));
    hop.edge_types.push_back(find(name));
  }
  if (hop.edge_types.empty()) hop.edge_types.push_back(find(""));
  return {hop};
}

void check_path(const PropagationPlan& plan, const Schema& schema) {
  const auto name = [](const EdgeType& type) { return quote(type.name.to_string()); };
  for (const PropagationPlan::Hop& hop : plan.path) {
    expect_of_request(!hop.edge_types.empty() && hop.edge_types.size() <= types_max &&
                          std::ranges::max(hop.edge_types) < schema.edge_types.size(),
                      "edge types");
    const EdgeType& first = schema.edge_types[hop.edge_types[0]];
    for (const std::uint32_t number : hop.edge_types) {
      const EdgeType& other = schema.edge_types[number];
      if (other.source == first.source && other.destination == first.destination) continue;
      fail(Errc::invalid_argument,
           "{} and {} join different node types, so one hop cannot follow both. To follow one "
           "after the other, name them as a metapath.",
           name(first), name(other));
    }
    if (first.source == first.destination) continue;
    if (plan.self_loops != SelfLoops::none) {
      fail(
          Errc::invalid_argument,
          "{} joins two node types, so it can have no self-loops. Use the norm mean or sum, or gcn "
          "with self-loops set to none.",
          name(first));
    }
  }
  for (std::uint32_t step = 2; step <= plan.hops; ++step) {
    const EdgeType& before = schema.edge_types[plan.hop(step - 1).edge_types[0]];
    const EdgeType& next = schema.edge_types[plan.hop(step).edge_types[0]];
    if (before.destination == next.source) continue;
    fail(Errc::invalid_argument,
         "Hop {} ends at {}, and hop {} cannot go on from there along {}. Between two node types, "
         "take one hop, or name a metapath whose types follow on from each other.",
         step - 1, quote(before.name.destination), step, name(next));
  }
}

}  // namespace

PropagationPlan PropagationPlan::of(const PropagateOptions& options, const Schema& schema) {
  PropagationPlan plan{.path = path_of(options, schema)};
  if (options.hops > propagation_hops_max / plan.path.size())
    fail(Errc::invalid_argument, "Propagation takes 0 to {} hops.", propagation_hops_max);
  plan.hops = static_cast<std::uint32_t>(options.hops * plan.path.size());
  plan.feature = static_cast<std::uint32_t>(
      schema.node_types[plan.node_type(0, schema)].feature(options.feature));
  plan.norm = static_cast<Norm>(choose("The norm", options.norm, norm_names));
  plan.self_loops = plan.norm == Norm::gcn ? SelfLoops::add : SelfLoops::none;
  if (!options.self_loops.empty()) {
    plan.self_loops = static_cast<SelfLoops>(
        choose("The rule for self-loops", options.self_loops, self_loop_names));
  }
  plan.weighted = options.weighted;
  plan.restart = options.restart;
  if (options.clamp) std::tie(plan.clamp_low, plan.clamp_high) = *options.clamp;
  plan.has_fill = options.fill.has_value();
  plan.fill = options.fill.value_or(0);
  plan.device = static_cast<DeviceChoice>(choose("The device", options.device, device_names));
  if (!options.memory.empty())
    plan.memory_bytes = std::max<std::uint64_t>(parse_byte_size(options.memory), 1);
  return plan;
}

void PropagationPlan::check(const Schema& schema) const {
  expect_of_request(!path.empty() && hops <= propagation_hops_max && hops % path.size() == 0 &&
                        norm <= Norm::sum && self_loops <= SelfLoops::none &&
                        device <= DeviceChoice::fpga,
                    "plan");
  check_path(*this, schema);
  expect_of_request(feature < schema.node_types[node_type(0, schema)].features.items.size(),
                    "feature");
  const Feature& values = input(schema);
  if (values.type.row_bytes() == 0) {
    fail(Errc::type_mismatch, "Feature {} is {}, and only numbers propagate.", quote(values.name),
         values.type.to_string());
  }
  if (device >= DeviceChoice::opencl && values.type.dtype == DType::float64) {
    fail(Errc::unsupported,
         "Feature {} is float64, and devices work in float32. Use the CPU, or store it as float32.",
         quote(values.name));
  }
  if (!(restart >= 0 && restart <= 1))
    fail(Errc::invalid_argument, "The restart is a share from 0 to 1, not {}.", restart);
  if (restart > 0 && node_type(hops, schema) != node_type(0, schema)) {
    fail(Errc::invalid_argument,
         "A restart mixes each node's own value back in, so the path has to end at {}, where it "
         "starts.",
         quote(schema.node_types[node_type(0, schema)].name));
  }
  if (!(clamp_low <= clamp_high)) {
    fail(Errc::invalid_argument,
         "To clamp, give the least value and then the greatest, not {} and {}.", clamp_low,
         clamp_high);
  }
}

std::uint32_t PropagationPlan::node_type(std::uint32_t step, const Schema& schema) const {
  const EdgeType& edges = schema.edge_types[hop(std::max(step, 1U)).edge_types[0]];
  return static_cast<std::uint32_t>(step == 0 ? edges.source : edges.destination);
}

const Feature& PropagationPlan::input(const Schema& schema) const {
  return schema.node_types[node_type(0, schema)].features.items[feature];
}

ValueType PropagationPlan::result_type(const Schema& schema) const {
  const ValueType& type = input(schema).type;
  return {type.dtype == DType::float64 ? DType::float64 : DType::float32, type.shape};
}

bool PropagationPlan::has_weights(std::uint32_t step, const Schema& schema) const {
  return weighted && std::ranges::any_of(hop(step).edge_types, [&](std::uint32_t type) {
           return schema.edge_types[type].weighted;
         });
}

bool PropagationPlan::may_read_in_place(const Schema& schema) const {
  // A weight times a scale would be rounded once more than in a table.
  return hops > 0 && device == DeviceChoice::cpu && !has_fill &&
         input(schema).stored_type() == result_type(schema) &&
         !(norm == Norm::gcn && has_weights(1, schema));
}

DType PropagationPlan::table_dtype(std::uint32_t step, const Schema& schema) const {
  const Feature& values = input(schema);
  if (step == 0 && hops > 0 && device <= DeviceChoice::faster) {
    // Stored as int8, a half float is rounded once more when it is read.
    if (values.is_int8 && values.type.dtype == DType::float32) return DType::int8;
    if (is_narrow(values.type.dtype)) return values.type.dtype;
  }
  return values.type.dtype == DType::float64 ? DType::float64 : DType::float32;
}

}  // namespace shoal
