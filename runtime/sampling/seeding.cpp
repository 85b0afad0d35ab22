#include "runtime/sampling/seeding.hpp"

#include <algorithm>
#include <numeric>

#include "runtime/core/mapped_reads.hpp"
#include "runtime/sampling/negatives.hpp"

namespace shoal {
namespace {

struct SeedCollector {
  Source& source;
  const SampleQuery& query;
  const SamplePlan& plan;
  std::vector<ReachedNodes>& nodes;
  const DenseCopy* dense;
  Seeding seeding = {};

  [[nodiscard]] std::vector<Key> numbered(std::size_t type, std::span<const Key> keys) const {
    if (dense == nullptr) return {keys.begin(), keys.end()};
    std::vector<std::uint32_t> numbers(keys.size());
    guard_mapped_reads([&] { dense->to_numbers(type, keys, numbers.data()); });
    return {numbers.begin(), numbers.end()};
  }

  /// Adds the keys, each as a new tree if the batch is disjoint, and returns their places.
  Buffer place(std::size_t type, std::span<const Key> keys) {
    Buffer places = source.pool().take(keys.size() * sizeof(std::int64_t));
    std::vector<std::uint32_t> narrow;
    std::vector<std::uint64_t> trees;
    for (std::size_t first = 0; first < keys.size(); first += block_keys) {
      source.control().checkpoint();
      const auto block = block_at(keys, first);
      narrow.resize(block.size());
      trees.clear();
      for (std::size_t i = 0; i < block.size() && plan.is_disjoint; ++i) {
        trees.push_back(seeding.inputs.size());
        seeding.inputs.push_back((first + i) % query.seeds.size());
      }
      nodes[type].place(numbered(type, block), trees, narrow.data());
      std::ranges::copy(narrow, places.as<std::int64_t>().data() + first);
    }
    return places;
  }

  void add_nodes() {
    const std::span seeds(query.seeds);
    source.require_nodes(plan.seed_type, seeds);
    if (plan.is_disjoint) {
      place(plan.seed_type, seeds);
      return;
    }
    for (std::size_t first = 0; first < seeds.size(); first += block_keys) {
      source.control().checkpoint();
      nodes[plan.seed_type].shared().add_seeds(numbered(plan.seed_type, block_at(seeds, first)));
    }
  }

  void add_links() {
    const LinkEnds ends = with_negatives(source, query, plan);
    const auto admit = [&](std::size_t node_type, std::vector<Key> keys) {
      source.require_nodes(node_type, keys);
      if (plan.is_disjoint) return;
      std::ranges::sort(keys);
      place(node_type, keys);
    };
    std::vector<Key> destinations = ends.destinations;
    if (plan.seed_type == plan.link_destination) {
      destinations.insert(destinations.end(), ends.sources.begin(), ends.sources.end());
    } else {
      admit(plan.seed_type, ends.sources);
    }
    admit(plan.link_destination, std::move(destinations));
    seeding.link_sources = place(plan.seed_type, ends.sources);
    seeding.link_destinations = place(plan.link_destination, ends.destinations);
  }

  void exclude_links() {
    for (std::size_t i = 0; i < query.seeds.size(); ++i) {
      const Key from = query.seeds[i];
      const Key to = query.destinations[i];
      for (const std::size_t type : plan.excluded_from) seeding.excluded[type].add(from, to);
      for (const std::size_t type : plan.reverses_excluded_from)
        seeding.excluded[type].add(to, from);
    }
  }

  void set_times() {
    const auto& of_seeds = plan.times.of_nodes[plan.seed_type];
    if (query.times.empty() && of_seeds) {
      seeding.times = times_at(source, *of_seeds, query.seeds);
      return;
    }
    for (const std::size_t input : seeding.inputs) seeding.times.push_back(query.times[input]);
  }
};

}  // namespace

Seeding collect_seeds(Source& source, const SampleQuery& query, const SamplePlan& plan,
                      std::vector<ReachedNodes>& nodes, const DenseCopy* dense) {
  plan.check_inputs(query.seeds.size(), query.destinations.size(), query.times.size());
  if (!query.since.empty() && (!plan.is_temporal || query.since.size() != query.seeds.size()))
    fail(Errc::invalid_argument, "A window starts at one time for each seed of a temporal sample.");
  if (const auto& time = query.options.time) {
    check_seed_times(source.schema(), *time, plan.times, query.times);
    check_seed_times(source.schema(), *time, plan.times, query.since);
  }
  SeedCollector collector{source, query, plan, nodes, dense};
  collector.seeding.excluded.resize(source.schema().edge_types.size());
  if (plan.is_around_links) {
    collector.add_links();
    collector.exclude_links();
  } else {
    collector.add_nodes();
  }
  if (plan.is_temporal) collector.set_times();
  return std::move(collector.seeding);
}

}  // namespace shoal
