#include "runtime/cluster/whole_reads.hpp"

#include "runtime/cluster/answer_codec.hpp"
#include "runtime/sampling/read_codec.hpp"

namespace shoal {
namespace {

template <class Schema, class Setter>
Reply ask(const ClusterView& view, const Message<Schema>& query, Setter set, Control& control) {
  Link& link = view.link();
  const Request request = link.request(
      [&](wire::Request::Builder out) { query.read([&](auto in) { (out.*set)(in); }); });
  link.count_round();
  Retry retry(link.timeout());
  for (std::uint32_t tries = 0, expiries = 0;; ++tries) {
    Ranks ranks = link.roster()->ranks();
    std::ranges::rotate(ranks, std::ranges::find(ranks, link.nearest()));
    const Outcome outcome = link.call(ranks[tries % ranks.size()], request, control);
    // A server that has restarted lacks the version, but the others may have it.
    const bool has_expired = outcome.error && outcome.error->code() == Errc::version_expired;
    if (has_expired && ++expiries < link.layout().servers) continue;
    if (!outcome.error) return outcome.reply;
    retry.pause_or_throw(*outcome.error, control);
  }
}

}  // namespace

Reply serve_whole_read(wire::Request::Reader request,
                       const std::function<ViewPtr(std::uint64_t)>& view_at, Evaluator& evaluator,
                       Control& control) {
  control.allow(answer_bytes_max);
  const auto serve = [&]<class Reader>(Reader in) {
    const auto query = decode(Message<typename Reader::Reads>::copy_of(in));
    return encode_answer(evaluator.run(*view_at(in.getVersion()), query, control));
  };
  switch (request.which()) {
    case wire::Request::SAMPLE: return serve(request.getSample());
    case wire::Request::NEIGHBORS: return serve(request.getNeighbors());
    case wire::Request::EDGES: return serve(request.getEdges());
    case wire::Request::WALKS: return serve(request.getWalks());
    case wire::Request::FEATURES: return serve(request.getFeatures());
    case wire::Request::STRING_IDS: return serve(request.getStringIds());
    case wire::Request::NODES: return serve(request.getNodes());
    default: return serve(request.getRandomNodes());
  }
}

using Out = wire::Request::Builder;

Batch forward(const ClusterView& view, const Message<wire::SampleRequest>& query,
              Control& control) {
  return decode_batch(ask(view, query, &Out::setSample, control));
}

Neighbors forward(const ClusterView& view, const Message<wire::NeighborsRequest>& query,
                  Control& control) {
  return decode_neighbors(ask(view, query, &Out::setNeighbors, control));
}

std::vector<NamedArray> forward(const ClusterView& view,
                                const Message<wire::FeaturesRequest>& query, Control& control) {
  return decode_rows(ask(view, query, &Out::setFeatures, control));
}

std::vector<NamedArray> forward(const ClusterView& view, const Message<wire::WalksRequest>& query,
                                Control& control) {
  return decode_rows(ask(view, query, &Out::setWalks, control));
}

Buffer forward(const ClusterView& view, const Message<wire::EdgesRequest>& query,
               Control& control) {
  return ask(view, query, &Out::setEdges, control).columns.at(0);
}

Array forward(const ClusterView& view, const Message<wire::StringIdsRequest>& query,
              Control& control) {
  return decode_rows(ask(view, query, &Out::setStringIds, control)).at(0).values;
}

Buffer forward(const ClusterView& view, const Message<wire::NodesRequest>& query,
               Control& control) {
  return ask(view, query, &Out::setNodes, control).columns.at(0);
}

Buffer forward(const ClusterView& view, const Message<wire::RandomNodesRequest>& query,
               Control& control) {
  return ask(view, query, &Out::setRandomNodes, control).columns.at(0);
}

}  // namespace shoal
