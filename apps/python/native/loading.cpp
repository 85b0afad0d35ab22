#include "apps/python/native/bindings.hpp"
#include "runtime/formats/foreign_format.hpp"
#include "runtime/loading/feature_matrix.hpp"

namespace shoal::python {
namespace {

/// Name, values, a byte a row for those that are missing, whether unsigned, and a time's digits.
using Column = std::tuple<std::string, const Values*, std::optional<Vector<std::uint8_t>>, bool,
                          std::optional<int>>;
/// A path; or a name, a type, and a function that returns each batch of Columns in turn.
using Source =
    std::variant<std::filesystem::path, std::tuple<std::string, std::string, nb::handle>>;

Array copy_of(const ArrayView& view) {
  if (view.type().is_string() || view.rows() == 0)
    return Array::collect(view.type(), view.rows(), [&](std::size_t i) { return view[i]; });
  return {view.type(), view.rows(),
          Buffer::copy_of(std::span(view[0].data(), view.rows() * view[0].size()))};
}

std::vector<ArrayColumn> next_batch(nb::handle function) {
  const nb::gil_scoped_acquire gil;
  const nb::object columns = function();
  std::vector<ArrayColumn> batch;
  for (const auto& [name, values, missing, is_unsigned, digits] :
       nb::cast<std::vector<Column>>(columns)) {
    batch.push_back({name, copy_of(values->view()),
                     missing ? Buffer::copy_of(to_span(*missing)) : Buffer(), is_unsigned, digits});
  }
  return batch;
}

std::vector<LoadSource> to_sources(const std::vector<Source>& given) {
  std::vector<LoadSource> sources;
  for (const Source& source : given) {
    if (const auto* path = std::get_if<std::filesystem::path>(&source)) {
      sources.emplace_back(*path);
    } else {
      const auto& [name, type, function] = std::get<1>(source);
      sources.emplace_back(ArraySource{name, std::bind_front(next_batch, function), type});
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

}  // namespace

void bind_loading(nb::module_& module, nb::class_<NativeGraph>& graph) {
  nb::class_<LoadOptions>(module, "LoadOptions")
      .def(nb::init<>())
      .def_rw("type", &LoadOptions::type)
      .def_rw("undirected", &LoadOptions::undirected)
      .def_rw("reverse", &LoadOptions::reverse)
      .def_rw("dry_run", &LoadOptions::dry_run)
      .def_rw("skip_empty", &LoadOptions::skip_empty)
      .def_rw("src", &LoadOptions::src)
      .def_rw("dst", &LoadOptions::dst)
      .def_rw("weight", &LoadOptions::weight)
      .def_rw("time", &LoadOptions::time)
      .def_rw("relation", &LoadOptions::relation)
      .def_rw("id", &LoadOptions::id)
      .def_rw("label", &LoadOptions::label)
      .def_rw("ids", &LoadOptions::ids)
      .def_rw("declare", &LoadOptions::declare)
      .def_rw("memory", &LoadOptions::memory)
      .def_rw("encoding", &LoadOptions::encoding)
      .def_rw("separator", &LoadOptions::separator)
      .def_rw("decimal", &LoadOptions::decimal)
      .def_rw("dates", &LoadOptions::dates)
      .def_rw("time_scale", &LoadOptions::time_scale)
      .def_rw("first_id", &LoadOptions::first_id)
      .def_rw("header", &LoadOptions::header)
      .def_rw("quotes", &LoadOptions::quotes)
      .def_rw("comments", &LoadOptions::comments);
  module.def("foreign_format_at", foreign_format_at);
  module.def("require_memory", require_memory);
  module.def("require_room_for_nodes", require_room_for_nodes);
  graph.def("load", load);
}

}  // namespace shoal::python
