#include "runtime/loading/edge_sink.hpp"

#include <cmath>

#include "runtime/core/error.hpp"

namespace shoal {

EdgeSink::Stream& EdgeSink::stream_of(const EdgeTypeName& type, Values values) {
  const std::size_t index = to_.write.edge_type(type);
  Stream& stream = streams_.try_emplace(index, Stream{index, values}).first->second;
  if (stream.values != values) {
    fail(Errc::type_mismatch, "Only some edges of type {} have a weight or a time.",
         quote(type.to_string()));
  }
  return stream;
}

EdgeSink::Route EdgeSink::route(const EdgeTypeName& type, Values values) {
  Stream& forward = stream_of(type, values);
  if (!shape_.undirected) return {&forward, &forward};
  EdgeTypeName back{type.destination, "rev_" + type.relation, type.source};
  if (const auto mirror = to_.write.schema().mirror_of(forward.type))
    back = to_.write.schema().edge_types[*mirror].name;
  Stream& backward = type.source == type.destination ? forward : stream_of(back, values);
  to_.write.mark_as_undirected(forward.type);
  to_.write.mark_as_undirected(backward.type);
  return {&forward, &backward};
}

void EdgeSink::note_directions(const Stream& stream) {
  const auto mirror = to_.write.schema().mirror_of(stream.type);
  if (shape_.undirected || !mirror) return;
  const auto hash = [](std::size_t type, Key from, Key onto) {
    return mix(mix(mix(type + 1) ^ from) ^ onto);
  };
  std::uint64_t& sum = to_.one_way_edges[std::min(stream.type, *mirror)];
  for (std::size_t i = 0; i < stream.sources.size(); ++i) {
    sum += hash(stream.type, stream.sources[i], stream.destinations[i]) -
           hash(*mirror, stream.destinations[i], stream.sources[i]);
  }
}

void EdgeSink::flush(Stream& stream) {
  note_directions(stream);
  const EdgeArrays edges{stream.sources, stream.destinations, stream.weights, stream.times, {},
                         are_dates_};
  std::uint64_t place = to_.write.add_edges(stream.type, edges);
  repeated_.add(stream.type, edges);
  const EdgeType& type = to_.write.schema().edge_types[stream.type];
  to_.note_nodes(type.source, stream.sources);
  to_.note_nodes(type.destination, stream.destinations);
  while (stream.places.size() < stream.rows.size()) stream.places.push_back(place++);
  stream.sources.clear();
  stream.destinations.clear();
  stream.weights.clear();
  stream.times.clear();
}

void EdgeSink::hand_over(const std::function<void(const Stream&)>& visit) {
  for (auto& [type, stream] : streams_) {
    flush(stream);
    if (visit) visit(stream);
    stream.places.clear();
    stream.rows.clear();
  }
}

void EdgeSink::warn_if_repeated(std::string_view name) {
  if (!repeated_.are_all_present()) return;
  to_.warn(fmt::format(
      "{}: its edges seem to be in the graph already, and loading them again doubles them. To "
      "replace edges, clear their type first, or load into a new graph.",
      name));
}

void refuse_one_way_edges(const Destination& to) {
  for (const auto& [type, sum] : to.one_way_edges) {
    if (sum == 0) continue;
    fail(
        Errc::invalid_argument,
        "Edge type {} is undirected, but some of these edges have no reverse. Pass --undirected to "
        "add each one's reverse, or load them into another type.",
        quote(to.write.schema().edge_types[type].name.to_string()));
  }
}

std::optional<float> to_weight(double value) {
  const auto weight = static_cast<float>(value);
  if (!std::isfinite(weight) || (weight == 0 && value != 0)) return std::nullopt;
  return weight;
}

}  // namespace shoal
