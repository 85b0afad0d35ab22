#include <numeric>

#include "apps/python/native/bindings.hpp"
#include "runtime/formats/feature_text.hpp"
#include "runtime/tables/time_column.hpp"

namespace shoal::python {
namespace {

/// Each has a name, values, whether they are dates, whether some of those were rounded, and whether
/// to store them as int8.
using Features = std::vector<std::tuple<std::string, const Values*, bool, bool, bool>>;

/// A node type, its id kind, and ids: int64 bits or strings.
using Ids = std::tuple<std::string, std::string, const Values*>;
using NodeRows = std::pair<Ids, Features>;
/// Sources, relation, destinations, weights, times, whether those are dates, and features.
using EdgeRows = std::tuple<Ids, std::string, Ids, std::optional<Vector<float>>,
                            std::optional<Vector<std::int64_t>>, bool, Features>;

/// What the write says of a feature beyond its values. Throws for numbers that cannot be its dates.
Feature describe(const Features::value_type& given, const FeatureList& known, const Schema& schema,
                 bool notices_times) {
  const auto& [name, values, is_date, is_rounded, is_int8] = given;
  const ArrayView view = values->view();
  Feature feature{name, view.type(), is_date, is_rounded, is_date, is_int8};
  const auto index = known.find(name);
  if (is_date || view.rows() == 0 || !view.type().shape.empty()) return feature;
  if (index && known.items[*index].is_date && view.type().dtype == DType::int64) {
    const std::span counts(reinterpret_cast<const std::int64_t*>(view[0].data()), view.rows());
    check_time_count(std::ranges::max(counts), schema.time_unit.for_feature());
  }
  if (index || !notices_times) return feature;
  std::vector<std::string> cells(std::min<std::size_t>(view.rows(), 100));
  for (std::size_t i = 0; i < cells.size(); ++i)
    cells[i] = format_feature_text(view[i].substr(0, 100), view.type());
  feature.may_be_time = look_like_times(name, cells);
  return feature;
}

/// The keys of some Ids, in a write that has declared their type.
class ResolvedIds {
 public:
  ResolvedIds(const Ids& ids, WriteBuilder& write) {
    const auto& [type_name, kind, values] = ids;
    type_ = write.node_type(type_name, id_kind_named(kind));
    const ArrayView view = values->view();
    if (!view.type().is_string()) {
      keys_ = {reinterpret_cast<const Key*>(view[0].data()), view.rows()};
      return;
    }
    for (std::size_t i = 0; i < view.rows(); ++i) {
      if (i % 65536 == 0) write.observer().poll();
      interned_.push_back(write.intern(type_, view[i]));
    }
    keys_ = interned_;
  }

  [[nodiscard]] std::size_t type() const { return type_; }
  [[nodiscard]] std::span<const Key> keys() const { return keys_; }

