#include <fmt/core.h>

#include <chrono>
#include <cmath>
#include <numeric>
#include <utility>

#include "actors/client/client.hpp"
#include "apps/cli/commands.hpp"
#include "runtime/core/machine.hpp"
#include "runtime/sampling/random.hpp"

namespace shoal::cli {
namespace {

constexpr std::size_t node_count = 200'000;
constexpr std::size_t edge_count = 4'000'000;
constexpr std::size_t feature_width = 64;
constexpr std::size_t seed_count = 100'000;

struct GeneratedGraph {
  std::vector<Key> nodes = std::vector<Key>(node_count);
  std::vector<Key> sources = std::vector<Key>(edge_count);
  std::vector<Key> destinations = std::vector<Key>(edge_count);
  std::vector<float> features = std::vector<float>(node_count * feature_width);
};

/// An undirected graph with a few hubs and many small nodes, as real ones have.
GeneratedGraph generate() {
  GeneratedGraph graph;
  std::iota(graph.nodes.begin(), graph.nodes.end(), 0);
  const Draws draws(0);
  const auto end = [&](std::size_t i) {
    const auto rank = static_cast<Key>(std::pow(draws.unit(i), 2) * node_count);
    return rank * 7919 % node_count;  // A prime scatters the hubs.
  };
  for (std::size_t i = 0; i < edge_count; i += 2) {
    graph.sources[i] = graph.destinations[i + 1] = end(i);
    graph.destinations[i] = graph.sources[i + 1] = end(i + 1);
  }
  for (std::size_t i = 0; i < graph.features.size(); ++i) {
    graph.features[i] = static_cast<float>(draws.unit(edge_count + i));
  }
  return graph;
}

class Stopwatch {
 public:
  /// Seconds since the last lap.
  double lap() {
    const auto now = std::chrono::steady_clock::now();
    return std::chrono::duration<double>(now - std::exchange(last_, now)).count();
  }

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

}  // namespace

void demo() {
  Stopwatch watch;
  const GeneratedGraph graph = generate();
  fmt::print("Generated a graph of {} nodes, {} edges and {} features a node in {:.2f} s\n",
             with_commas(node_count), with_commas(edge_count), feature_width, watch.lap());

  const Server server;
  const Client client(server);
  client.write([&](WriteBuilder& write) {
    const std::size_t nodes = write.node_type("node", IdKind::int64);
    write.add_edges(write.edge_type({"node", "to", "node"}), {graph.sources, graph.destinations});
    write.set_node_feature(nodes, "x", graph.nodes,
                           {{DType::float32, {feature_width}}, node_count, graph.features.data()});
  });
  fmt::print("Loaded it into memory in {:.2f} s\n", watch.lap());

  const Loader loader = client.loader({.sample = {.fanout = {15, 10, 5}, .features = {"x"}},
                                       .seeds = {graph.nodes.data(), &graph.nodes[seed_count]},
                                       .shuffle = true});
  std::uint64_t edges = 0;
  std::uint64_t rows = 0;
  for (Epoch epoch = loader.epoch(0); const auto next = epoch.next();) {
    edges += next->batch.edges[0].count;
    rows += next->batch.nodes[0].features[0].values.rows;
  }
  const double seconds = watch.lap();
  const auto millions_a_second = [&](std::uint64_t n) {
    return static_cast<double>(n) / seconds / 1e6;
  };
  fmt::print("Streamed an epoch of {} seeds with fanout 15,10,5 in {:.2f} s on {} cores:\n",
             with_commas(seed_count), seconds, available_cores());
  fmt::print("  {:.1f} batches/s, {:.1f}M sampled edges/s, {:.1f}M feature rows/s\n",
             static_cast<double>(loader.batches()) / seconds, millions_a_second(edges),
             millions_a_second(rows));
  fmt::print(
      "\nBelow is the loader's report. The demo has no model, so a wait of 100% is normal.\n");
  fmt::print("{}\n\nFor your own graph: shoal load my.graph --edges edges.csv --feature x=x.npy\n",
             loader.report().text);
}

}  // namespace shoal::cli
