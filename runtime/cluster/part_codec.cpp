#include "runtime/cluster/part_codec.hpp"

#include "runtime/core/wire.hpp"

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

Reply encode_census(const Totals& totals) {
  return make_reply([&](wire::Reply::Builder reply) {
    auto census = reply.initCensus();
    write_each(totals.nodes, census.initNodes(list_size(totals.nodes)),
               [](const NodeTotals& nodes, auto out) {
                 out.setCount(nodes.count);
                 out.setMinKey(nodes.min_key);
                 out.setMaxKey(nodes.max_key);
                 out.setFeatures(to_list(nodes.features));
               });
    write_each(totals.edges, census.initEdges(list_size(totals.edges)),
               [](const EdgeTotals& edges, auto out) {
                 out.setCount(edges.count);
                 out.setWeightSum(edges.weight_sum);
                 out.setHasNegativeWeight(edges.has_negative_weight);
                 out.setFeatures(to_list(edges.features));
                 out.setInDegrees(to_list(edges.in_degrees));
               });
  });
}

Totals decode_census(const Reply& reply) {
  return reply.message.read([](wire::Reply::Reader whole) {
    Totals totals;
    totals.nodes = read_each(whole.getCensus().getNodes(), [](auto in) {
      return NodeTotals{in.getCount(), in.getMinKey(), in.getMaxKey(), to_vector(in.getFeatures())};
    });
    totals.edges = read_each(whole.getCensus().getEdges(), [](auto in) {
      return EdgeTotals{in.getCount(), in.getWeightSum(), in.getHasNegativeWeight(),
                        to_vector(in.getFeatures()), to_vector(in.getInDegrees())};
    });
    return totals;
  });
}

}  // namespace shoal
