#include "runtime/exports/export_index.hpp"

#include <absl/strings/ascii.h>
#include <fcntl.h>

#include <nlohmann/json.hpp>

#include "runtime/core/error.hpp"
#include "runtime/core/file.hpp"
#include "runtime/formats/feature_text.hpp"
#include "runtime/writes/write.hpp"

namespace shoal {
namespace {

using Json = nlohmann::ordered_json;

constexpr int export_format = 2;

/// The number keeps apart names that differ only in what a file name should not hold.
std::string file_stem(std::size_t number, std::string name) {
  std::ranges::replace_if(name, [](unsigned char c) { return !absl::ascii_isalnum(c); }, '_');
  return fmt::format("{}-{}", number, name.substr(0, 60));
}

Json features_json(const FeatureList& features) {
  Json all = Json::array();
  for (const Feature& feature : features.items) {
    all.push_back({{"name", feature.name},
                   {"type", feature.type_name()},
                   {"is_rounded", feature.is_rounded},
                   {"may_be_time", feature.may_be_time}});
    if (feature.kind != ColumnKind::none) all.back()["kind"] = name_of(feature.kind);
    if (feature.is_coded()) all.back()["categories"] = feature.categories.values();
  }
  return all;
}

FeatureList read_features(const Json& all) {
  FeatureList features;
  for (const Json& each : all) {
    Feature feature = parse_declaration(each.at("name").get<std::string>() + "=" +
                                        each.at("type").get<std::string>());
    feature.is_rounded = each.at("is_rounded");
    feature.may_be_time = each.at("may_be_time");
    feature.kind = column_kind_named(each.value("kind", ""));
    if (feature.is_coded())
      feature.categories = Categories(each.at("categories").get<std::vector<std::string>>());
    features.declare(feature);
  }
  if (features.items.size() != all.size()) fail(Errc::bad_format, "It names a feature twice.");
  return features;
}

Json table_json(const TableSpec& table) {
  Json links = Json::object();
  for (const auto& [column, parent] : table.links) links[column] = parent;
  return {{"key", table.key},           {"links", links},
          {"time", table.time},         {"ignored", table.ignored},
          {"next_row", table.next_row}, {"columns_hash", table.columns_hash}};
}

TableSpec read_table_json(const Json& json) {
  TableSpec table{json.at("key"),      {},
                  json.at("time"),     json.at("ignored"),
                  json.at("next_row"), json.at("columns_hash")};
  for (const auto& [column, parent] : json.at("links").items())
    table.links.push_back({column, parent});
  return table;
}

std::uint64_t count_in(const Json& json, const char* name, std::uint64_t most) {
  const Json& count = json.at(name);
  if (!count.is_number_unsigned() || count.get<std::uint64_t>() > most)
    fail(Errc::bad_format, "Its {} is not a whole number from 0 to {}.", quote(name), most);
  return count;
}

ExportIndex from_json(const Json& json) {
  ExportIndex index{count_in(json, "version", restored_version_max)};
  Schema& schema = index.schema;
  if (json.contains("time_digits"))
    schema.time_unit.digits = static_cast<int>(count_in(json, "time_digits", time_digits_max));
  schema.time_unit.edges_are_dates = json.at("edges_are_dates");
  if (json.contains("latest_number"))
    schema.time_unit.latest_number = json.at("latest_number").get<std::int64_t>();
  for (const Json& each : json.at("node_types")) {
    const std::size_t type =
        schema.declare_node_type(each.at("name"), id_kind_named(each.at("ids").get<std::string>()));
    schema.node_types[type].features = read_features(each.at("features"));
    if (each.contains("table")) schema.node_types[type].table = read_table_json(each["table"]);
    auto& nodes =
        index.nodes.emplace_back(ExportIndex::Nodes{count_in(each, "rows", edge_ids_max)});
    for (const Json& feature : each.at("features"))
      nodes.in_matrix.push_back(feature.contains("file"));
  }
  for (const Json& each : json.at("edge_types")) {
    const auto name = EdgeTypeName::parse(each.at("name").get<std::string>());
    EdgeType& type = schema.edge_types[schema.declare_edge_type(name)];
    type.weighted = each.at("weighted");
    type.timed = each.at("timed");
    type.undirected = each.value("undirected", false);
    type.is_link = each.value("is_link", false);
    type.next_edge_id = count_in(each, "next_edge_id", edge_ids_max);
    type.features = read_features(each.at("features"));
    index.edges.push_back({count_in(each, "rows", type.next_edge_id), each.at("has_ids")});
  }
  if (index.nodes.size() != schema.node_types.size() ||
      index.edges.size() != schema.edge_types.size())
    fail(Errc::bad_format, "It names a type twice.");
  if (index.version == 0 && !index.nodes.empty())
    fail(Errc::bad_format, "It has types, but version 0 is the empty graph.");
  return index;
}

}  // namespace

std::string ExportIndex::nodes_file(std::size_t type) const {
  return "nodes-" + file_stem(type, schema.node_types[type].name) + ".csv";
}

std::string ExportIndex::matrix_file(std::size_t type, std::size_t feature) const {
  const NodeType& owner = schema.node_types[type];
  return fmt::format("nodes-{}-{}.npy", file_stem(type, owner.name),
                     file_stem(feature, owner.features.items[feature].name));
}

std::string ExportIndex::edges_file(std::size_t type) const {
  return "edges-" + file_stem(type, schema.edge_types[type].name.to_string()) + ".csv";
}

std::vector<std::string> ExportIndex::nodes_header(std::size_t type) const {
  std::vector<std::string> header{"id"};
  const auto& features = schema.node_types[type].features.items;
  for (std::size_t i = 0; i < features.size(); ++i) {
    if (!nodes[type].in_matrix[i]) header.push_back(features[i].name);
  }
  return header;
}

std::vector<std::string> ExportIndex::edges_header(std::size_t type) const {
  const EdgeType& owner = schema.edge_types[type];
  std::vector<std::string> header{"src", "dst"};
  if (owner.weighted) header.emplace_back("weight");
  if (owner.timed) header.emplace_back("time");
  if (edges[type].has_ids) header.emplace_back("e_id");
  std::ranges::move(owner.features.names(), back_inserter(header));
  return header;
}

std::string ExportIndex::to_json() const {
  const TimeUnit& unit = schema.time_unit;
  Json json{{"format", export_format}, {"version", version}};
  if (unit.digits) json["time_digits"] = *unit.digits;
  json["edges_are_dates"] = unit.edges_are_dates;
  if (unit.latest_number) json["latest_number"] = *unit.latest_number;
  json["node_types"] = Json::array();
  json["edge_types"] = Json::array();
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const NodeType& type = schema.node_types[i];
    Json features = features_json(type.features);
    for (std::size_t k = 0; k < features.size(); ++k) {
      if (nodes[i].in_matrix[k]) features[k]["file"] = matrix_file(i, k);
    }
    json["node_types"].push_back({{"name", type.name},
                                  {"file", nodes_file(i)},
                                  {"rows", nodes[i].rows},
                                  {"ids", name_of(type.id_kind)},
                                  {"features", features}});
    if (type.table) json["node_types"].back()["table"] = table_json(*type.table);
  }
  for (std::size_t i = 0; i < edges.size(); ++i) {
    const EdgeType& type = schema.edge_types[i];
    json["edge_types"].push_back({{"name", type.name.to_string()},
                                  {"file", edges_file(i)},
                                  {"rows", edges[i].rows},
                                  {"weighted", type.weighted},
                                  {"timed", type.timed},
                                  {"undirected", type.undirected},
                                  {"is_link", type.is_link},
                                  {"has_ids", edges[i].has_ids},
                                  {"next_edge_id", type.next_edge_id},
                                  {"features", features_json(type.features)}});
  }
  return json.dump(2) + "\n";
}

ExportIndex ExportIndex::read(const std::filesystem::path& path) {
  const std::string text = File(path, O_RDONLY).read_all();
  const auto refuse = [&](Errc code, std::string_view cause) {
    return Error(code, fmt::format("{} is not the index of an export that this release reads. {}",
                                   printable(path.string()), printable(cause)));
  };
  try {
    const Json json = Json::parse(text, [](int depth, auto /*event*/, auto& /*value*/) {
      if (depth > 8) fail(Errc::bad_format, "It is nested too deeply.");
      return true;
    });
    if (json.at("format").get<int>() > export_format)
      fail(Errc::unsupported, "It has a later format. Upgrade Shoal.");
    return from_json(json);
  } catch (const Json::exception& error) {
    throw refuse(Errc::bad_format, error.what());
  } catch (const Error& error) {
    throw refuse(error.code(), error.what());
  }
}

}  // namespace shoal
