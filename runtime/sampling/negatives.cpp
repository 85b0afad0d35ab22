#include "runtime/sampling/negatives.hpp"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <limits>
#include <optional>
#include <tuple>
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
    if (options_.historical > 0) draw_from_history();
    std::vector<std::uint64_t> open = first_keys(best_.size());
    std::erase_if(open, [&](std::size_t negative) { return best_[negative].has_value(); });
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

  /// As in the Temporal Graph Benchmark: distinct earlier destinations of a link's source, but for
  /// those that it is joined to at the link's own time. A source with too few leaves the rest open.
  void draw_from_history() {
    constexpr std::size_t lists_at_once = 256;
    const Draws draws = draws_for(Purpose::history, query_.key);
    absl::flat_hash_set<std::tuple<Key, Key, std::int64_t>> positives;
    for (std::size_t i = 0; i < links_; ++i)
      positives.emplace(query_.seeds[i], query_.destinations[i], query_.times[i]);
    absl::flat_hash_set<Key> seen;
    std::vector<Key> past;
    for (std::size_t first = 0; first < links_; first += lists_at_once) {
      const auto sources = block_at(std::span(query_.seeds), first, lists_at_once);
      const Picks picks =
          source_.pick({.edge_type = plan_.link_type,
                        .direction = Direction::out,
                        .keys = sources,
                        .inputs = sources,
                        .limits = block_at(std::span(query_.times), first, lists_at_once),
                        .times = true});
      for (std::size_t i = 0; i < sources.size(); ++i) {
        const std::int64_t time = query_.times[first + i];
        seen.clear();
        past.clear();
        // From the latest back, so that a pair with an edge at that very time is seen there first.
        for (std::size_t edge = picks.ends[i]; edge-- > picks.begin_of(i);) {
          const Key other = picks.neighbors[edge];
          if (seen.insert(other).second && picks.times[edge] < time &&
              !positives.contains({sources[i], other, time}))
            past.push_back(other);
        }
        for (std::size_t n = first + i; n < best_.size() && !past.empty(); n += links_) {
          if (draws.with(n).unit(0) >= options_.historical) continue;
          std::swap(past[draws.with(n).below(past.size(), 1)], past.back());
          best_[n] = {sources[i], past.back(), earliest};
          past.pop_back();
        }
      }
    }
  }

  /// For each of the negatives' tries: early enough if its node has an edge by then, else too late.
  [[nodiscard]] std::vector<std::int64_t> times_by_edges(std::size_t node_type,
                                                         std::span<const std::uint64_t> negatives,
                                                         std::span<const Key> keys) const {
    const Schema& schema = source_.schema();
    std::vector<std::int64_t> times(keys.size(), std::numeric_limits<std::int64_t>::max());
    std::vector<std::int64_t> limits(keys.size());
    for (std::size_t i = 0; i < keys.size(); ++i)
      limits[i] = limit_of(negatives[i / (keys.size() / negatives.size())]);
    bool has_times = false;
    for (std::size_t type = 0; type < schema.edge_types.size(); ++type) {
      const EdgeType& edges = schema.edge_types[type];
      for (const Direction direction : {Direction::in, Direction::out}) {
        const std::size_t owner = direction == Direction::in ? edges.destination : edges.source;
        if (owner != node_type || !plan_.has_own_times(schema, type)) continue;
        has_times = true;
        for (std::size_t first = 0; first < keys.size(); first += sweep_keys) {
          const auto some = block_at(keys, first, sweep_keys);
          const Buffer degrees =
              source_.degrees({.edge_type = type,
                               .direction = direction,
                               .keys = some,
                               .inputs = some,
                               .limits = block_at(std::span(limits), first, sweep_keys)});
          for (std::size_t i = 0; i < some.size(); ++i) {
            if (degrees.as<std::uint64_t>()[i] > 0) times[first + i] = earliest;
          }
        }
      }
    }
    if (has_times) return times;
    fail(
        Errc::unsupported,
        "Nothing says when a node of type {} came to exist: this sample has no times for those "
        "nodes, nor any that their edges were loaded with. Give them some, or allow any negatives.",
        quote(schema.node_types[node_type].name));
  }

  /// Delays `times` to those of the nodes. Each negative's tries that are early enough move to its
  /// front, in the order drawn, so that a good source meets a good destination.
  void order_by_time(std::size_t node_type, std::span<const std::uint64_t> negatives,
                     std::vector<Key>& keys, std::vector<std::int64_t>& times) const {
    const auto& table = plan_.times.of_nodes[node_type];
    if (!table && !options_.existing) return;
    const auto own_times =
        table ? latest_times_at(source_, *table, keys) : times_by_edges(node_type, negatives, keys);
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
