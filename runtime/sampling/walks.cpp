#include "runtime/sampling/walks.hpp"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "runtime/sampling/sample_plan.hpp"

namespace shoal {
namespace {

/// Places among the starts.
using Walkers = std::vector<std::uint64_t>;

/// The edge types of a path, checked to lead on from one another.
std::vector<std::size_t> find_path(Source& source, const WalksQuery& query) {
  const Schema& schema = source.schema();
  std::vector<std::size_t> path;
  path.reserve(query.edge_types.size());
  for (const std::string& name : query.edge_types) path.push_back(schema.edge_type(name));
  if (path.empty()) path.push_back(schema.edge_type(""));
  for (std::size_t i = 0; i < path.size(); ++i) {
    check_rule({1, query.weighted}, source.view(), path[i], source.control());
    const EdgeType& last = schema.edge_types[path[i]];
    const EdgeType& next = schema.edge_types[path[(i + 1) % path.size()]];
    const bool meet =
        query.outgoing ? last.destination == next.source : last.source == next.destination;
    if (meet || i + 1 >= query.length) continue;
    fail(Errc::invalid_argument,
         "A walk cannot go on along {} after {}, as their node types do not meet. Give a metapath "
         "that ends where it starts.",
         quote(next.name.to_string()), quote(last.name.to_string()));
  }
  if (!std::isnormal(query.p) || !std::isnormal(query.q) || query.p < 0 || query.q < 0)
    fail(Errc::invalid_argument, "p and q must be more than 0, not {} and {}.", query.p, query.q);
  if ((query.p != 1 || query.q != 1) && path.size() > 1)
    fail(Errc::unsupported, "p and q are for walks along one edge type, not along a metapath.");
  return path;
}

class WalkJob {
 public:
  WalkJob(Source& source, const WalksQuery& query, const Window& window, std::span<Key> keys,
          std::span<Key> steps)
      : source_(source), query_(query), window_(window), keys_(keys), steps_(steps) {}

  void walk(const std::vector<std::size_t>& path, Walkers walkers) {
    for (const std::size_t walker : walkers) {
      steps_[walker] = 0;
      row_of(walker)[0] = query_.starts[walker];
    }
    const Walkers all = walkers;
    for (step_ = 0; step_ < query_.length && !walkers.empty(); ++step_) {
      edge_type_ = path[step_ % path.size()];
      if (step_ == 0 || (query_.p == 1 && query_.q == 1)) {
        step_plainly(walkers);
      } else {
        step_with_bias(walkers);
      }
      std::erase_if(walkers, [&](std::size_t walker) { return steps_[walker] == step_; });
    }
    for (const std::size_t walker : all) {
      const auto rest = row_of(walker).subspan(steps_[walker]);
      std::ranges::fill(rest, Key{rest[0]});
    }
  }

 private:
  [[nodiscard]] std::span<Key> row_of(std::size_t walker) const {
    const std::size_t width = std::size_t{query_.length} + 1;
    return keys_.subspan(walker * width, width);
  }
  [[nodiscard]] Key previous(std::size_t walker) const { return row_of(walker)[step_ - 1]; }
  [[nodiscard]] Direction direction() const {
    return query_.outgoing ? Direction::out : Direction::in;
  }
  [[nodiscard]] Draws draws_of(std::size_t round) const {
    return draws_for(Purpose::walks, query_.seed).with(step_).with(round);
  }

  void move(std::size_t walker, Key to) { row_of(walker)[++steps_[walker]] = to; }

  /// Edges of the nodes that the walkers were at after `step` steps.
  Picks pick(std::span<const std::uint64_t> walkers, std::size_t step, PickRule rule, Draws draws) {
    std::vector<Key> at(walkers.size());
    std::ranges::transform(walkers, at.begin(), [&](std::size_t one) { return row_of(one)[step]; });
    const Window::Bounds times = window_.at(edge_type_, walkers);
    return source_.pick({.edge_type = edge_type_,
                         .direction = direction(),
                         .rule = rule,
                         .draws = draws,
                         .keys = at,
                         .inputs = walkers,
                         .limits = times.until,
                         .weights = rule.weighted && rule.fanout < 0,
                         .since = times.since});
  }

  void step_plainly(const Walkers& walkers) {
    const Picks picks = pick(walkers, step_, {1, query_.weighted, true}, draws_of(0));
    for (std::size_t i = 0; i < walkers.size(); ++i) {
      if (picks.begin_of(i) < picks.ends[i]) move(walkers[i], picks.neighbors[picks.begin_of(i)]);
    }
  }

  /// By rejection, as in KnightKing (Yang et al., 2019), and from whole lists where that is slow.
  void step_with_bias(Walkers walkers) {
    constexpr std::size_t rounds_max = 4;
    constexpr std::size_t lists_at_once = 64;
    for (std::size_t round = 0; round < rounds_max && !walkers.empty(); ++round)
      walkers = propose(walkers, 2 << (round + round / 2), draws_of(round));
    for (std::size_t first = 0; first < walkers.size(); first += lists_at_once)
      weigh_lists(block_at(std::span(walkers), first, lists_at_once), draws_of(rounds_max));
  }

