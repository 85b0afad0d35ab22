#include "apps/python/native/bindings.hpp"
#include "runtime/sampling/times.hpp"
#include "runtime/writes/timed_types.hpp"

namespace shoal::python {
namespace {

nb::tuple to_tuple(const EdgeTypeName& name) {
  return nb::make_tuple(name.source, name.relation, name.destination);
}

nb::dict dtypes_of(const FeatureList& features) {
  nb::dict dtypes;
  for (const Feature& feature : features.items) {
    dtypes[feature.name.c_str()] = feature.is_date ? "date" : name_of(feature.type.dtype);
  }
  return dtypes;
}

nb::list node_types(const Schema& schema) {
  nb::list types;
  for (const NodeType& type : schema.node_types) {
    types.append(nb::make_tuple(type.name, name_of(type.id_kind), dtypes_of(type.features)));
  }
  return types;
}

nb::list edge_types(const Schema& schema) {
  nb::list types;
  for (const EdgeType& type : schema.edge_types) {
    types.append(
        nb::make_tuple(to_tuple(type.name), type.weighted, type.timed, dtypes_of(type.features)));
  }
  return types;
}

/// Whether the two functions above give the same for both.
bool has_same_types(const Schema& one, const Schema& other) {
  const auto is_same = [](const EdgeType& a, const EdgeType& b) {
    return a.name == b.name && a.weighted == b.weighted && a.timed == b.timed &&
           a.features == b.features;
  };
  return one.node_types == other.node_types &&
         std::ranges::equal(one.edge_types, other.edge_types, is_same);
}

}  // namespace

void bind_schema(nb::module_& module) {
  nb::class_<Schema>(module, "Schema")
      .def("node_types", node_types)
      .def("edge_types", edge_types)
      .def("has_same_types", has_same_types)
      .def("node_type", &Schema::node_type)
      .def("edge_type", &Schema::edge_type)
      .def("feature_time_digits",
           [](const Schema& schema) { return schema.time_unit.for_feature(); })
      .def("edge_time_digits", [](const Schema& schema) { return schema.time_unit.for_edges(); })
      .def("seed_time_digits", seed_time_digits)
      .def("expiry_time_digits",
           [](const Schema& schema, const std::string& type, const std::string& time_feature) {
             return types_to_expire(schema, type, time_feature).digits(schema);
           })
      .def("reverse_of", &Schema::reverse_of)
      .def("node_type_to_write", &Schema::node_type_to_write)
      .def("edge_type_to_write", [](const Schema& schema, std::string_view name) {
        return to_tuple(schema.edge_type_to_write(name));
      });
}

}  // namespace shoal::python
