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

NativeGraph::NativeGraph(const ServerOptions& options, double timeout)
    : server(options),
      client(server,
             {std::chrono::duration<double>(timeout),
              {GilReleased::check_signals, std::bind_front(&ProgressBar::update, progress)}}) {}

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
             without_gil([&] { new (self) NativeGraph({directory, read_only, threads}, timeout); });
           })
      .def("close", [](NativeGraph& self) { without_gil([&] { self.server.close(); }); })
      .def("version", [](const NativeGraph& self) { return self.client.version(); })
      .def("schema", [](const NativeGraph& self) { return self.client.schema(); })
      .def("info", [](const NativeGraph& self) { return self.client.info_json(); })
      .def("refresh", [](const NativeGraph& self) {
        return without_gil([&] { return self.client.refresh(); });
      });
  bind_schema(module);
  bind_reads(module, graph);
  bind_writes(module, graph);
}
