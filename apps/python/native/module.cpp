#include "apps/python/native/bindings.hpp"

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

NativeGraph NativeGraph::open(const ServerOptions& options, double timeout) {
  const auto server = std::make_shared<Server>(options);
  const auto progress = std::make_shared<ProgressBar>();
  const Observer observer{GilReleased::check_signals,
                          std::bind_front(&ProgressBar::update, progress)};
  return {server, progress, Client(*server, {std::chrono::duration<double>(timeout), observer})};
}

}  // namespace shoal::python

NB_MODULE(_core, module) {
  using namespace shoal;
  using namespace shoal::python;
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);
  module.attr("version") = SHOAL_VERSION;

  nb::class_<NativeGraph> graph(module, "Graph");
  graph
      .def("__init__",
           [](NativeGraph* self, const std::optional<std::filesystem::path>& directory,
              bool read_only, std::size_t threads, double timeout) {
             without_gil([&] {
               new (self) NativeGraph(NativeGraph::open({directory, read_only, threads}, timeout));
             });
           })
      .def("close", [](NativeGraph& self) { without_gil([&] { self.server->close(); }); })
      .def("compact",
           [](const NativeGraph& self) {
             return without_gil([&] { return self.client.compact(); });
           })
      .def("release", [](const NativeGraph& self) { self.client.release(); })
      .def("snapshot",
           [](const NativeGraph& self) {
             return NativeGraph{self.server, self.progress, self.client.pinned()};
           })
      .def("set_sample_cache",
           [](const NativeGraph& self, std::uint64_t entries, std::uint64_t reads) {
             self.client.set_sample_cache(entries, reads);
           })
      .def("check",
           [](const NativeGraph& self) {
             return self.with_progress([&] { return self.client.check(); });
           })
      .def("backup",
           [](const NativeGraph& self, const std::filesystem::path& target) {
             return self.with_progress([&] { return self.client.back_up(target); });
           })
      .def("export",
           [](const NativeGraph& self, const std::filesystem::path& target) {
             return self.with_progress([&] { return self.client.export_files(target); });
           })
      .def("version", [](const NativeGraph& self) { return self.client.version(); })
      .def("schema", [](const NativeGraph& self) { return self.client.schema(); })
      .def("info", [](const NativeGraph& self) { return self.client.info_json(); })
      .def("refresh", [](const NativeGraph& self) {
        return without_gil([&] { return self.client.refresh(); });
      });
  bind_schema(module);
  bind_values(module);
  bind_reads(module, graph);
  bind_writes(module, graph);
}
