#include "runtime/sampling/edge_filter.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "runtime/sampling/times.hpp"
#include "runtime/sampling/weighted.hpp"

namespace shoal {
namespace {

/// Places in a hop's keys, or in its picks.
using Places = std::vector<std::size_t>;

void choose_uniform(Places& edges, std::size_t count, Draws draws) {
  for (std::size_t i = 0; i < count; ++i)
    std::swap(edges[i], edges[i + draws.below(edges.size() - i, i)]);
  edges.resize(count);
}

}  // namespace

class EdgeFilter::Job {
 public:
  Job(Source& source, const Hop& hop, const Conditions& conditions)
      : source_(source),
        hop_(hop),
        conditions_(conditions),
        count_(static_cast<std::size_t>(std::int64_t{hop.rule.fanout})),  // -1 is the most.
        weighted_(hop.rule.weighted && source.schema().edge_types[hop.edge_type].weighted),
        replace_(hop.rule.replace && hop.rule.fanout >= 0),
        kept_of_(hop.keys.size()) {}

  void take_as_picked(const Places& keys) {
    const Picks picks = pick(keys, hop_);
    const std::size_t first = neighbors_.size();
    for (std::size_t i = 0; i < keys.size(); ++i)
      kept_of_[keys[i]] = {first + picks.begin_of(i), first + picks.ends[i]};
    neighbors_.append(picks.neighbors);
    values_.append(picks);
  }

  void filter(Places keys) {
    constexpr std::size_t draws_max = 3;
    constexpr std::size_t fanout_max = std::size_t{1} << 16;
    constexpr std::size_t picks_at_once = std::size_t{1} << 20;
    constexpr std::size_t lists_at_once = 512;
    const bool needs_lists =
        count_ > fanout_max || (weighted_ && !replace_) || (hop_.rule.last && conditions_.times);
    std::size_t fanout = 2 * count_ + 2;
    for (std::size_t round = 0; !keys.empty(); ++round, fanout *= 8) {
      const bool whole = needs_lists || round == draws_max || fanout > fanout_max;
      Hop wider = hop_;
      wider.rule.fanout = whole ? -1 : static_cast<std::int32_t>(fanout);
      wider.rule.replace = replace_ && !whole && !hop_.rule.last;
      wider.draws = hop_.draws.with(round);
      wider.edge_ids = true;
      wider.weights = hop_.weights || weighted_;
      if (conditions_.times) wider.limits = wider.since = {};
      const Places asked = std::exchange(keys, {});
      const std::size_t at_once = whole ? lists_at_once : picks_at_once / fanout;
      for (std::size_t first = 0; first < asked.size(); first += at_once)
        filter_once(block_at(std::span(asked), first, at_once), wider, keys);
    }
  }

  void write_in_order(EdgeFilter& out) const {
    Picks kept = values_.with({}, neighbors_.span());
    out.ends_.reset();
    out.neighbors_.reset();
    out.values_.reset();
    for (const auto& [begin, end] : kept_of_) {
      out.neighbors_.append(kept.neighbors.subspan(begin, end - begin));
      for (std::size_t edge = begin; edge < end; ++edge) out.values_.append(kept, edge);
      out.ends_.push_back(static_cast<std::uint32_t>(out.neighbors_.size()));
    }
  }

 private:
  Picks pick(std::span<const std::size_t> places, Hop hop) {
    const auto keys = values_at(hop.keys, places);
    const auto inputs = values_at(hop.inputs, places);
    const auto limits = values_at(hop.limits, places);
    const auto since = values_at(hop.since, places);
    hop.since = since;
    hop.keep = {};
    hop.keys = keys;
    hop.inputs = inputs;
    hop.limits = limits;
    return source_.pick(hop);
  }

