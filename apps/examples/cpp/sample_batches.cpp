// Streams one epoch of a graph: sample_batches [GRAPH]. With no GRAPH, it makes a ring in memory.

#include <iostream>
#include <shoal.hpp>

namespace {

void add_ring(shoal::WriteBuilder& write) {
  constexpr shoal::Key nodes = 1000;
  std::vector<shoal::Key> sources;
  std::vector<shoal::Key> destinations;
  for (shoal::Key node = 0; node < nodes; ++node) {
    sources.push_back(node);
    destinations.push_back((node + 1) % nodes);
  }
  write.node_type("node", shoal::IdKind::int64);
  write.add_edges(write.edge_type({"node", "to", "node"}), {sources, destinations});
}

}  // namespace

int main(int argc, char** argv) try {
  shoal::OpenOptions options;
  if (argc > 1) options = {.target = argv[1], .read_only = true};
  const auto client = shoal::Client::open(options);
  if (argc == 1) client.write(add_ring);

  const shoal::Buffer nodes = client.nodes({});
  shoal::LoaderOptions epoch_options;
  epoch_options.sample.fanout = {15, 10};
  epoch_options.seeds.assign(nodes.as<shoal::Key>().begin(), nodes.as<shoal::Key>().end());
  epoch_options.batch_size = 256;
  const shoal::Loader loader = client.loader(epoch_options);
  for (shoal::Epoch epoch = loader.epoch(0); const auto next = epoch.next();) {
    std::cout << next->batch.nodes[0].per_hop[0] << " seeds, " << next->batch.edges[0].count
              << " edges\n";
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
