#include <fmt/format.h>

#include "apps/cli/connection.hpp"
#include "apps/cli/ids.hpp"

namespace shoal::cli {
namespace {

Json ids_of(const BatchNodes& nodes, IdKind kind) {
  return to_ids(nodes.keys.as<Key>(), kind, nodes.string_ids);
}

/// The fields of Python's Batch: keyed by type unless the graph has only one of each kind.
Json to_json(const Batch& batch, const Schema& schema, std::uint64_t seed) {
  Json json{{"version", batch.version}, {"seed", seed}};
  const bool typed = batch.nodes.size() > 1 || batch.edges.size() > 1;
  const auto field = [&](const char* name, const std::string& type) -> Json& {
    return typed ? json[name][type] : json[name];
  };
  for (std::size_t i = 0; i < batch.nodes.size(); ++i) {
    const NodeType& type = schema.node_types[i];
    field("n_id", type.name) = ids_of(batch.nodes[i], type.id_kind);
    field("num_sampled_nodes", type.name) = batch.nodes[i].per_hop;
  }
  for (std::size_t i = 0; i < batch.edges.size(); ++i) {
    const BatchEdges& edges = batch.edges[i];
    const std::string type = schema.edge_types[i].name.to_string();
    const auto index = edges.index.as<std::int64_t>();
    field("edge_index", type) = Json::array({index.first(edges.count), index.last(edges.count)});
    field("e_id", type) = edges.ids.as<std::uint64_t>();
    field("num_sampled_edges", type) = edges.per_hop;
  }
  return json;
}

void print_edges(const BatchEdges& edges, const Json& sources, const Json& targets) {
  const auto index = edges.index.as<std::uint64_t>();
  std::size_t edge = 0;
  for (std::size_t hop = 0; hop < edges.per_hop.size(); ++hop) {
    fmt::print("Hop {}: {} edges\n", hop + 1, with_commas(edges.per_hop[hop]));
    for (const std::size_t end = edge + edges.per_hop[hop]; edge < end;) {
      const std::uint64_t target = index[edges.count + edge];
      std::vector<std::string> neighbors;
      for (; edge < end && index[edges.count + edge] == target; ++edge) {
        neighbors.push_back(show(sources[index[edge]]));
      }
      fmt::print("  {} <- {}\n", show(targets[target]), fmt::join(neighbors, ", "));
    }
  }
}

void print_text(const Batch& batch, const Schema& schema, std::uint64_t seed) {
  std::vector<Json> ids;
  std::size_t nodes = 0;
  for (std::size_t i = 0; i < batch.nodes.size(); ++i) {
    ids.push_back(ids_of(batch.nodes[i], schema.node_types[i].id_kind));
    nodes += ids.back().size();
  }
  fmt::print("{} nodes at version {}, with --seed {}\n", with_commas(nodes), batch.version, seed);
  for (std::size_t i = 0; i < batch.edges.size(); ++i) {
    const EdgeType& type = schema.edge_types[i];
    if (batch.edges.size() > 1) fmt::print("\n{}\n", type.name.to_string());
    print_edges(batch.edges[i], ids[type.source], ids[type.destination]);
  }
}

}  // namespace

void sample(const SampleArguments& arguments) {
  const auto [graph, client, schema] = Reading(arguments);
  const NodeType& type = schema.node_types[schema.node_type(arguments.type)];
  const std::uint64_t seed = seed_or_fresh(arguments.seed);
  // Not inside the braces below: g++ 12 destroys a nested aggregate twice if a later part throws.
  const std::vector<Key> seeds = parse_known_ids(client, arguments.ids, type);
  const Batch batch = client.sample({{.seed_type = type.name,
                                      .fanout = arguments.fanout,
                                      .weighted = arguments.weighted,
                                      .replace = arguments.replace,
                                      .edge_ids = true},
                                     seeds,
                                     {seed}});
  if (arguments.json) {
    print_json(to_json(batch, schema, seed));
  } else {
    print_text(batch, schema, seed);
  }
}

}  // namespace shoal::cli
