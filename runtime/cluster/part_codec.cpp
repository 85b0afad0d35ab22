#include "runtime/cluster/part_codec.hpp"

#include <bit>

namespace shoal {

void write_hop(const Hop& hop, wire::PartRequest::Builder part) {
  auto out = part.initHop();
  out.setEdgeType(static_cast<std::uint32_t>(hop.edge_type));
  out.setOutgoing(hop.direction == Direction::out);
  out.setFanout(hop.rule.fanout);
  out.setWeighted(hop.rule.weighted);
  out.setReplace(hop.rule.replace);
  out.setDraws(std::bit_cast<std::uint64_t>(hop.draws));
  out.setEdgeIds(hop.edge_ids);
  out.setWeights(hop.weights);
  out.setTimes(hop.times);
  out.setLast(hop.rule.last);
}

Hop read_hop(wire::PartRequest::Hop::Reader in) {
  return {.edge_type = in.getEdgeType(),
          .direction = in.getOutgoing() ? Direction::out : Direction::in,
          .rule = {in.getFanout(), in.getWeighted(), in.getReplace(), in.getLast()},
          .draws = std::bit_cast<Draws>(in.getDraws()),
          .edge_ids = in.getEdgeIds(),
          .weights = in.getWeights(),
          .times = in.getTimes()};
}

}  // namespace shoal
