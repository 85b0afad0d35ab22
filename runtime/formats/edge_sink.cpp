#include "runtime/formats/edge_sink.hpp"

#include <cmath>

namespace shoal {

EdgeSink::Stream& EdgeSink::stream_of(const EdgeTypeName& type) {
  const std::size_t index = write_.edge_type(type);
  return streams_.try_emplace(index, Stream{index}).first->second;
}

EdgeSink::Route EdgeSink::route(const EdgeTypeName& type) {
  Stream& forward = stream_of(type);
  if (!shape_.undirected || type.source == type.destination) return {&forward, &forward};
  return {&forward, &stream_of({type.destination, "rev_" + type.relation, type.source})};
}

void EdgeSink::flush(Stream& stream) {
  std::uint64_t place = write_.add_edges(
      stream.type, {stream.sources, stream.destinations, stream.weights, stream.times});
  while (stream.places.size() < stream.rows.size()) stream.places.push_back(place++);
  count_ += stream.sources.size();
  stream.sources.clear();
  stream.destinations.clear();
  stream.weights.clear();
  stream.times.clear();
}

const std::map<std::size_t, EdgeSink::Stream>& EdgeSink::finish() {
  for (auto& [type, stream] : streams_) flush(stream);
  return streams_;
}

std::optional<float> to_weight(double value) {
  const auto weight = static_cast<float>(value);
  if (!std::isfinite(weight) || (weight == 0 && value != 0)) return std::nullopt;
  return weight;
}

}  // namespace shoal