 private:
  std::size_t type_;
  std::vector<Key> interned_;
  std::span<const Key> keys_;
};

void add_nodes(const NodeRows& rows, bool notices_times, WriteBuilder& write) {
  const ResolvedIds ids(rows.first, write);
  if (rows.second.empty()) write.add_nodes(ids.type(), ids.keys());
  for (const auto& given : rows.second) {
    const FeatureList& known = write.schema().node_types[ids.type()].features;
    const Feature feature = describe(given, known, write.schema(), notices_times);
    write.declare_node_feature(ids.type(), feature);
    write.set_node_feature(ids.type(), feature.name, ids.keys(), std::get<1>(given)->view());
  }
}

void add_edges(const EdgeRows& rows, bool notices_times, WriteBuilder& write) {
  const auto& [source_ids, relation, destination_ids, weights, times, are_dates, features] = rows;
  const ResolvedIds sources(source_ids, write);
  const ResolvedIds destinations(destination_ids, write);
  const std::size_t type =
      write.edge_type({std::get<0>(source_ids), relation, std::get<0>(destination_ids)});
  EdgeArrays edges{
      .sources = sources.keys(), .destinations = destinations.keys(), .are_dates = are_dates};
  if (weights) edges.weights = to_span(*weights);
  if (times) edges.times = to_span(*times);
  const std::uint64_t first = write.add_edges(type, edges);
  std::vector<std::uint64_t> places(features.empty() ? 0 : edges.sources.size());
  std::iota(places.begin(), places.end(), first);
  for (const auto& given : features) {
    const FeatureList& known = write.schema().edge_types[type].features;
    const Feature feature = describe(given, known, write.schema(), notices_times);
    write.declare_edge_feature(type, feature);
    write.set_edge_feature(type, feature.name, places, std::get<1>(given)->view());
  }
}

std::uint64_t commit(const NativeGraph& graph, const std::function<void(WriteBuilder&)>& fill) {
  return graph.with_progress([&] { return graph.client.write(fill); });
}

std::uint64_t remove_nodes(const NativeGraph& graph, const std::string& type,
                           const Vector<Key>& keys) {
  return commit(graph, [&](WriteBuilder& write) {
    write.remove_nodes(write.schema().node_type(type), to_span(keys));
  });
}

std::uint64_t remove_edges(const NativeGraph& graph, const std::string& type,
                           const Vector<Key>& sources, const Vector<Key>& destinations) {
  return commit(graph, [&](WriteBuilder& write) {
    write.remove_edges(write.schema().edge_type(type), to_span(sources), to_span(destinations));
  });
}

std::uint64_t clear(const NativeGraph& graph, const std::string& type) {
  return commit(graph, [&](WriteBuilder& write) { write.clear(type); });
}

std::uint64_t unset_features(const NativeGraph& graph, const std::string& type,
                             const Vector<Key>& keys, const std::vector<std::string>& names) {
  return commit(graph, [&](WriteBuilder& write) {
    const std::size_t index = write.schema().node_type(type);
    for (const std::string& name : names)
      write.unset_node_feature(index, write.schema().node_types[index].feature(name),
                               to_span(keys));
  });
}

std::uint64_t update_edges(const NativeGraph& graph, const std::string& name,
                           const Vector<Key>& edge_ids, const Features& features,
                           std::optional<int> time_digits) {
  return commit(graph, [&](WriteBuilder& write) {
    if (time_digits) write.declare_time_unit(*time_digits, false);
    const std::size_t type = write.schema().edge_type(name);
    for (const auto& given : features) {
      const FeatureList& known = write.schema().edge_types[type].features;
      const Feature feature = describe(given, known, write.schema(), true);
      write.declare_edge_feature(type, feature);
      write.update_edge_feature(type, feature.name, to_span(edge_ids), std::get<1>(given)->view());
    }
  });
}

std::uint64_t rename(const NativeGraph& graph, const std::string& type, const std::string& feature,
                     const std::string& name) {
  return commit(graph, [&](WriteBuilder& write) { write.rename({type, feature, name}); });
}

std::uint64_t drop_feature(const NativeGraph& graph, const std::string& name,
                           const std::string& type) {
  return commit(graph, [&](WriteBuilder& write) { write.drop_feature(name, type); });
}

std::uint64_t expire(const NativeGraph& graph, std::int64_t before, const std::string& type,
                     const std::string& time_feature) {
  return commit(graph, [&](WriteBuilder& write) { write.expire(before, type, time_feature); });
}

std::uint64_t write_rows(const NativeGraph& graph, const std::vector<NodeRows>& nodes,
                         const std::vector<EdgeRows>& edges, std::optional<int> time_digits,
                         bool edges_are_dates, bool notices_times) {
  return commit(graph, [&](WriteBuilder& write) {
    if (time_digits) write.declare_time_unit(*time_digits, edges_are_dates);
    for (const NodeRows& rows : nodes) add_nodes(rows, notices_times, write);
    for (const EdgeRows& rows : edges) add_edges(rows, notices_times, write);
  });
}

}  // namespace

void bind_writes(nb::module_& module, nb::class_<NativeGraph>& graph) {
  nb::class_<Values>(module, "Values")
      .def(nb::init<std::string_view, const std::vector<std::uint64_t>&, Vector<std::uint8_t>>())
      .def(nb::init<const nb::list&>());
  graph.def("write", write_rows, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg())
      .def("restore",
           [](const NativeGraph& self, const std::filesystem::path& source) {
             return self.with_progress([&] { return self.client.restore(source); });
           })
      .def("remove_nodes", remove_nodes)
      .def("remove_edges", remove_edges)
      .def("unset_features", unset_features)
      .def("update_edges", update_edges, nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("rename", rename)
      .def("drop_feature", drop_feature)
      .def("expire", expire)
      .def("clear", clear);
}

}  // namespace shoal::python
