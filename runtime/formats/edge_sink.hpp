#pragma once

#include <map>
#include <optional>
#include <vector>

#include "runtime/formats/load_options.hpp"
#include "runtime/graph/write_builder.hpp"

namespace shoal {

/// Takes a file's edges one by one, and hands them to a write in chunks for each edge type.
class EdgeSink {
 public:
  struct Edge {
    Key source = 0;
    Key destination = 0;
    float weight = 1;
    std::int64_t time = 0;
    std::uint64_t row = 0;
  };

  struct Shape {
    bool weighted = false;
    bool timed = false;
    bool undirected = false;
    bool keeps_rows = false;  ///< Remember each edge's row, to attach features later.
  };

  /// The edges of one type.
  struct Stream {
    std::size_t type = 0;
    std::vector<Key> sources = {};
    std::vector<Key> destinations = {};
    std::vector<float> weights = {};
    std::vector<std::int64_t> times = {};
    std::vector<std::uint64_t> places = {};  ///< In the write, if rows are kept.
    std::vector<std::uint64_t> rows = {};
  };

  /// Where edges of one relation go, and their reverses if the load is undirected.
  struct Route {
    Stream* forward = nullptr;
    Stream* backward = nullptr;
  };

  EdgeSink(WriteBuilder& write, Shape shape) : write_(write), shape_(shape) {}

  /// Declares the type. Between two node types, reverse edges get the relation "rev_" + relation.
  Route route(const EdgeTypeName& type);

  void add(const Route& route, const Edge& edge) {
    push(*route.forward, edge.source, edge.destination, edge);
    const bool is_loop = route.backward == route.forward && edge.source == edge.destination;
    if (shape_.undirected && !is_loop) push(*route.backward, edge.destination, edge.source, edge);
  }

  /// As add() for each of `count` rows with no features, but a column at a time.
  void add_all(const Route& route, std::size_t count, const auto& edge_at) {
    Stream& stream = *route.forward;
    if (shape_.undirected || stream.sources.size() + count >= run_rows_max) {
      for (std::size_t i = 0; i < count; ++i) add(route, edge_at(i));
      return;
    }
    const auto append = [&](auto& column, auto field) {
      column.resize(column.size() + count);
      const auto added = std::span(column).last(count);
      for (std::size_t i = 0; i < count; ++i) added[i] = edge_at(i).*field;
    };
    append(stream.sources, &Edge::source);
    append(stream.destinations, &Edge::destination);
    if (shape_.weighted) append(stream.weights, &Edge::weight);
    if (shape_.timed) append(stream.times, &Edge::time);
  }

  /// Hands over the rest, and returns the streams by edge type.
  const std::map<std::size_t, Stream>& finish();

  /// Edges handed over so far.
  [[nodiscard]] std::uint64_t count() const { return count_; }

 private:
  void push(Stream& stream, Key source, Key destination, const Edge& edge) {
    stream.sources.push_back(source);
    stream.destinations.push_back(destination);
    if (shape_.weighted) stream.weights.push_back(edge.weight);
    if (shape_.timed) stream.times.push_back(edge.time);
    if (shape_.keeps_rows) stream.rows.push_back(edge.row);
    if (stream.sources.size() == run_rows_max) flush(stream);
  }

  Stream& stream_of(const EdgeTypeName& type);
  void flush(Stream& stream);

  WriteBuilder& write_;
  Shape shape_;
  std::map<std::size_t, Stream> streams_;
  std::uint64_t count_ = 0;
};

/// `value` as a weight, unless float32 would make it infinite, or zero when it is not.
[[nodiscard]] std::optional<float> to_weight(double value);

}  // namespace shoal
