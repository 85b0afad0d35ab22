#include "runtime/sampling/negatives.hpp"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "runtime/sampling/listing.hpp"

namespace shoal {
namespace {

constexpr std::int64_t earliest = std::numeric_limits<std::int64_t>::min();

class NegativeJob {
 public:
  NegativeJob(Source& source, const SampleQuery& query, const LinkOptions& options,
              const SamplePlan& plan)
      : source_(source),
        query_(query),
        options_(options),
        plan_(plan),
        links_(query.seeds.size()),
        best_(negatives_for(options, links_)) {
    for (std::size_t i = 0; i < links_ && options.strict; ++i)
      own_links_.emplace(query.seeds[i], query.destinations[i]);
  }

  void add_to(LinkEnds& ends) {
    constexpr std::size_t rounds_max = 14;
    constexpr std::size_t draws_at_once = std::size_t{1} << 18;
    std::vector<std::uint64_t> open = first_keys(best_.size());
    Draws draws = draws_for(Purpose::negatives, query_.key);
    for (std::size_t round = 0; round < rounds_max && !open.empty(); ++round) {
      const std::size_t tries = std::size_t{1} << round;
      const std::vector<std::uint64_t> asked = std::exchange(open, {});
      for (std::size_t first = 0; first < asked.size(); first += draws_at_once / tries) {
        source_.control().checkpoint();
        const auto block = block_at(std::span(asked), first, draws_at_once / tries);
        try_for(block, tries, draws.with(round).with(first), open);
      }
    }
    for (const auto& negative : best_) {
      if (!negative) fail_for_want_of_non_edges();
      if (is_binary()) ends.sources.push_back(negative->source);
      ends.destinations.push_back(negative->destination);
    }
  }

 private:
  struct Candidate {
    Key source;
    Key destination;
    std::int64_t time;
  };

  [[nodiscard]] bool is_binary() const { return options_.negatives == Negatives::binary; }

  [[nodiscard]] std::vector<Key> draw(std::size_t node_type, const std::vector<Key>& pool,
                                      std::span<const std::uint64_t> negatives, std::size_t tries,
                                      Draws draws) const {
    std::vector<Key> keys(negatives.size() * tries);
    if (pool.empty()) {
      const Buffer drawn = uniform_nodes(source_, node_type, keys.size(), draws);
      std::ranges::copy(drawn.as<Key>(), keys.begin());
      return keys;
    }
    for (std::size_t i = 0; i < keys.size(); ++i)
      keys[i] = pool[tries == 1 ? negatives[i] % pool.size() : draws.below(pool.size(), i)];
    return keys;
  }

  [[nodiscard]] std::int64_t limit_of(std::size_t negative) const {
    return plan_.is_temporal ? query_.times[negative % links_] : earliest;
  }

  /// Delays `times` to those of the nodes. Each negative's tries that are early enough move to its
  /// front, in the order drawn, so that a good source meets a good destination.
  void order_by_time(std::size_t node_type, std::span<const std::uint64_t> negatives,
                     std::vector<Key>& keys, std::vector<std::int64_t>& times) const {
    const auto& table = plan_.times.of_nodes[node_type];
    if (!table) return;
    const auto own_times = latest_times_at(source_, *table, keys);
    std::vector<std::pair<std::int64_t, Key>> tries(keys.size() / negatives.size());
    for (std::size_t n = 0; n < negatives.size(); ++n) {
      const std::size_t first = n * tries.size();
      for (std::size_t i = 0; i < tries.size(); ++i)
        tries[i] = {std::max(own_times[first + i], limit_of(negatives[n])), keys[first + i]};
      std::ranges::stable_sort(tries, {}, [](const auto& one) { return one.first; });
      for (std::size_t i = 0; i < tries.size(); ++i) {
        times[first + i] = std::max(times[first + i], tries[i].first);
        keys[first + i] = tries[i].second;
      }
    }
  }

  void try_for(std::span<const std::uint64_t> negatives, std::size_t tries, Draws draws,
               std::vector<std::uint64_t>& still_open) {
    auto destinations =
        draw(plan_.link_destination, query_.destination_pool, negatives, tries, draws.with(0));
    std::vector<std::int64_t> times(destinations.size(), earliest);
    order_by_time(plan_.link_destination, negatives, destinations, times);
    std::vector<Key> sources;
    if (is_binary()) {
      sources = draw(plan_.seed_type, query_.source_pool, negatives, tries, draws.with(1));
      order_by_time(plan_.seed_type, negatives, sources, times);
    } else {
      for (const std::size_t negative : negatives)
        sources.insert(sources.end(), tries, query_.seeds[negative % links_]);
    }
    // From the destinations, as a link's source is likely to have a long list.
    const Buffer edges =
        options_.strict ? source_.connected({plan_.link_type, Direction::in, destinations, sources})
                        : Buffer();
    const auto is_edge = [&](std::size_t i) {
      return options_.strict && (edges.as<std::uint8_t>()[i] != 0 ||
                                 own_links_.contains({sources[i], destinations[i]}));
    };

    for (std::size_t n = 0; n < negatives.size(); ++n) {
      const std::int64_t limit = limit_of(negatives[n]);
      std::optional<Candidate>& best = best_[negatives[n]];
      const auto will_do = [&] { return best && best->time <= limit; };
      for (std::size_t i = n * tries; i < (n + 1) * tries && !will_do(); ++i) {
        if (!is_edge(i) && (!best || times[i] < best->time))
          best = {sources[i], destinations[i], times[i]};
      }
      if (!will_do()) still_open.push_back(negatives[n]);
    }
  }

  [[noreturn]] void fail_for_want_of_non_edges() const {
    fail(Errc::invalid_argument,
         "No negative was found for a link of type {}: thousands of draws were all true edges. "
         "Leave out nodes that are joined to nearly every other, or allow such negatives.",
         quote(source_.schema().edge_types[plan_.link_type].name.to_string()));
  }

  Source& source_;
  const SampleQuery& query_;
  const LinkOptions& options_;
  const SamplePlan& plan_;
  std::size_t links_;
  std::vector<std::optional<Candidate>> best_;
  absl::flat_hash_set<std::pair<Key, Key>> own_links_;
};

}  // namespace

LinkEnds with_negatives(Source& source, const SampleQuery& query, const SamplePlan& plan) {
  LinkEnds ends{query.seeds, query.destinations};
  if (const auto& links = query.options.links) {
    source.control().spend(negatives_for(*links, query.seeds.size()) * 8 * sizeof(Key));
    NegativeJob(source, query, *links, plan).add_to(ends);
  }
  return ends;
}

}  // namespace shoal
