#include "runtime/sampling/one_hop.hpp"

#include <numeric>

#include "runtime/sampling/found_edges.hpp"
#include "runtime/sampling/sample_plan.hpp"

namespace shoal {

Neighbors sample_neighbors(Source& source, const NeighborsQuery& query) {
  Hop hop{.edge_type = source.schema().edge_type(query.edge_type),
          .direction = query.outgoing ? Direction::out : Direction::in,
          .rule = {query.fanout, query.weighted, query.replace},
          .edge_ids = true,
          .weights = true};
  hop.draws = draws_for(Purpose::one_hop, query.seed).with(hop.edge_type);
  check_rule(hop.rule, source.view(), hop.edge_type, source.control());
  const Window window(source.schema(), query.window, query.keys.size(), {hop.edge_type},
                      hop.direction);
  BufferPool& pool = source.pool();
  const Buffer offsets = pool.take((query.keys.size() + 1) * sizeof(std::uint64_t));
  std::uint64_t* next_offset = offsets.as<std::uint64_t>().data();
  *next_offset++ = 0;
  Scratch<std::uint64_t> inputs;
  Scratch<Key> neighbors;
  EdgeValues values;
  for (std::size_t first = 0; first < query.keys.size(); first += sweep_keys) {
    hop.keys = block_at(std::span(query.keys), first, sweep_keys);
    hop.inputs = inputs.reset(hop.keys.size());
    std::iota(inputs.data(), inputs.data() + inputs.size(), first);
    window.limit(hop, first);
    hop.edges_max = batch_edges_max - neighbors.size();
    const Picks picks = source.pick(hop);
    for (const std::size_t end : picks.ends) *next_offset++ = neighbors.size() + end;
    neighbors.append(picks.neighbors);
    values.append(picks);
  }
  return {offsets, pool.copy_of(neighbors.span()), pool.copy_of(values.weights.span()),
          pool.copy_of(values.ids.span())};
}

}  // namespace shoal
