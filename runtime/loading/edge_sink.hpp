#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "runtime/loading/destination.hpp"
#include "runtime/loading/repeated_edges.hpp"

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

  /// What each edge of a type carries.
  struct Values {
    bool weights = false;
    bool times = false;

    bool operator==(const Values&) const = default;
  };

  struct Shape {
    bool undirected = false;
    bool keeps_rows = false;  ///< Remember each edge's row, to attach features later.
  };

  /// The edges of one type.
  struct Stream {
    std::size_t type = 0;
    Values values;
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

  EdgeSink(Destination& to, Shape shape) : to_(to), shape_(shape), repeated_(to.existing) {}

  /// Declares the type. Between two node types, reverse edges get the relation "rev_" + relation.
  Route route(const EdgeTypeName& type, Values values);

  /// Says that the times were converted to the graph's unit.
  void expect_dates() { are_dates_ = true; }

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
    if (stream.values.weights) append(stream.weights, &Edge::weight);
    if (stream.values.times) append(stream.times, &Edge::time);
  }

  /// Gives the write the edges that wait, shows each stream to `visit`, and forgets their rows.
  void hand_over(const std::function<void(const Stream&)>& visit = {});

  /// Call after the last hand_over(), with the name of the table.
  void warn_if_repeated(std::string_view name);

 private:
  void push(Stream& stream, Key source, Key destination, const Edge& edge) {
    stream.sources.push_back(source);
    stream.destinations.push_back(destination);
    if (stream.values.weights) stream.weights.push_back(edge.weight);
    if (stream.values.times) stream.times.push_back(edge.time);
    if (shape_.keeps_rows) stream.rows.push_back(edge.row);
    if (stream.sources.size() == run_rows_max) flush(stream);
    // Many relations would each keep nearly a run.
    if (++pushed_ % (16 * run_rows_max) == 0 && streams_.size() > 2) {
      for (auto& entry : streams_) flush(entry.second);
    }
  }

  Stream& stream_of(const EdgeTypeName& type, Values values);
  void note_directions(const Stream& stream);
  void flush(Stream& stream);

  Destination& to_;
  Shape shape_;
  RepeatedEdges repeated_;
  std::map<std::size_t, Stream> streams_;
  std::uint64_t pushed_ = 0;
  bool are_dates_ = false;
};

/// Call after a load's last edges. Throws if one of an undirected type lacks its reverse.
void refuse_one_way_edges(const Destination& to);

/// `value` as a weight, unless float32 would make it infinite, or zero when it is not.
[[nodiscard]] std::optional<float> to_weight(double value);

}  // namespace shoal
