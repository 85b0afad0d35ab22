#include "runtime/storage/schema_codec.hpp"

#include <absl/container/flat_hash_map.h>

#include "runtime/core/wire.hpp"

namespace shoal {
namespace {

void write_features(const FeatureList& features, auto type) {
  write_each(features.items, type.initFeatures(list_size(features.items)),
             [](const Feature& feature, stored::Feature::Builder out) {
               out.setName(feature.name);
               out.setDtype(std::string(name_of(feature.type.dtype)));
               out.setShape(to_list(feature.type.shape));
               out.setIsDate(feature.is_date);
               out.setIsRounded(feature.is_rounded);
               out.setMayBeTime(feature.may_be_time);
               out.setIsInt8(feature.is_int8);
               if (feature.kind == ColumnKind::none) return;
               out.setKind(std::string(name_of(feature.kind)));
               const auto values = feature.categories.values();
               write_texts({values.begin(), values.end()}, out.initCategories(list_size(values)));
             });
}

FeatureList read_features(capnp::List<stored::Feature>::Reader features) {
  return {read_each(features, [](stored::Feature::Reader in) {
    const ValueType type{dtype_named(to_string(in.getDtype())), to_vector(in.getShape())};
    return Feature{in.getName(),
                   type,
                   in.getIsDate() && type == ValueType{DType::int64},
                   in.getIsRounded(),
                   in.getMayBeTime(),
                   in.getIsInt8() && type.dtype <= DType::float32,
                   column_kind_named(to_string(in.getKind())),
                   in.hasCategories() ? Categories(read_texts(in.getCategories())) : Categories()};
  })};
}

void write_table_spec(const TableSpec& table, stored::TableSpec::Builder out) {
  write_texts(table.key, out.initKey(list_size(table.key)));
  write_each(table.links, out.initLinks(list_size(table.links)),
             [](const ForeignKey& link, stored::TableSpec::ForeignKey::Builder entry) {
               entry.setColumn(link.column);
               entry.setParent(link.parent);
             });
  out.setTime(table.time);
  write_texts(table.ignored, out.initIgnored(list_size(table.ignored)));
  out.setNextRow(table.next_row);
  out.setColumnsHash(table.columns_hash);
}

TableSpec read_table_spec(stored::TableSpec::Reader in) {
  const auto read_link = [](stored::TableSpec::ForeignKey::Reader link) {
    return ForeignKey{link.getColumn(), link.getParent()};
  };
  return {read_texts(in.getKey()),
          read_each(in.getLinks(), read_link),
          in.getTime(),
          read_texts(in.getIgnored()),
          in.getNextRow(),
          in.getColumnsHash()};
}

}  // namespace

void write_schema(const Schema& schema, stored::Schema::Builder out) {
  out.setTimeDigits(static_cast<std::int8_t>(schema.time_unit.digits.value_or(-1)));
  out.setEdgesAreDates(schema.time_unit.edges_are_dates);
  out.setHasLatestNumber(schema.time_unit.latest_number.has_value());
  out.setLatestNumber(schema.time_unit.latest_number.value_or(0));
  write_each(schema.node_types, out.initNodeTypes(list_size(schema.node_types)),
             [](const NodeType& type, stored::NodeType::Builder entry) {
               entry.setName(type.name);
               entry.setIdKind(std::string(name_of(type.id_kind)));
               if (type.table) write_table_spec(*type.table, entry.initTable());
               entry.setRevision(type.revision);
               write_features(type.features, entry);
             });
  write_each(schema.edge_types, out.initEdgeTypes(list_size(schema.edge_types)),
             [](const EdgeType& type, stored::EdgeType::Builder entry) {
               entry.setName(type.name.to_string());
               entry.setWeighted(type.weighted);
               entry.setTimed(type.timed);
               entry.setUndirected(type.undirected);
               entry.setIsLink(type.is_link);
               entry.setNextEdgeId(type.next_edge_id);
               write_features(type.features, entry);
             });
}

Schema read_schema(stored::Schema::Reader in) {
  Schema schema;
  if (in.getTimeDigits() >= 0)
    schema.time_unit.digits = std::min<int>(in.getTimeDigits(), time_digits_max);
  schema.time_unit.edges_are_dates = in.getEdgesAreDates();
  if (in.getHasLatestNumber()) schema.time_unit.latest_number = in.getLatestNumber();
  for (const auto entry : in.getNodeTypes()) {
    schema.node_types.push_back({entry.getName(), id_kind_named(to_string(entry.getIdKind())),
                                 read_features(entry.getFeatures()), std::nullopt,
                                 entry.getRevision()});
    if (entry.hasTable()) schema.node_types.back().table = read_table_spec(entry.getTable());
  }
  absl::flat_hash_map<std::string_view, std::size_t> node_types;
  for (const NodeType& type : schema.node_types) node_types.emplace(type.name, node_types.size());
  const auto node_type = [&](const std::string& name) {
    const auto found = node_types.find(name);
    return found != node_types.end() ? found->second : schema.node_type(name);
  };
  for (const auto entry : in.getEdgeTypes()) {
    const auto name = EdgeTypeName::parse(to_string(entry.getName()));
    EdgeType& type = schema.edge_types.emplace_back(
        EdgeType{name, node_type(name.source), node_type(name.destination)});
    type.undirected = entry.getUndirected();
    type.is_link = entry.getIsLink();
    type.weighted = entry.getWeighted();
    type.timed = entry.getTimed();
    type.next_edge_id = entry.getNextEdgeId();
    type.features = read_features(entry.getFeatures());
  }
  return schema;
}

}  // namespace shoal