  void filter_once(std::span<const std::size_t> keys, const Hop& wider, Places& still_short) {
    const Picks picks = pick(keys, wider);
    std::vector<std::int64_t> times;
    if (const auto& table = conditions_.times) {
      const bool of_nodes = table->kind == ValueTable::Kind::node_feature;
      times = latest_times_at(source_, *table, of_nodes ? picks.neighbors : picks.edge_ids);
    }
    Picks wanted = picks;
    if (!hop_.edge_ids) wanted.edge_ids = {};
    if (!hop_.weights) wanted.weights = {};

    Places passed;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      const Key key = hop_.keys[keys[i]];
      const bool has_exclusions = conditions_.excluded.destinations.contains(key);
      passed.clear();
      for (std::size_t edge = picks.begin_of(i); edge < picks.ends[i]; ++edge) {
        if (conditions_.times && times[edge] > hop_.limits[keys[i]]) continue;
        if (conditions_.times && !hop_.since.empty() && times[edge] < hop_.since[keys[i]]) continue;
        if (has_exclusions && conditions_.excluded.pairs.contains({picks.neighbors[edge], key}))
          continue;
        passed.push_back(edge);
      }
      const bool may_have_more =
          std::cmp_equal(picks.ends[i] - picks.begin_of(i), wider.rule.fanout);
      if (may_have_more && passed.size() < count_) {
        still_short.push_back(keys[i]);
        continue;
      }
      if (hop_.rule.last) keep_latest(passed, times);
      const std::uint64_t input = hop_.inputs.empty() ? 0 : hop_.inputs[keys[i]];
      make_room(replace_ && !passed.empty() ? count_ : std::min(count_, passed.size()));
      choose(passed, picks, wider.rule.replace, wider.draws.with(input).with(key).with(0));
      kept_of_[keys[i]] = {neighbors_.size(), neighbors_.size() + passed.size()};
      for (const std::size_t edge : passed) {
        neighbors_.push_back(picks.neighbors[edge]);
        values_.append(wanted, edge);
      }
    }
  }

  void make_room(std::size_t edges) const {
    require_edge_room(neighbors_.size() + edges, hop_.edges_max);
    source_.control().spend(edges * picked_edge_bytes);
    source_.control().checkpoint();
  }

  void keep_latest(Places& edges, const std::vector<std::int64_t>& times) const {
    if (edges.size() <= count_) return;
    const auto first = edges.end() - static_cast<std::ptrdiff_t>(count_);
    if (conditions_.times) {
      const auto by_time = [&](std::size_t edge) { return std::pair(times[edge], edge); };
      std::ranges::nth_element(edges, first, {}, by_time);
      std::ranges::sort(first, edges.end(), {}, by_time);
    }
    edges.erase(edges.begin(), first);
  }

  void choose(Places& edges, const Picks& picks, bool were_replaced, Draws draws) const {
    if (were_replaced) {
      edges.resize(std::min(edges.size(), count_));
    } else if (replace_) {
      choose_replacing(edges, count_, weighted_ ? picks.weights : std::span<float>(), draws);
    } else if (edges.size() > count_ && weighted_) {
      choose_weighted(edges, count_, picks.weights, draws);
    } else if (edges.size() > count_) {
      choose_uniform(edges, count_, draws);
    }
  }

  Source& source_;
  const Hop& hop_;
  const Conditions& conditions_;
  std::size_t count_;
  bool weighted_;
  bool replace_;
  // The picks so far, in the order that their keys were settled, and where each key's are.
  Scratch<Key> neighbors_;
  EdgeValues values_;
  std::vector<std::pair<std::size_t, std::size_t>> kept_of_;
};

Picks EdgeFilter::pick(Source& source, const Hop& hop, const Conditions& conditions) {
  if (conditions.is_open()) return source.pick(hop);
  Places plain;
  Places filtered;
  for (std::size_t i = 0; i < hop.keys.size(); ++i)
    (conditions.times || conditions.excluded.destinations.contains(hop.keys[i]) ? filtered : plain)
        .push_back(i);
  if (filtered.empty()) return source.pick(hop);
  Job job(source, hop, conditions);
  if (!plain.empty()) job.take_as_picked(plain);
  job.filter(std::move(filtered));
  job.write_in_order(*this);
  return values_.with(ends_.span(), neighbors_.span());
}

}  // namespace shoal
