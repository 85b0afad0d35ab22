#include "apps/python/native/bindings.hpp"

#include <nanobind/stl/map.h>

#include "runtime/core/nearest_name.hpp"
#include "runtime/core/numbers.hpp"

namespace shoal::python {
namespace {

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("shoal._errors").attr("Error");
    PyErr_SetObject(type.ptr(), type(error.what(), name_of(error.code())).ptr());
  }
}

}  // namespace

NativeGraph NativeGraph::open(const OpenOptions& options, double timeout) {
  const auto progress = std::make_shared<ProgressBar>();
  const Observer observer{GilReleased::check_signals,
                          std::bind_front(&ProgressBar::update, progress)};
  Client client = Client::open(options, {std::chrono::duration<double>(timeout), observer});
  return {progress, std::move(client)};
}

}  // namespace shoal::python

NB_MODULE(_core, module) {
  using namespace shoal;
  using namespace shoal::python;
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);
  module.attr("version") = SHOAL_VERSION;
  module.def("parse_byte_size", parse_byte_size);
  module.def("did_you_mean", [](const std::string& wrong, const std::vector<std::string>& names) {
    return did_you_mean(wrong, names);
  });

  nb::class_<NativeGraph> graph(module, "Graph");
  graph
      .def("__init__",
           [](NativeGraph* self, const std::optional<std::filesystem::path>& target, bool read_only,
              std::size_t threads, double timeout, const std::filesystem::path& tls, bool forward,
              const std::filesystem::path& config, bool shared_memory,
              const std::string& feature_cache) {
             const auto cache_bytes = feature_cache.empty()
                                          ? std::nullopt
                                          : std::optional(parse_byte_size(feature_cache));
             without_gil([&] {
               new (self) NativeGraph(NativeGraph::open(
                   {target, read_only, threads, tls, forward, config, shared_memory, cache_bytes},
                   timeout));
             });
           })
      .def("close", of_client(&Client::close))
      .def("compact", of_client(&Client::compact))
      .def("release", [](const NativeGraph& self) { self.client.release(); })
      .def(
          "snapshot",
          [](const NativeGraph& self, const std::optional<std::string>& tag) {
            Client pinned = without_gil(
                [&] { return tag ? self.client.snapshot(*tag) : self.client.snapshot(); });
            return NativeGraph{self.progress, std::move(pinned)};
          },
          nb::arg("tag").none() = nb::none())
      .def("snapshot_at",
           [](const NativeGraph& self, std::uint64_t version) {
             Client pinned = without_gil([&] { return self.client.snapshot_at(version); });
             return NativeGraph{self.progress, std::move(pinned)};
           })
      .def("tag", of_client(&Client::tag))
      .def("untag", of_client(&Client::untag))
      .def("tags", of_client(&Client::tags))
      .def("set_sample_cache", of_client(&Client::set_sample_cache))
      .def("check",
           [](const NativeGraph& self) {
             return self.with_progress([&] { return self.client.check(); });
           })
      .def("backup",
           [](const NativeGraph& self, const std::filesystem::path& target) {
             return self.with_progress([&] { return self.client.backup(target); });
           })
      .def("export",
           [](const NativeGraph& self, const std::filesystem::path& target) {
             return self.with_progress([&] { return self.client.export_files(target); });
           })
      .def(
          "head",
          [](const NativeGraph& self, std::optional<std::uint64_t> known) {
            const Head head = without_gil([&] { return self.client.head(); });
            return std::pair(head.version,
                             head.version == known ? std::nullopt : std::optional(*head.schema));
          },
          nb::arg().none())
      .def("info", of_client(&Client::info_json))
      .def("refresh", of_client(&Client::refresh));
  bind_schema(module);
  bind_summary(graph);
  bind_values(module);
  bind_metrics(module);
  bind_jobs(module, graph);
  bind_cluster(module, graph);
  bind_reads(module, graph);
  bind_samples(module, graph);
  bind_writes(module, graph);
  bind_loading(module, graph);
}
