#include "apps/python/native/bindings.hpp"

namespace shoal::python {
namespace {

using Strings = std::vector<std::string>;
using Keys = Vector<Key>;
/// Until, since, and the timeless types.
using Times = std::tuple<Vector<std::int64_t>, Vector<std::int64_t>, Strings>;
using Conditions = std::vector<std::pair<std::string, std::vector<Fill>>>;

TimeWindow window_of(const Times& times) {
  return {to_vector(std::get<0>(times)), to_vector(std::get<1>(times)), std::get<2>(times)};
}

nb::object degrees(const NativeGraph& graph, const std::string& type, const Keys& keys,
                   bool outgoing, const Times& times) {
  return to_numpy(
      without_gil([&] {
        return graph.client.about_edges({type, to_vector(keys), outgoing, window_of(times)});
      }),
      DType::int64);
}

nb::object has_edges(const NativeGraph& graph, const std::string& type, const Keys& sources,
                     const Keys& destinations, const Times& times) {
  return to_numpy(
      without_gil([&] {
        return graph.client.about_edges(
            {type, to_vector(sources), true, window_of(times), true, to_vector(destinations)});
      }),
      DType::boolean);
}

nb::tuple neighbors(const NativeGraph& graph, const std::string& type, const Keys& keys,
                    std::int32_t fanout, bool outgoing, bool weighted, bool replace,
                    std::uint64_t seed, const Times& times) {
  const Neighbors found = without_gil([&] {
    return graph.client.neighbors(
        {type, to_vector(keys), fanout, outgoing, weighted, replace, seed, window_of(times)});
  });
  return nb::make_tuple(to_numpy(found.keys, DType::int64), to_numpy(found.offsets, DType::int64),
                        to_numpy(found.weights, DType::float32),
                        to_numpy(found.edge_ids, DType::int64));
}

nb::dict walks(const NativeGraph& graph, const Strings& types, const Keys& starts,
               std::uint32_t length, bool outgoing, bool weighted, double p, double q,
               std::uint64_t seed, const Times& times) {
  return to_python(without_gil([&] {
    return graph.client.walks(
        {types, to_vector(starts), length, outgoing, weighted, p, q, seed, window_of(times)});
  }));
}

nb::dict features(const NativeGraph& graph, const std::string& type, const Keys& keys,
                  const Strings& names, const Fill& fill,
                  const std::vector<NamedFill>& fill_by_feature, bool as_stored) {
  return to_python(without_gil([&] {
    return graph.client.features({type, to_vector(keys), names, fill, fill_by_feature, as_stored});
  }));
}

nb::object nodes(const NativeGraph& graph, const std::string& type, std::uint64_t start,
                 std::uint64_t size, std::uint64_t step, std::optional<std::uint32_t> server,
                 bool any_order, const Conditions& where) {
  NodesQuery query{type, start, size, step, server, any_order};
  for (const auto& [feature, values] : where) {
    Condition& condition = query.where.emplace_back(Condition{feature});
    for (const Fill& value : values) condition.values.push_back({"", value});
  }
  return to_numpy(without_gil([&] { return graph.client.nodes(query); }), DType::int64);
}

nb::object random_nodes(const NativeGraph& graph, const std::string& type, std::uint64_t count,
                        std::uint64_t seed, std::optional<std::uint32_t> server) {
  return to_numpy(
      without_gil([&] { return graph.client.random_nodes({type, count, seed, server}); }),
      DType::int64);
}

nb::object string_ids(const NativeGraph& graph, const std::string& type, const Keys& keys) {
  return to_python(without_gil([&] { return graph.client.string_ids({type, to_vector(keys)}); }));
}

nb::object known_keys(const NativeGraph& graph, const std::string& type, const nb::list& ids) {
  const StringList strings = to_strings(ids);
  return to_int64(without_gil([&] { return graph.client.known_keys(type, strings); }));
}

nb::object keys_of(const nb::list& ids) {
  const StringList strings = to_strings(ids);
  std::vector<Key> keys(strings.size());
  for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = key_of(strings[i]);
  return to_int64(keys);
}

}  // namespace

void bind_reads(nb::module_& module, nb::class_<NativeGraph>& graph) {
  module.def("keys_of", keys_of);
  graph.def("neighbors", neighbors)
      .def("walks", walks)
      .def("features", features, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
           nb::arg("as_stored") = false)
      .def("degrees", degrees)
      .def("has_edges", has_edges)
      .def("nodes", nodes, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
           nb::arg("where") = Conditions())
      .def("random_nodes", random_nodes)
      .def("string_ids", string_ids)
      .def("known_keys", known_keys);
}

}  // namespace shoal::python
