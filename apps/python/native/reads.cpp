#include "apps/python/native/bindings.hpp"

namespace shoal::python {
namespace {

using Strings = std::vector<std::string>;
using Keys = Vector<Key>;

nb::object to_int64(std::span<const std::uint64_t> values) {
  const Buffer buffer = Buffer::of<std::uint64_t>(values.size());
  std::ranges::copy(values, buffer.as<std::uint64_t>().begin());
  return to_numpy(buffer, DType::int64);
}

void bind_options(nb::module_& module) {
  nb::class_<TypeFanout>(module, "TypeFanout").def(nb::init<std::string, Fanout>());
  nb::class_<SampleOptions>(module, "SampleOptions")
      .def(nb::init<std::string, Fanout, std::vector<TypeFanout>, bool, bool, Strings, Strings,
                    Fill, bool, bool, bool>(),
           nb::kw_only(), nb::arg("seed_type"), nb::arg("fanout"), nb::arg("fanout_by_type"),
           nb::arg("weighted"), nb::arg("replace"), nb::arg("features"), nb::arg("edge_features"),
           nb::arg("fill").none(), nb::arg("edge_ids"), nb::arg("edge_weights"),
           nb::arg("string_ids"));
}

void bind_loader(nb::module_& module) {
  nb::class_<Epoch>(module, "Epoch").def("next", [](Epoch& epoch, const nb::callable& convert) {
    const auto next = without_gil([&] { return epoch.next(); });
    nb::object batch = nb::none();
    if (next)
      epoch.hand_over([&] { batch = convert(to_python(next->batch), to_int64(next->inputs)); });
    return batch;
  });

  nb::class_<Loader>(module, "Loader")
      .def("batches", &Loader::batches)
      .def("epoch",
           [](const Loader& loader, std::uint64_t number) {
             return without_gil([&] { return loader.epoch(number); });
           })
      .def("report",
           [](const Loader& loader) { return without_gil([&] { return loader.report(); }); });
}

nb::tuple sample(const NativeGraph& graph, const SampleOptions& options, const Keys& seeds,
                 std::uint64_t seed) {
  return to_python(
      without_gil([&] { return graph.client.sample({options, to_vector(seeds), {seed}}); }));
}

Loader loader(const NativeGraph& graph, const SampleOptions& options, const Keys& seeds,
              std::size_t batch_size, bool shuffle, bool drop_last, std::uint64_t seed,
              std::size_t prefetch, bool collects_stats) {
  return without_gil([&] {
    return graph.client.loader({options, to_vector(seeds), batch_size, shuffle, drop_last, seed,
                                prefetch, collects_stats});
  });
}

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

nb::dict features(const NativeGraph& graph, const std::string& type, const Keys& keys,
                  const Strings& names, const Fill& fill) {
  return to_python(
      without_gil([&] { return graph.client.features({type, to_vector(keys), names, fill}); }));
}

nb::object nodes(const NativeGraph& graph, const std::string& type, std::uint64_t start,
                 std::uint64_t size, std::uint64_t step, std::optional<std::uint32_t> server) {
  return to_numpy(
      without_gil([&] { return graph.client.nodes({type, start, size, step, server}); }),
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
  bind_options(module);
  bind_loader(module);
  module.def("keys_of", keys_of);
  graph.def("sample", sample)
      .def("loader", loader)
      .def("neighbors", neighbors)
      .def("features", features, nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("nodes", nodes)
      .def("random_nodes", random_nodes)
      .def("string_ids", string_ids)
      .def("known_keys", known_keys);
}

}  // namespace shoal::python
