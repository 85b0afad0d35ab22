#include "runtime/writes/write_builder.hpp"

#include <future>
#include <utility>

#include "runtime/core/error.hpp"
#include "runtime/graph/narrow_values.hpp"
#include "runtime/writes/string_ids.hpp"
#include "runtime/writes/table_rules.hpp"

namespace shoal {
namespace {

/// In both directions. One edge stands for the width of all keys.
std::size_t staged_bytes_of(const EdgeArrays& edges) {
  const bool is_wide = IntegerColumn::needs_width(edges.sources[0] | edges.destinations[0]);
  return 2 * (edges.sources.size() * (is_wide ? 18 : 10) + edges.weights.size_bytes() +
              edges.times.size_bytes());
}

template <class T>
std::span<const T> chunk_of(std::span<const T> values, std::size_t first, std::size_t rows) {
  if (values.empty()) return {};
  return values.subspan(first, std::min(rows, values.size() - first));
}

void check_string(std::string_view text, std::string_view what, const std::string& name) {
  if (text.size() <= feature_row_bytes_max) return;
  fail(Errc::limit_exceeded, "{} {} has {} bytes, but a string has at most {}. Shorten it.", what,
       quote(name), with_commas(text.size()), format_bytes(feature_row_bytes_max));
}

}  // namespace

/// A chunk of edges that another thread groups while the caller reads on.
struct WriteBuilder::RoutingTask {
  std::size_t edge_type = 0;
  std::size_t run = 0;
  std::vector<Key> sources;
  std::vector<Key> destinations;
  std::vector<float> weights;
  std::vector<std::int64_t> times;
  std::shared_future<std::pair<EdgeRun, EdgeRun>> result;
};

WriteBuilder::WriteBuilder(Schema base, Partitioner partitioner, WriteSettings settings)
    : router_(partitioner),
      helper_router_(partitioner),
      settings_(std::move(settings)),
      budget_(settings_.spill) {
  settings_.observer.on_progress = [this, shown = settings_.observer](std::string_view stage,
                                                                      auto done, auto total) {
    shown.progress(stage, done, total);
    if (!settings_.drain) budget_.check_disk(stage, done, total);
  };
  write_.nodes.resize(base.node_types.size());
  write_.edges.resize(base.edge_types.size());
  string_ids_.resize(base.node_types.size());
  write_.schema = std::move(base);
}

WriteBuilder::~WriteBuilder() {
  for (const RoutingTask& task : tasks_) {
    if (task.result.valid()) task.result.wait();
  }
}

NodeChanges& WriteBuilder::use_nodes(std::size_t type) {
  used_.nodes.try_emplace(type);
  return write_.nodes.at(type);
}

EdgeChanges& WriteBuilder::use_edges(std::size_t type) {
  const EdgeType& ends = schema().edge_types.at(type);
  use_nodes(ends.source);
  use_nodes(ends.destination);
  used_.edges.try_emplace(type);
  return write_.edges[type];
}

std::size_t WriteBuilder::node_type(const std::string& name, IdKind id_kind) {
  const std::size_t type = write_.schema.declare_node_type(name, id_kind);
  write_.nodes.resize(write_.schema.node_types.size());
  string_ids_.resize(write_.nodes.size());
  use_nodes(type);
  return type;
}

std::size_t WriteBuilder::edge_type(const EdgeTypeName& name) {
  const std::size_t type = write_.schema.declare_edge_type(name);
  write_.edges.resize(write_.schema.edge_types.size());
  use_edges(type);
  return type;
}

std::size_t WriteBuilder::declare(FeatureList& features, Feature feature) const {
  const auto known = features.find(feature.name);
  feature.is_int8 |= known ? features.items[*known].is_int8 : int8_names_.contains(feature.name);
  return features.declare(feature);
}

void WriteBuilder::declare_node_feature(std::size_t node_type, const Feature& feature) {
  if (!may_write_tables()) require_free_feature(schema().node_types.at(node_type), feature.name);
  used_.nodes[node_type].insert(declare(write_.schema.node_types.at(node_type).features, feature));
}

void WriteBuilder::declare_edge_feature(std::size_t edge_type, const Feature& feature) {
  use_edges(edge_type);
  used_.edges[edge_type].insert(declare(write_.schema.edge_types[edge_type].features, feature));
}

void WriteBuilder::declare_time_unit(int digits, bool edges_are_dates) {
  if (digits < 0 || digits > time_digits_max)
    fail(Errc::invalid_argument, "A unit of time has from 0 to 9 digits, not {}.", digits);
  write_.schema.time_unit.merge({digits, edges_are_dates});
}

void WriteBuilder::restore(const Schema& schema, std::uint64_t version) {
  write_.schema = schema;
  write_.nodes.resize(schema.node_types.size());
  string_ids_.resize(schema.node_types.size());
  write_.edges.resize(schema.edge_types.size());
  for (std::size_t type = 0; type < write_.edges.size(); ++type)
    write_.edges[type].count = schema.edge_types[type].next_edge_id;
  write_.restored_version = version;
  is_whole_ = false;
  mark_as_load();
}

Key WriteBuilder::intern(std::size_t node_type, std::string_view id) {
  check_string(id, "An id of node type", schema().node_types.at(node_type).name);
  return string_ids_.at(node_type).add(id);
}

void WriteBuilder::spill_runs(bool is_last) {
  while (!tasks_.empty()) finish_task();
  budget_.spill(std::array{&write_}, observer(), settings_.threads > 1 && !is_last);
  if (!slabs_) slabs_.emplace();
  if (is_last) slabs_.reset();
  router_.start_afresh(slabs_);
  helper_router_.start_afresh(slabs_);
}

void WriteBuilder::note_staged(std::uint64_t bytes) {
  if (!settings_.drain && budget_.add(bytes)) spill_runs(false);
  constexpr std::uint64_t piece_bytes = std::uint64_t{8} << 20;
  undrained_bytes_ += bytes;
  if (!settings_.drain || undrained_bytes_ < piece_bytes || !write_.can_be_split()) return;
  while (!tasks_.empty()) finish_task();
  settings_.drain(write_);
  undrained_bytes_ = 0;
  is_whole_ = false;
  const auto clear_each = [](std::vector<RowRuns>& features) {
    for (RowRuns& runs : features) runs.clear();
  };
  for (NodeChanges& changes : write_.nodes) {
    changes.removed.clear();
    changes.created.clear();
    changes.string_ids.clear();
    clear_each(changes.features);
  }
  for (EdgeChanges& changes : write_.edges) {
    changes.removed.clear();
    changes.in.clear();
    changes.out.clear();
    clear_each(changes.features);
  }
}

void WriteBuilder::route_rows(std::span<const Key> keys, const ArrayView* values, RowRuns& runs,
                              bool unsets) {
  constexpr std::size_t run_bytes_max = std::size_t{16} << 20;
  for (std::size_t first = 0, rows = 0; first < keys.size(); first += rows) {
    observer().poll();
    std::size_t bytes = 0;
    for (rows = 0; first + rows < keys.size() && rows < run_rows_max && bytes < run_bytes_max;
         ++rows) {
      bytes += sizeof(Key) + (values != nullptr ? (*values)[first + rows].size() : 0);
    }
    runs.push_back(router_.route_rows(chunk_of(keys, first, rows), values, first));
    runs.back().unsets = unsets;
    runs.back().has_edge_ids = routes_edge_ids_;
    note_staged(bytes);
  }
}

void WriteBuilder::route_narrow_rows(const Feature& feature, std::span<const Key> keys,
                                     const ArrayView& values, RowRuns& runs) {
  const ValueType type = feature.stored_type();
  const std::size_t row_bytes = type.row_bytes();
  const std::size_t rows = divide_up(8 * mebibyte, row_bytes + 1);
  std::vector<float> floats(feature.type.width());
  std::string bytes;
  for (std::size_t first = 0; first < keys.size(); first += rows) {
    const auto chunk = chunk_of(keys, first, rows);
    bytes.resize(chunk.size() * row_bytes);
    for (std::size_t i = 0; i < chunk.size(); ++i) {
      round_to_floats(values[first + i], values.type().dtype,
                      reinterpret_cast<std::byte*>(floats.data()), DType::float32);
      if (store_row(feature, floats, &bytes[i * row_bytes])) continue;
      fail(Errc::bad_number,
           "Feature {} is stored as int8, which cannot hold the NaN or infinity in the row with "
           "the key {}. Replace it, or declare the feature without int8.",
           quote(feature.name), format_key(chunk[i], IdKind::int64));
    }
    const ArrayView stored(type, chunk.size(), bytes.data());
    route_rows(chunk, &stored, runs);
  }
}

void WriteBuilder::add_nodes(std::size_t node_type, std::span<const Key> keys) {
  route_rows(keys, nullptr, use_nodes(node_type).created);
}

std::size_t WriteBuilder::set_feature(FeatureList& features, std::vector<RowRuns>& runs,
                                      const std::string& name, std::span<const Key> keys,
                                      const ArrayView& values) {
  if (values.rows() != keys.size()) {
    fail(Errc::invalid_argument, "Feature {} has {} rows, but needs {}: one for each node or edge.",
         quote(name), values.rows(), keys.size());
  }
  for (std::size_t row = 0; values.type().is_string() && row < values.rows(); ++row)
    check_string(values[row], "A value of feature", name);
  const auto known = features.find(name);
  const bool is_restored = write_.restored_version != 0 && known &&
                           values.type() == exported_type(features.items[*known]);
  const std::size_t feature = is_restored ? *known : declare(features, {name, values.type()});
  runs.resize(features.items.size());
  if (values.type() == features.items[feature].stored_type()) {
    route_rows(keys, &values, runs[feature]);
  } else if (features.items[feature].is_coded()) {
    const auto codes = encode_categories(features.items[feature], values);
    for (std::size_t row = 0; !may_write_tables() && row < values.rows(); ++row)
      categories_set_.insert(key_of(values[row]));
    const ArrayView stored({DType::int16}, codes.size(), codes.data());
    route_rows(keys, &stored, runs[feature]);
  } else {
    route_narrow_rows(features.items[feature], keys, values, runs[feature]);
  }
  return feature;
}

void WriteBuilder::set_node_feature(std::size_t node_type, const std::string& name,
                                    std::span<const Key> keys, const ArrayView& values) {
  if (!may_write_tables()) require_free_feature(schema().node_types.at(node_type), name);
  FeatureList& features = write_.schema.node_types.at(node_type).features;
  const auto feature = set_feature(features, write_.nodes[node_type].features, name, keys, values);
  used_.nodes[node_type].insert(feature);
  note_codes(node_type, feature);
}

void WriteBuilder::note_codes(std::size_t node_type, std::size_t feature) {
  if (!may_write_tables() && schema().node_types[node_type].features.items[feature].is_coded())
    use_nodes(node_type).table_use = TableUse::changes_codes;
}

void WriteBuilder::unset_node_feature(std::size_t node_type, std::size_t feature,
                                      std::span<const Key> keys) {
  auto& features = write_.nodes.at(node_type).features;
  const NodeType& type = schema().node_types[node_type];
  if (!may_write_tables()) require_free_feature(type, type.features.items.at(feature).name);
  features.resize(type.features.items.size());
  route_rows(keys, nullptr, features.at(feature), true);
  used_.nodes[node_type].insert(feature);
}

void WriteBuilder::set_edge_feature(std::size_t edge_type, const std::string& name,
                                    std::span<const std::uint64_t> places,
                                    const ArrayView& values) {
  EdgeChanges& changes = use_edges(edge_type);
  if (!places.empty() && std::ranges::max(places) >= changes.count) {
    fail(Errc::invalid_argument, "Feature {} is set for an edge that this write does not add.",
         quote(name));
  }
  FeatureList& features = write_.schema.edge_types[edge_type].features;
  used_.edges[edge_type].insert(set_feature(features, changes.features, name, places, values));

  const auto mirror = schema().mirror_of(edge_type);
  if (!mirror || !reverse_places_.contains(edge_type)) return;
  std::vector<std::uint64_t> reverses(places.size());
  for (std::size_t i = 0; i < places.size(); ++i)
    reverses[i] = reverse_places_[edge_type].at(places[i]);
  declare_edge_feature(*mirror, Feature(features.items[declare(features, {name, values.type()})]));
  set_feature(write_.schema.edge_types[*mirror].features, write_.edges[*mirror].features, name,
              reverses, values);
}

void WriteBuilder::update_edge_feature(std::size_t edge_type, const std::string& name,
                                       std::span<const std::uint64_t> edge_ids,
                                       const ArrayView& values) {
  EdgeChanges& changes = use_edges(edge_type);
  EdgeType& type = write_.schema.edge_types[edge_type];
  type.require_ids(edge_ids);
  routes_edge_ids_ = true;
  const std::size_t feature = set_feature(type.features, changes.features, name, edge_ids, values);
  routes_edge_ids_ = false;
  used_.edges[edge_type].insert(feature);
}

void WriteBuilder::finish_task() {
  const RoutingTask& task = tasks_.front();
  EdgeChanges& changes = write_.edges[task.edge_type];
  std::tie(changes.in[task.run], changes.out[task.run]) = task.result.get();
  tasks_.pop_front();
}

void WriteBuilder::route_edges(std::size_t edge_type, const EdgeArrays& chunk) {
  using namespace std::chrono_literals;
  constexpr std::size_t tasks_max = 3;
  while (!tasks_.empty() && tasks_.front().result.wait_for(0s) == std::future_status::ready)
    finish_task();
  EdgeChanges& changes = write_.edges[edge_type];
  const auto route = [first = changes.count](Router& router, const EdgeArrays& edges) {
    EdgeRun in = router.route_edges(edges, Direction::in, first);
    return std::pair(std::move(in), router.route_edges(edges, Direction::out, first));
  };
  changes.in.emplace_back();
  changes.out.emplace_back();
  if (settings_.threads == 1 || chunk.sources.size() < run_rows_max || tasks_.size() == tasks_max) {
    std::tie(changes.in.back(), changes.out.back()) = route(router_, chunk);
    return;
  }
  auto earlier = tasks_.empty() ? decltype(RoutingTask::result){} : tasks_.back().result;
  const auto copy = []<class T>(std::span<const T> values) {
    return std::vector<T>(values.begin(), values.end());
  };
  RoutingTask& task = tasks_.emplace_back(RoutingTask{edge_type,
                                                      changes.in.size() - 1,
                                                      copy(chunk.sources),
                                                      copy(chunk.destinations),
                                                      copy(chunk.weights),
                                                      copy(chunk.times),
                                                      {}});
  task.result = std::async(std::launch::async, [this, &task, route, earlier]() mutable {
    if (earlier.valid()) std::exchange(earlier, {}).wait();  // They share one router.
    return route(helper_router_, {task.sources, task.destinations, task.weights, task.times});
  });
}

void WriteBuilder::add_restored_edges(std::size_t edge_type, const EdgeArrays& edges) {
  EdgeChanges& changes = write_.edges.at(edge_type);
  for (std::size_t first = 0, rows = 0; first < edges.places.size(); first += rows) {
    observer().poll();
    const std::uint64_t start = edges.places[first];
    const auto rest = edges.places.subspan(first);
    rows = std::ranges::lower_bound(rest, start + run_rows_max) - rest.begin();
    const auto part = [&](auto values) { return chunk_of(values, first, rows); };
    const EdgeArrays chunk{part(edges.sources), part(edges.destinations), part(edges.weights),
                           part(edges.times), part(edges.places)};
    changes.in.push_back(router_.route_edges(chunk, Direction::in, start));
    changes.out.push_back(router_.route_edges(chunk, Direction::out, start));
    note_staged(staged_bytes_of(chunk));
  }
}

std::uint64_t WriteBuilder::add_edges(std::size_t edge_type, const EdgeArrays& edges) {
  edges.check();
  if (!may_write_tables()) require_no_link(schema().edge_types.at(edge_type));
  if (!edges.places.empty()) {
    add_restored_edges(edge_type, edges);
    return edges.places.front();
  }
  const std::uint64_t first = add_directed_edges(edge_type, edges);
  if (!write_.is_load) add_reverses(edge_type, edges, first);
  return first;
}

void WriteBuilder::add_reverses(std::size_t edge_type, const EdgeArrays& edges,
                                std::uint64_t first) {
  const auto mirror = schema().mirror_of(edge_type);
  if (!mirror) return;
  std::vector<std::uint64_t>& places = reverse_places_[edge_type];
  places.resize(first + edges.sources.size());
  std::vector<Key> sources;
  std::vector<Key> destinations;
  std::vector<float> weights;
  std::vector<std::int64_t> times;
  for (std::size_t i = 0; i < edges.sources.size(); ++i) {
    const bool is_loop = mirror == edge_type && edges.sources[i] == edges.destinations[i];
    places[first + i] = is_loop ? first + i : write_.edges[*mirror].count + sources.size();
    if (is_loop) continue;
    sources.push_back(edges.destinations[i]);
    destinations.push_back(edges.sources[i]);
    if (!edges.weights.empty()) weights.push_back(edges.weights[i]);
    if (!edges.times.empty()) times.push_back(edges.times[i]);
  }
  add_directed_edges(*mirror, {sources, destinations, weights, times, {}, edges.are_dates});
}

std::uint64_t WriteBuilder::add_directed_edges(std::size_t edge_type, const EdgeArrays& edges) {
  if (!edges.times.empty() && !edges.are_dates)
    write_.schema.time_unit.add_number(std::ranges::max(edges.times));
  write_.schema.edge_types.at(edge_type).admit(edges.sources.size(), !edges.weights.empty(),
                                               !edges.times.empty());
  EdgeChanges& changes = use_edges(edge_type);
  const std::uint64_t before = changes.count;
  for (std::size_t first = 0; first < edges.sources.size(); first += run_rows_max) {
    observer().poll();
    const auto part = [&](auto values) { return chunk_of(values, first, run_rows_max); };
    const EdgeArrays chunk{part(edges.sources), part(edges.destinations), part(edges.weights),
                           part(edges.times)};
    route_edges(edge_type, chunk);
    changes.count += chunk.sources.size();
    note_staged(staged_bytes_of(chunk));
  }
  return before;
}

void WriteBuilder::read_table(std::size_t node_type) {
  TableUse& use = use_nodes(node_type).table_use;
  use = std::max(use, TableUse::reads);
}

void WriteBuilder::change_table(std::size_t node_type, const TableSpec& table) {
  use_nodes(node_type).table_use = TableUse::changes;
  write_.schema.node_types[node_type].table = table;
  loads_tables_ = true;
}

std::size_t WriteBuilder::link_type(const EdgeTypeName& name) {
  const std::size_t type = edge_type(name);
  EdgeType& edges = write_.schema.edge_types[type];
  if (!edges.is_link && edges.next_edge_id > 0) {
    fail(Errc::type_mismatch, "The graph has other edges of type {}. Rename the column.",
         quote(name.to_string()));
  }
  edges.is_link = true;
  return type;
}

void WriteBuilder::mark_as_undirected(std::size_t edge_type) {
  use_edges(edge_type);
  write_.schema.edge_types[edge_type].undirected = true;
}

Write WriteBuilder::finish() && {
  while (!tasks_.empty()) finish_task();
  for (std::size_t type = 0; type < string_ids_.size(); ++type) {
    string_ids_[type].finish();
    if (string_ids_[type].keys().empty()) continue;
    use_nodes(type);
    const ArrayView ids(string_ids_[type].ids());
    route_rows(string_ids_[type].keys(), &ids, write_.nodes[type].string_ids);
  }
  string_ids_.clear();
  if (budget_.has_spilled()) spill_runs(true);
  write_.build_bytes_max = budget_.free_bytes();
  write_.bytes = router_.staged_bytes() + helper_router_.staged_bytes();
  for (const NodeChanges& changes : write_.nodes)
    write_.bytes += std::span(changes.removed).size_bytes();
  for (const EdgeChanges& changes : write_.edges)
    write_.bytes += std::span(changes.removed).size_bytes();
  Write write = is_whole_ ? used_.narrow(std::move(write_)) : std::move(write_);
  for (std::size_t type = 0; write.restored_version == 0 && type < write.nodes.size(); ++type) {
    if (write.nodes[type].table_use != TableUse::changes)
      erase_other_categories(write.schema.node_types[type], categories_set_);
  }
  return write;
}

}  // namespace shoal
