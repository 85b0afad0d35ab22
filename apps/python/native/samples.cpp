#include "apps/python/native/bindings.hpp"
#include "runtime/sampling/row_taker.hpp"

namespace shoal::python {
namespace {

using Keys = Vector<Key>;

/// The seeds of a sample or a loader, and what goes with each.
using Inputs = std::tuple<Keys, Keys, Vector<std::int64_t>, Vector<std::int64_t>>;

/// How to sample, with the weights of any negatives.
struct Recipe : SampleOptions {
  KeyWeights source_weights;
  KeyWeights destination_weights;
};

void bind_recipe(nb::module_& module) {
  nb::enum_<Subgraph>(module, "Subgraph")
      .value("directional", Subgraph::directional)
      .value("bidirectional", Subgraph::bidirectional)
      .value("induced", Subgraph::induced);
  nb::enum_<Negatives>(module, "Negatives")
      .value("none", Negatives::none)
      .value("binary", Negatives::binary)
      .value("triplet", Negatives::triplet);
  bind_members<TypeFanout>(module, "TypeFanout").def(nb::init<std::string, Fanout>());
  bind_members<NamedFill>(module, "NamedFill")
      .def(nb::init<std::string, Fill>(), nb::arg(), nb::arg().none());
  bind_members<TimeOptions>(module, "TimeOptions").def(nb::init<bool, std::string, bool>());
  bind_members<LinkOptions>(module, "LinkOptions")
      .def(nb::init<std::string, Negatives, double, bool, bool, std::string, bool, double>());
  bind_members<SampleOptions>(module, "SampleOptions");
  nb::class_<KeyWeights>(module, "KeyWeights")
      .def("__init__", [](KeyWeights* self, const Vector<double>& weights, const Keys& keys) {
        new (self) KeyWeights(to_span(weights), to_vector(keys));
      });
  nb::class_<Recipe, SampleOptions>(module, "Recipe")
      .def(nb::init<>())
      .def_rw("source_weights", &Recipe::source_weights)
      .def_rw("destination_weights", &Recipe::destination_weights);
}

nb::object next_batch(Epoch& epoch, const nb::callable& convert) {
  const auto next = without_gil([&] { return epoch.next(); });
  nb::object batch = nb::none();
  if (next) {
    epoch.hand_over(
        [&] { batch = convert(to_python(next->batch), to_int64(next->inputs), next->is_padding); });
  }
  return batch;
}

void bind_loader(nb::module_& module) {
  nb::class_<Epoch>(module, "Epoch")
      .def("next", next_batch)
      .def("append", [](Epoch& epoch, const Keys& inputs) { epoch.append(to_vector(inputs)); })
      .def("room", &Epoch::room)
      .def("version", &Epoch::version);
  nb::class_<Loader>(module, "Loader")
      .def("batches", &Loader::batches)
      .def("with_stats_of", &Loader::with_stats_of)
      .def("fingerprint", [](const Loader& loader) { return loader.options()->fingerprint(); })
      .def("sampling_fingerprint",
           [](const Loader& loader) { return loader.options()->sampling_fingerprint(); })
      .def(
          "epoch",
          [](const Loader& loader, std::uint64_t number, std::uint64_t seed, std::size_t step,
             bool listed, std::optional<std::uint64_t> version) {
            return without_gil(
                [&] { return loader.resume({number, seed, step, listed}, version); });
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("timeline", releasing_gil(&Loader::timeline))
      .def("report", releasing_gil(&Loader::report));
}

void copy_inputs(const Inputs& inputs, auto& to) {
  const auto& [seeds, destinations, times, since] = inputs;
  to.seeds = to_vector(seeds);
  to.destinations = to_vector(destinations);
  to.times = to_vector(times);
  to.since = to_vector(since);
}

nb::object sample(const NativeGraph& graph, const Recipe& recipe, const Inputs& inputs,
                  std::uint64_t seed) {
  return to_python(without_gil([&] {
    SampleQuery query{static_cast<const SampleOptions&>(recipe), {}, {seed}};
    copy_inputs(inputs, query);
    draw_pools(recipe.source_weights, recipe.destination_weights, query);
    return graph.client.sample(query);
  }));
}

Loader loader(const NativeGraph& graph, const Recipe& recipe, const Inputs& inputs,
              std::size_t batch_size, bool shuffle, bool drop_last, std::size_t prefetch,
              bool collect_stats, std::size_t rank, std::size_t world_size) {
  return without_gil([&] {
    LoaderOptions options{.sample = static_cast<const SampleOptions&>(recipe),
                          .batch_size = batch_size,
                          .shuffle = shuffle,
                          .drop_last = drop_last,
                          .prefetch = prefetch,
                          .collect_stats = collect_stats,
                          .source_weights = recipe.source_weights,
                          .destination_weights = recipe.destination_weights,
                          .rank = rank,
                          .world_size = world_size};
    copy_inputs(inputs, options);
    return graph.client.loader(std::move(options));
  });
}

nb::object take(
    RowTaker& taker,
    const nb::ndarray<const std::uint8_t, nb::ndim<2>, nb::c_contig, nb::device::cpu>& rows,
    const Vector<std::int64_t>& places, std::size_t threads) {
  const RowTable table{reinterpret_cast<const char*>(rows.data()), rows.shape(0), rows.shape(1)};
  return to_numpy(without_gil([&] { return taker.take(table, to_span(places), threads); }),
                  DType::uint8);
}

}  // namespace

void bind_samples(nb::module_& module, nb::class_<NativeGraph>& graph) {
  bind_recipe(module);
  bind_loader(module);
  nb::class_<RowTaker>(module, "RowTaker").def(nb::init<>()).def("take", take);
  graph.def("sample", sample).def("loader", loader).def("adopt", of_client(&Client::adopt));
}

}  // namespace shoal::python
