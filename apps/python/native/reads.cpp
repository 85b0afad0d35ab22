#include "apps/python/native/bindings.hpp"

namespace shoal::python {
namespace {

using Strings = std::vector<std::string>;
using Keys = Vector<Key>;

nb::tuple neighbors(const NativeGraph& graph, const std::string& type, const Keys& keys,
                    std::int32_t fanout, bool outgoing, bool weighted, bool replace,
                    std::uint64_t seed) {
  const Neighbors found = without_gil([&] {
    return graph.client.neighbors(
        {type, to_vector(keys), fanout, outgoing, weighted, replace, seed});
  });
  return nb::make_tuple(to_numpy(found.keys, DType::int64), to_numpy(found.offsets, DType::int64),
                        to_numpy(found.weights, DType::float32),
                        to_numpy(found.edge_ids, DType::int64));
}

nb::dict walks(const NativeGraph& graph, const Strings& types, const Keys& starts,
               std::uint32_t length, bool outgoing, bool weighted, double p, double q,
               std::uint64_t seed) {
  return to_python(without_gil([&] {
    return graph.client.walks({types, to_vector(starts), length, outgoing, weighted, p, q, seed});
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
                 bool any_order) {
  return to_numpy(
      without_gil([&] { return graph.client.nodes({type, start, size, step, server, any_order}); }),
      DType::int64);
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
      .def("nodes", nodes)
      .def("random_nodes", random_nodes)
      .def("string_ids", string_ids)
      .def("known_keys", known_keys);
}

}  // namespace shoal::python
