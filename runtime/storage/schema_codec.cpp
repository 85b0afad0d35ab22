#include "runtime/storage/schema_codec.hpp"

#include "runtime/core/wire.hpp"

namespace shoal {
namespace {

void write_features(const FeatureList& features, auto type) {
  write_each(features.items, type.initFeatures(list_size(features.items)),
             [](const Feature& feature, stored::Feature::Builder out) {
               out.setName(feature.name);
               out.setDtype(std::string(name_of(feature.type.dtype)));
               out.setShape(to_list(feature.type.shape));
             });
}

FeatureList read_features(capnp::List<stored::Feature>::Reader features) {
  return {read_each(features, [](stored::Feature::Reader in) {
    return Feature{in.getName(), {dtype_named(to_string(in.getDtype())), to_vector(in.getShape())}};
  })};
}

}  // namespace

void write_schema(const Schema& schema, stored::Schema::Builder out) {
  write_each(schema.node_types, out.initNodeTypes(list_size(schema.node_types)),
             [](const NodeType& type, stored::NodeType::Builder entry) {
               entry.setName(type.name);
               entry.setIdKind(std::string(name_of(type.id_kind)));
               write_features(type.features, entry);
             });
  write_each(schema.edge_types, out.initEdgeTypes(list_size(schema.edge_types)),
             [](const EdgeType& type, stored::EdgeType::Builder entry) {
               entry.setName(type.name.to_string());
               entry.setWeighted(type.weighted);
               entry.setTimed(type.timed);
               entry.setNextEdgeId(type.next_edge_id);
               write_features(type.features, entry);
             });
}

Schema read_schema(stored::Schema::Reader in) {
  Schema schema;
  for (const auto entry : in.getNodeTypes()) {
    schema.node_types.push_back({entry.getName(), id_kind_named(to_string(entry.getIdKind())),
                                 read_features(entry.getFeatures())});
  }
  for (const auto entry : in.getEdgeTypes()) {
    const auto name = EdgeTypeName::parse(to_string(entry.getName()));
    EdgeType& type = schema.edge_types[schema.declare_edge_type(name)];
    type.weighted = entry.getWeighted();
    type.timed = entry.getTimed();
    type.next_edge_id = entry.getNextEdgeId();
    type.features = read_features(entry.getFeatures());
  }
  return schema;
}

}  // namespace shoal
