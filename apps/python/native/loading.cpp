#include <nanobind/stl/shared_ptr.h>

#include "apps/python/native/bindings.hpp"
#include "runtime/formats/foreign_format.hpp"
#include "runtime/loading/feature_matrix.hpp"
#include "runtime/tables/arrow_stream.hpp"

namespace shoal::python {
namespace {

/// As in _sources.py.
using Sheet = std::pair<std::filesystem::path, std::filesystem::path>;
using Source =
    std::variant<std::filesystem::path, Sheet, std::tuple<std::string, std::string, nb::handle>>;

/// Numbers stay in NumPy's memory.
Array array_of(const std::shared_ptr<Values>& values) {
  const ArrayView view = values->view();
  if (view.type().is_string() || view.rows() == 0)
    return Array::collect(view.type(), view.rows(), [&](std::size_t i) { return view[i]; });
  auto* first = reinterpret_cast<std::byte*>(const_cast<char*>(view[0].data()));
  return {view.type(), view.rows(), {{values, first}, view.rows() * view[0].size()}};
}

ArrayColumn numpy_column(const std::string& name, const std::shared_ptr<Values>& values,
                         const std::optional<Vector<std::uint8_t>>& missing, bool is_unsigned,
                         std::optional<int> time_digits) {
  return {name, array_of(values), missing ? Buffer::copy_of(to_span(*missing)) : Buffer(),
          is_unsigned, time_digits};
}

/// `table` follows Arrow's PyCapsule interface.
ArrowStream open_stream(std::string_view name, nb::handle table, std::uint64_t first_row) {
  const nb::object capsule = table.attr("__arrow_c_stream__")();
  auto* stream =
      static_cast<ArrowArrayStream*>(PyCapsule_GetPointer(capsule.ptr(), "arrow_array_stream"));
  if (stream == nullptr) throw nb::python_error();
  return without_gil([&] { return ArrowStream(name, *stream, first_row); });
}

ArrayColumn arrow_column(const std::string& name, nb::handle values) {
  ArrowStream stream = open_stream("The table", values, 0);
  return without_gil([&] { return stream.only_column(name); });
}

std::vector<ArrayColumn> call_for_batch(nb::handle function) {
  const nb::gil_scoped_acquire gil;
  return nb::cast<std::vector<ArrayColumn>>(function());
}

std::vector<LoadSource> to_sources(const std::vector<Source>& given) {
  std::vector<LoadSource> sources;
  for (const Source& source : given) {
    if (const auto* path = std::get_if<std::filesystem::path>(&source)) {
      sources.emplace_back(*path);
    } else if (const auto* sheet = std::get_if<Sheet>(&source)) {
      sources.emplace_back(SourceFile(sheet->first, sheet->second, true));
    } else {
      const auto& [name, type, function] = std::get<2>(source);
      sources.emplace_back(ArraySource{name, std::bind_front(call_for_batch, function), type});
    }
  }
  return sources;
}

auto load(const NativeGraph& graph, const std::vector<Source>& edges,
          const std::vector<Source>& nodes,
          const std::vector<std::pair<std::string, Source>>& features, const LoadOptions& options,
          const std::vector<Source>& row_ids) {
  LoadRequest request{to_sources(edges), to_sources(nodes), {}, options};
  for (const auto& [name, matrix] : features)
    request.features.push_back({name, to_sources({matrix})[0]});
  if (!row_ids.empty()) request.row_ids = to_sources(row_ids)[0];
  const LoadResult result = graph.with_progress([&] { return graph.client.load(request); });
  return std::tuple(result.version, result.summaries, result.warnings);
}

/// What is declared, a function that gives a Source, and whether it is a database's table.
using Named = std::tuple<TablePlan, nb::handle, bool>;

auto load_tables(const NativeGraph& graph, const std::vector<Named>& tables,
                 const std::optional<std::vector<TablePlan>>& plans,
                 const std::optional<std::filesystem::path>& schema_file, std::string_view mode,
                 const LoadOptions& options) {
  TableRequest request{{},
                       plans,
                       schema_file.value_or(""),
                       static_cast<LoadMode>(choose("The mode", mode, load_mode_names)),
                       options};
  for (const auto& [declared, open, is_from_database] : tables) {
    const auto call = [function = open] {
      const nb::gil_scoped_acquire gil;
      return to_sources({nb::cast<Source>(function())})[0];
    };
    request.tables.push_back({declared, call, is_from_database});
  }
  const LoadResult result = graph.with_progress([&] { return graph.client.load_tables(request); });
  return std::tuple(result.version, result.summaries, result.warnings);
}

}  // namespace

void bind_loading(nb::module_& module, nb::class_<NativeGraph>& graph) {
  bind_members<LoadOptions>(module, "LoadOptions").def(nb::init<>());
  nb::enum_<ForeignFormat> format(module, "Format");
  for (std::size_t i = 0; i < foreign_format_names.size(); ++i)
    format.value(foreign_format_names[i].first, static_cast<ForeignFormat>(i));
  format.def("__str__", [](ForeignFormat value) { return name_of(value); });
  nb::class_<ArrayColumn>(module, "Column")
      .def_rw("name", &ArrayColumn::name)
      .def("__len__", [](const ArrayColumn& column) { return column.values.rows; });
  nb::class_<ArrowStream>(module, "ArrowStream")
      .def_prop_ro("names", &ArrowStream::names)
      .def("metadata", &ArrowStream::metadata)
      .def("next_batch", [](ArrowStream& stream, const std::vector<std::size_t>& columns) {
        return without_gil([&] { return stream.next_batch(columns); });
      });
  module.def("numpy_column", numpy_column, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
             nb::arg().none());
  module.def("arrow_column", arrow_column);
  module.def("open_stream", open_stream);
  module.def("foreign_format_at", foreign_format_at);
  module.def("require_memory", require_memory);
  module.def("require_room_for_nodes", require_room_for_nodes);
  using Pairs = std::vector<std::pair<std::string, std::string>>;
  nb::class_<TablePlan>(module, "TablePlan")
      .def(
          "__init__",
          [](TablePlan* self, const std::string& name,
             const std::optional<std::vector<std::string>>& key, const Pairs& links,
             const std::optional<std::string>& time, const Pairs& kinds) {
            new (self) TablePlan{name, key, {}, time, kinds};
            for (const auto& [column, parent] : links) self->links.push_back({column, parent});
          },
          nb::arg(), nb::arg().none(), nb::arg(), nb::arg().none(), nb::arg());
  graph.def("load", load)
      .def("load_tables", load_tables, nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(),
           nb::arg());
}

}  // namespace shoal::python
