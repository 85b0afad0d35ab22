#include <fmt/ranges.h>
#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "apps/cli/connection.hpp"
#include "apps/cli/ids.hpp"
#include "runtime/core/numbers.hpp"
#include "runtime/formats/feature_text.hpp"

namespace shoal::cli {
namespace {

Fill parse_fill(const std::optional<std::string>& text) {
  if (!text) return {};
  if (const auto integer = parse_integer<std::int64_t>(*text)) return *integer;
  if (const auto real = parse_real(*text)) return *real;
  return *text;
}

}  // namespace

void neighbors(const NeighborsArguments& arguments) {
  const auto [graph, client, schema] = Reading(arguments);
  const EdgeType& type = schema.edge_types[schema.edge_type(arguments.type)];
  const bool outgoing = arguments.direction == "out";
  const NodeType& near = schema.node_types[outgoing ? type.source : type.destination];
  const std::vector<Key> keys = parse_ids(arguments.ids, near);
  const std::uint64_t seed = seed_or_fresh(arguments.seed);
  const Neighbors found = client.neighbors({type.name.to_string(), keys, arguments.fanout, outgoing,
                                            arguments.weighted, arguments.replace, seed});
  const Json ids = look_up_ids(client, found.keys.as<Key>(),
                               schema.node_types[outgoing ? type.destination : type.source]);
  const auto offsets = found.offsets.as<std::uint64_t>();
  const auto weights = found.weights.as<float>();
  if (arguments.json) {
    return print_json({{"seed", seed},
                       {"ids", ids},
                       {"offsets", offsets},
                       {"weights", weights},
                       {"e_id", found.edge_ids.as<std::uint64_t>()}});
  }
  for (std::size_t i = 0; i < keys.size(); ++i) {
    std::vector<std::string> cells;
    for (std::size_t at = offsets[i]; at < offsets[i + 1]; ++at) {
      cells.push_back(" " + show(ids[at]) +
                      (arguments.show_weights ? fmt::format(" ({})", weights[at]) : ""));
    }
    const std::string& id = arguments.ids[i];
    fmt::print("{} {}{}\n", near.id_kind == IdKind::string ? quote(id) : id, outgoing ? "->" : "<-",
               fmt::join(cells, ","));
  }
}

void nodes(const NodesArguments& arguments) {
  const auto [graph, client, schema] = Reading(arguments);
  const std::string& name = arguments.type;
  const NodeType& type = schema.node_types[EdgeTypeName::is_spelled(name)
                                               ? schema.edge_types[schema.edge_type(name)].source
                                               : schema.node_type(name)];
  std::optional<std::uint32_t> server;
  if (arguments.server)
    server = static_cast<std::uint32_t>(std::min<std::uint64_t>(*arguments.server, partitions_max));
  const auto at_least_zero = [](std::int64_t number) {
    return static_cast<std::uint64_t>(std::max<std::int64_t>(number, 0));
  };
  const Buffer keys =
      arguments.random
          ? client.random_nodes({name, *arguments.random, seed_or_fresh(arguments.seed), server})
          : client.nodes({name, at_least_zero(arguments.start), at_least_zero(arguments.size),
                          arguments.step.value_or(1), server});
  const Json ids = look_up_ids(client, keys.as<Key>(), type);
  if (arguments.json) return print_json(ids);
  for (const Json& id : ids) fmt::print("{}\n", show(id));
}

void get_features(const RowsArguments& arguments) {
  const auto [graph, client, schema] = Reading(arguments);
  const NodeType& type = schema.node_types[schema.node_type(arguments.type)];
  const auto keys = arguments.fill ? parse_ids(arguments.ids, type)
                                   : parse_known_ids(client, arguments.ids, type);
  const auto names = arguments.features.empty() ? type.features.names() : arguments.features;
  const auto found = client.features({type.name, keys, names, parse_fill(arguments.fill)});
  for (std::size_t i = 0; i < keys.size(); ++i) {
    std::vector<std::string> cells;
    for (const auto& [name, values] : found) {
      const std::string text = format_feature_text(values.view()[i], values.type);
      cells.push_back(fmt::format(" {} = {}", name, values.type.is_string() ? show(text) : text));
    }
    const std::string& id = arguments.ids[i];
    fmt::print("{}:{}\n", type.id_kind == IdKind::string ? quote(id) : id, fmt::join(cells, ","));
  }
}

}  // namespace shoal::cli
