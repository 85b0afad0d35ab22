#include "runtime/sampling/read_codec.hpp"

#include "runtime/core/error.hpp"
#include "runtime/core/text.hpp"
#include "runtime/core/wire.hpp"

namespace shoal {
namespace {

kj::ArrayPtr<const Key> to_keys(const std::vector<Key>& keys) {
  if (keys.size() > keys_per_call_max) {
    fail(Errc::limit_exceeded, "One call takes at most {} ids. Split it.",
         with_commas(keys_per_call_max));
  }
  return to_list(keys);
}

std::int32_t write_server(std::optional<std::uint32_t> server) {
  return server ? static_cast<std::int32_t>(std::min(*server, partitions_max)) : -1;
}

std::optional<std::uint32_t> read_server(std::int32_t server) {
  return server < 0 ? std::nullopt : std::optional(static_cast<std::uint32_t>(server));
}

template <class Enum>
Enum read_choice(auto choice, Enum last) {
  if (static_cast<unsigned>(choice) > static_cast<unsigned>(last))
    fail(Errc::unsupported, "The server does not know this kind of sample. Upgrade it.");
  return static_cast<Enum>(choice);
}

void write_time(const TimeOptions& time, wire::SampleOptions::Time::Builder out) {
  out.setOfEdges(time.of_edges);
  out.setFeature(to_text(time.feature));
  out.setLast(time.last);
  write_texts(time.timeless, out.initTimeless(list_size(time.timeless)));
}

std::optional<TimeOptions> read_time(wire::SampleOptions::Reader options) {
  if (!options.hasTime()) return std::nullopt;
  const auto in = options.getTime();
  return TimeOptions{in.getOfEdges(), to_string(in.getFeature()), in.getLast(),
                     read_texts(in.getTimeless())};
}

void write_links(const LinkOptions& links, wire::SampleOptions::Links::Builder out) {
  out.setEdgeType(to_text(links.edge_type));
  out.setNegatives(static_cast<wire::SampleOptions::Negatives>(links.negatives));
  out.setAmount(links.amount);
  out.setStrict(links.strict);
  out.setExclude(links.exclude);
  out.setReverseType(to_text(links.reverse_type));
}

std::optional<LinkOptions> read_links(wire::SampleOptions::Reader options) {
  if (!options.hasLinks()) return std::nullopt;
  const auto in = options.getLinks();
  return LinkOptions{.edge_type = to_string(in.getEdgeType()),
                     .negatives = read_choice(in.getNegatives(), Negatives::triplet),
                     .amount = in.getAmount(),
                     .strict = in.getStrict(),
                     .exclude = in.getExclude(),
                     .reverse_type = to_string(in.getReverseType())};
}

void write_options(const SampleOptions& options, wire::SampleOptions::Builder out) {
  out.setSeedType(to_text(options.seed_type));
  out.setFanout(to_list(options.fanout));
  write_each(options.fanout_by_type, out.initFanoutByType(list_size(options.fanout_by_type)),
             [](const TypeFanout& fanout, auto entry) {
               entry.setEdgeType(to_text(fanout.edge_type));
               entry.setFanout(to_list(fanout.fanout));
             });
  out.setWeighted(options.weighted);
  out.setReplace(options.replace);
  write_texts(options.features, out.initFeatures(list_size(options.features)));
  write_texts(options.edge_features, out.initEdgeFeatures(list_size(options.edge_features)));
  write_fill(options.fill, out.initFill());
  out.setEdgeIds(options.edge_ids);
  out.setEdgeWeights(options.edge_weights);
  out.setStringIds(options.string_ids);
  out.setEdgeTimes(options.edge_times);
  out.setSubgraph(static_cast<wire::SampleOptions::Subgraph>(options.subgraph));
  out.setDisjoint(options.disjoint);
  if (options.time) write_time(*options.time, out.initTime());
  if (options.links) write_links(*options.links, out.initLinks());
}

SampleOptions read_options(wire::SampleOptions::Reader in) {
  const auto read_fanout = [](auto entry) {
    return TypeFanout{to_string(entry.getEdgeType()), to_vector(entry.getFanout())};
  };
  return {.seed_type = to_string(in.getSeedType()),
          .fanout = to_vector(in.getFanout()),
          .fanout_by_type = read_each(in.getFanoutByType(), read_fanout),
          .weighted = in.getWeighted(),
          .replace = in.getReplace(),
          .features = read_texts(in.getFeatures()),
          .edge_features = read_texts(in.getEdgeFeatures()),
          .fill = read_fill(in.getFill()),
          .edge_ids = in.getEdgeIds(),
          .edge_weights = in.getEdgeWeights(),
          .string_ids = in.getStringIds(),
          .edge_times = in.getEdgeTimes(),
          .subgraph = read_choice(in.getSubgraph(), Subgraph::induced),
          .disjoint = in.getDisjoint(),
          .time = read_time(in),
          .links = read_links(in)};
}

template <class Schema>
Message<Schema> build_request(std::uint64_t version, const auto& fill) {
  return Message<Schema>::build([&](typename Schema::Builder out) {
    out.setVersion(version);
    fill(out);
  });
}

}  // namespace

void write_fill(const Fill& fill, wire::Fill::Builder out) {
  if (const auto* integer = std::get_if<std::int64_t>(&fill)) out.setInteger(*integer);
  if (const auto* real = std::get_if<double>(&fill)) out.setReal(*real);
  if (const auto* text = std::get_if<std::string>(&fill)) out.setText(to_text(*text));
}

Fill read_fill(wire::Fill::Reader in) {
  if (in.isInteger()) return in.getInteger();
  if (in.isReal()) return in.getReal();
  if (in.isText()) return to_string(in.getText());
  return {};
}

Message<wire::SampleRequest> encode(const SampleQuery& query, std::uint64_t version) {
  return build_request<wire::SampleRequest>(version, [&](auto out) {
    write_options(query.options, out.initOptions());
    out.setSeeds(to_keys(query.seeds));
    auto key = out.initKey();
    key.setSeed(query.key.seed);
    key.setEpoch(query.key.epoch);
    key.setBatch(query.key.batch);
    out.setTimes(to_list(query.times));
    out.setDestinations(to_keys(query.destinations));
    out.setSourcePool(to_keys(query.source_pool));
    out.setDestinationPool(to_keys(query.destination_pool));
  });
}

SampleQuery decode(const Message<wire::SampleRequest>& message) {
  return message.read([](auto in) {
    const auto key = in.getKey();
    SampleQuery query;
    query.options = read_options(in.getOptions());
    query.seeds = to_vector(in.getSeeds());
    query.key = {key.getSeed(), key.getEpoch(), key.getBatch()};
    query.times = to_vector(in.getTimes());
    query.destinations = to_vector(in.getDestinations());
    query.source_pool = to_vector(in.getSourcePool());
    query.destination_pool = to_vector(in.getDestinationPool());
    return query;
  });
}

Message<wire::NeighborsRequest> encode(const NeighborsQuery& query, std::uint64_t version) {
  return build_request<wire::NeighborsRequest>(version, [&](auto out) {
    out.setEdgeType(to_text(query.edge_type));
    out.setKeys(to_keys(query.keys));
    out.setFanout(query.fanout);
    out.setOutgoing(query.outgoing);
    out.setWeighted(query.weighted);
    out.setReplace(query.replace);
    out.setSeed(query.seed);
  });
}

NeighborsQuery decode(const Message<wire::NeighborsRequest>& message) {
  return message.read([](auto in) {
    return NeighborsQuery{.edge_type = to_string(in.getEdgeType()),
                          .keys = to_vector(in.getKeys()),
                          .fanout = in.getFanout(),
                          .outgoing = in.getOutgoing(),
                          .weighted = in.getWeighted(),
                          .replace = in.getReplace(),
                          .seed = in.getSeed()};
  });
}

Message<wire::WalksRequest> encode(const WalksQuery& query, std::uint64_t version) {
  return build_request<wire::WalksRequest>(version, [&](auto out) {
    write_texts(query.edge_types, out.initEdgeTypes(list_size(query.edge_types)));
    out.setStarts(to_keys(query.starts));
    out.setLength(query.length);
    out.setOutgoing(query.outgoing);
    out.setWeighted(query.weighted);
    out.setP(query.p);
    out.setQ(query.q);
    out.setSeed(query.seed);
  });
}

WalksQuery decode(const Message<wire::WalksRequest>& message) {
  return message.read([](auto in) {
    return WalksQuery{.edge_types = read_texts(in.getEdgeTypes()),
                      .starts = to_vector(in.getStarts()),
                      .length = in.getLength(),
                      .outgoing = in.getOutgoing(),
                      .weighted = in.getWeighted(),
                      .p = in.getP(),
                      .q = in.getQ(),
                      .seed = in.getSeed()};
  });
}

Message<wire::FeaturesRequest> encode(const FeaturesQuery& query, std::uint64_t version) {
  return build_request<wire::FeaturesRequest>(version, [&](auto out) {
    out.setNodeType(to_text(query.node_type));
    out.setKeys(to_keys(query.keys));
    write_texts(query.names, out.initNames(list_size(query.names)));
    write_fill(query.fill, out.initFill());
  });
}

FeaturesQuery decode(const Message<wire::FeaturesRequest>& message) {
  return message.read([](auto in) {
    return FeaturesQuery{to_string(in.getNodeType()), to_vector(in.getKeys()),
                         read_texts(in.getNames()), read_fill(in.getFill())};
  });
}

Message<wire::StringIdsRequest> encode(const StringIdsQuery& query, std::uint64_t version) {
  return build_request<wire::StringIdsRequest>(version, [&](auto out) {
    out.setNodeType(to_text(query.node_type));
    out.setKeys(to_keys(query.keys));
  });
}

StringIdsQuery decode(const Message<wire::StringIdsRequest>& message) {
  return message.read(
      [](auto in) { return StringIdsQuery{to_string(in.getNodeType()), to_vector(in.getKeys())}; });
}

Message<wire::NodesRequest> encode(const NodesQuery& query, std::uint64_t version) {
  return build_request<wire::NodesRequest>(version, [&](auto out) {
    out.setNodeType(to_text(query.node_type));
    out.setStart(query.start);
    out.setSize(query.size);
    out.setStep(query.step);
    out.setAnyOrder(query.any_order);
    out.setServer(write_server(query.server));
  });
}

NodesQuery decode(const Message<wire::NodesRequest>& message) {
  return message.read([](auto in) {
    return NodesQuery{to_string(in.getNodeType()), in.getStart(),   in.getSize(), in.getStep(),
                      read_server(in.getServer()), in.getAnyOrder()};
  });
}

Message<wire::RandomNodesRequest> encode(const RandomNodesQuery& query, std::uint64_t version) {
  return build_request<wire::RandomNodesRequest>(version, [&](auto out) {
    out.setNodeType(to_text(query.node_type));
    out.setCount(query.count);
    out.setServer(write_server(query.server));
    out.setSeed(query.seed);
  });
}

RandomNodesQuery decode(const Message<wire::RandomNodesRequest>& message) {
  return message.read([](auto in) {
    return RandomNodesQuery{to_string(in.getNodeType()), in.getCount(), in.getSeed(),
                            read_server(in.getServer())};
  });
}

}  // namespace shoal
