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

/// The columns of each kind, in order of name.
nb::object columns_of(const NodeType& type) {
  if (!type.table) return nb::none();
  nb::dict columns;
  for (const std::string_view kind : std::span(column_kind_names).subspan(1)) {
    nb::list names;
    for (const std::size_t feature : type.columns(column_kind_named(kind)))
      names.append(type.features.items[feature].name);
    columns[nb::cast(kind)] = names;
  }
  return columns;
}

std::vector<std::string> categories(const Schema& schema, const std::string& type,
                                    const std::string& name) {
  const NodeType& nodes = schema.node_types[schema.node_type(type)];
  const Feature& feature = nodes.features.items[nodes.feature(name)];
  if (!feature.is_coded())
    fail(Errc::type_mismatch, "Feature {} is not a categorical column of a table.", quote(name));
  return {feature.categories.values().begin(), feature.categories.values().end()};
}

nb::list node_types(const Schema& schema) {
  nb::list types;
  for (const NodeType& type : schema.node_types) {
    types.append(nb::make_tuple(type.name, name_of(type.id_kind), dtypes_of(type.features),
                                columns_of(type), type.is_timed_table()));
  }
  return types;
}

nb::list edge_types(const Schema& schema) {
  nb::list types;
  for (const EdgeType& type : schema.edge_types) {
    types.append(nb::make_tuple(to_tuple(type.name), type.weighted, type.timed,
                                dtypes_of(type.features), type.is_link));
  }
  return types;
}

/// Whether the two functions above give the same for both.
bool has_same_types(const Schema& one, const Schema& other) {
  const auto is_same = [](const EdgeType& a, const EdgeType& b) {
    return a.name == b.name && a.weighted == b.weighted && a.timed == b.timed &&
           a.is_link == b.is_link && a.features == b.features;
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
      .def("categories", categories)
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