  /// Returns the walkers that rejected all their tries.
  Walkers propose(const Walkers& walkers, std::int32_t tries, Draws draws) {
    struct Proposal {
      std::size_t walker;
      Key to;
      bool needs_lookup;  // Then it is taken if it is joined to the last node, or if not, by q.
    };
    const double top = std::max({1.0, 1 / query_.p, 1 / query_.q});
    const auto [low, high] = std::minmax({1.0, 1 / query_.q});
    const Picks picks = pick(walkers, step_, {tries, query_.weighted, true}, draws);
    Walkers undecided;
    std::vector<Proposal> proposals;
    Walkers askers;
    std::vector<Key> lasts;
    std::vector<Key> nexts;
    for (std::size_t i = 0; i < walkers.size(); ++i) {
      if (picks.begin_of(i) < picks.ends[i]) undecided.push_back(walkers[i]);
      const Draws heights = draws.with(walkers[i]);
      for (std::size_t edge = picks.begin_of(i); edge < picks.ends[i]; ++edge) {
        const Key to = picks.neighbors[edge];
        const bool goes_back = to == previous(walkers[i]);
        const double height = heights.unit(edge - picks.begin_of(i)) * top;
        if (height >= (goes_back ? 1 / query_.p : high)) continue;
        proposals.push_back({walkers[i], to, !goes_back && height >= low});
        if (!proposals.back().needs_lookup) break;
        askers.push_back(walkers[i]);
        lasts.push_back(previous(walkers[i]));
        nexts.push_back(to);
      }
    }
    const Window::Bounds times = window_.at(edge_type_, askers);
    const Buffer joined =
        source_.connected({edge_type_, direction(), lasts, nexts, times.until, times.since});
    const std::uint8_t* next_answer = joined.as<std::uint8_t>().data();
    for (const auto& [walker, to, needs_lookup] : proposals) {
      const bool is_taken = !needs_lookup || (*next_answer++ != 0) == (query_.q > 1);
      if (is_taken && steps_[walker] == step_) move(walker, to);
    }
    std::erase_if(undecided, [&](std::size_t walker) { return steps_[walker] > step_; });
    return undecided;
  }

  void weigh_lists(std::span<const std::uint64_t> walkers, Draws draws) {
    std::vector<absl::flat_hash_set<Key>> joined(walkers.size());
    if (query_.q != 1) {
      const Picks before = pick(walkers, step_ - 1, {}, draws);
      for (std::size_t i = 0; i < walkers.size(); ++i) {
        joined[i].insert(before.neighbors.data() + before.begin_of(i),
                         before.neighbors.data() + before.ends[i]);
      }
    }
    const Picks picks = pick(walkers, step_, {-1, query_.weighted}, draws);
    std::vector<long double> sums;  // Wide enough for any weight over any p.
    for (std::size_t i = 0; i < walkers.size(); ++i) {
      sums.clear();
      long double total = 0;
      for (std::size_t edge = picks.begin_of(i); edge < picks.ends[i]; ++edge) {
        const Key to = picks.neighbors[edge];
        const double near = joined[i].contains(to) ? 1 : query_.q;
        const long double weight = query_.weighted ? picks.weights[edge] : 1;
        sums.push_back(total += weight / (to == previous(walkers[i]) ? query_.p : near));
      }
      if (sums.empty()) continue;
      const auto drawn = std::ranges::lower_bound(sums, draws.unit(walkers[i]) * total);
      move(walkers[i], picks.neighbors[picks.begin_of(i) + (drawn - sums.begin())]);
    }
  }

  Source& source_;
  const WalksQuery& query_;
  const Window& window_;
  std::span<Key> keys_;
  std::span<std::uint64_t> steps_;
  std::size_t step_ = 0;
  std::size_t edge_type_ = 0;
};

}  // namespace

std::vector<NamedArray> random_walks(Source& source, const WalksQuery& query) {
  constexpr std::size_t walkers_at_once = std::size_t{1} << 14;
  const std::vector<std::size_t> path = find_path(source, query);
  const std::size_t walks = query.starts.size();
  const std::size_t width = std::size_t{query.length} + 1;
  if (walks > keys_per_call_max / width) {
    fail(Errc::limit_exceeded, "The walks of one call hold at most {} nodes. Split the starts.",
         with_commas(keys_per_call_max));
  }
  const EdgeType& first_type = source.schema().edge_types[path[0]];
  source.require_nodes(query.outgoing ? first_type.source : first_type.destination, query.starts);
  source.control().spend(walks * width * sizeof(Key));
  std::vector<NamedArray> arrays(2);
  const auto allot = [&](NamedArray& array, const char* name, std::vector<std::uint64_t> shape) {
    array.name = name;
    array.values.type = {DType::int64, std::move(shape)};
    array.values.rows = walks;
    array.values.bytes = source.pool().take(walks * array.values.type.row_bytes());
    return array.values.bytes.as<Key>();
  };
  const Window window(source.schema(), query.window, walks, path,
                      query.outgoing ? Direction::out : Direction::in);
  WalkJob job(source, query, window, allot(arrays[0], "keys", {width}),
              allot(arrays[1], "steps", {}));
  for (std::size_t first = 0; first < walks; first += walkers_at_once) {
    Walkers walkers(std::min(walkers_at_once, walks - first));
    std::iota(walkers.begin(), walkers.end(), first);
    job.walk(path, std::move(walkers));
  }
  return arrays;
}

}  // namespace shoal
