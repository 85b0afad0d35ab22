#include "runtime/relational/row_times.hpp"

#include "runtime/sampling/locator.hpp"

namespace shoal {

EdgeTypeName link_name(const std::string& child, const ForeignKey& link) {
  return {child, link.relation(), link.parent};
}

RowTimes::RowTimes(std::span<LoadedRows> loaded, TableLoad& load) : loaded_(loaded), load_(load) {
  const NodeType* first = nullptr;
  const auto is_date = [](const NodeType& nodes) {
    return nodes.features.items[nodes.feature(row_time_name)].is_date;
  };
  for (std::size_t type = 0; type < load.write.schema().node_types.size(); ++type) {
    settle(type);
    const NodeType& nodes = load.write.schema().node_types[type];
    if (!nodes.is_timed_table()) continue;
    if (first == nullptr) first = &nodes;
    if (is_date(*first) == is_date(nodes)) continue;
    fail(Errc::type_mismatch,
         "Of the tables {} and {}, one has dates as its times and the other plain numbers, whose "
         "unit is not known. Give both dates.",
         quote(first->name), quote(nodes.name));
  }
  const auto digits = load.write.schema().time_unit.of_edges();
  for (const auto& [type, latest] : latest_numbers_) {
    try {
      if (digits) check_time_count(latest, *digits);
    } catch (const Error& error) {
      fail(error.code(), "Table {}: {}", quote(load.write.schema().node_types[type].name),
           error.what());
    }
  }
}

LoadedRows* RowTimes::loaded(std::size_t type) const {
  const auto found = std::ranges::find(loaded_, type, &LoadedRows::type);
  return found == loaded_.end() ? nullptr : &*found;
}

bool RowTimes::has_link(std::size_t type, std::size_t link, Key row) const {
  const LoadedRows* rows = loaded(type);
  const auto place = rows != nullptr ? rows->keys.find(row) : std::nullopt;
  if (!place) return false;
  const auto& parents = rows->parents[link];
  return parents && has_link(*parents, *place);
}

std::vector<RowTimes::Time> RowTimes::stored(std::size_t type, std::span<const Key> keys) const {
  std::vector<Time> times(keys.size());
  const auto& before = load_.before.node_types;
  if (keys.empty() || type >= before.size() || !before[type].table) return times;
  const std::vector<Key> asked(keys.begin(), keys.end());
  const Array found = load_.stored.ids({before[type].name, asked});
  const ArrayView ids = found.view();
  Buffer own;
  if (before[type].is_timed_table())
    own =
        load_.stored.features({before[type].name, asked, {row_time_name}, no_time})[0].values.bytes;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (!ids[i].empty()) times[i] = own.size() > 0 ? own.as<std::int64_t>()[i] : 0;
  }
  return times;
}

std::vector<RowTimes::Time> RowTimes::look_up(std::size_t type,
                                              std::span<const std::optional<Key>> keys) {
  const LoadedRows* rows = loaded(type);
  const Changes& changes = changed_[type];
  std::vector<Time> times(keys.size());
  std::vector<Key> others;
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const std::optional<Key>& key = keys[i];
    if (!key) continue;
    if (const auto row = rows != nullptr ? rows->keys.find(*key) : std::nullopt) {
      times[i] = rows->times.empty() ? 0 : rows->times[*row];
    } else if (rows != nullptr && rows->deleted.contains(*key)) {
      continue;
    } else if (const auto change = changes.find(*key); change != changes.end()) {
      times[i] = change->second;
    } else {
      others.push_back(*key);
      places.push_back(i);
    }
  }
  const std::vector<Time> found = stored(type, others);
  for (std::size_t i = 0; i < places.size(); ++i) times[places[i]] = found[i];
  return times;
}

std::vector<std::pair<Key, Key>> RowTimes::children_of_changed(std::size_t type,
                                                               const ForeignKey& link) {
  const Schema& schema = load_.write.schema();
  const EdgeTypeName name = link_name(schema.node_types[type].name, link);
  std::vector<Key> parents;
  for (const auto& change : changed_[schema.node_type(link.parent)])
    parents.push_back(change.first);
  if (parents.empty() || !load_.before.find_edge_type(name)) return {};
  load_.write.read_table(type);
  std::ranges::sort(parents);
  std::vector<std::pair<Key, Key>> edges;
  for (std::size_t first = 0; first < parents.size(); first += block_keys) {
    const auto block = block_at(std::span(parents), first);
    const Neighbors children =
        load_.stored.neighbors({name.to_string(), {block.begin(), block.end()}});
    const auto offsets = children.offsets.as<std::uint64_t>();
    for (std::size_t i = 0; i < block.size(); ++i) {
      for (std::uint64_t at = offsets[i]; at < offsets[i + 1]; ++at)
        edges.emplace_back(children.keys.as<Key>()[at], block[i]);
    }
  }
  return edges;
}

void RowTimes::inherit(std::size_t type, std::size_t link, std::vector<Time>& times) {
  WriteBuilder& write = load_.write;
  const NodeType& nodes = write.schema().node_types[type];
  const TableSpec spec = nodes.table.value_or(TableSpec());
  const std::size_t parent = write.schema().node_type(spec.links[link].parent);
  const NodeType& parents = write.schema().node_types[parent];
  if (!parents.is_timed_table()) {
    fail(Errc::invalid_argument,
         "Table {} takes its time from table {}, which has none. Give that one a time too.",
         quote(nodes.name), quote(parents.name));
  }
  settle(parent);
  const LoadedRows* rows = loaded(type);
  if (rows != nullptr) {
    const bool is_date = parents.features.items[parents.feature(row_time_name)].is_date;
    write.declare_node_feature(type, {.name = row_time_name,
                                      .type = {DType::int64},
                                      .is_date = is_date,
                                      .kind = ColumnKind::internal});
  }
  for (std::size_t first = 0; first < times.size(); first += run_rows_max) {
    const auto& named = rows->parents[link];
    if (!named) break;
    std::vector<std::optional<Key>> keys(std::min(run_rows_max, times.size() - first));
    for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = named->at(first + i, parents.id_kind);
    const std::vector<Time> found = look_up(parent, keys);
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (has_link(*named, first + i)) times[first + i] = found[i].value_or(no_time);
    }
  }
  std::vector<Key> others;
  std::vector<std::int64_t> their_times;
  for (const auto& [child, own] : children_of_changed(type, spec.links[link])) {
    if (has_link(type, link, child) || (rows != nullptr && rows->deleted.contains(child))) continue;
    const std::int64_t time = changed_[parent].at(own);
    if (const auto row = rows != nullptr ? rows->keys.find(child) : std::nullopt) {
      times[*row] = time;
    } else {
      others.push_back(child);
      their_times.push_back(time);
    }
  }
  if (!others.empty()) write.change_table(type, spec);
  for (std::size_t first = 0; first < others.size(); first += run_rows_max) {
    const auto keys = block_at(std::span(others), first, run_rows_max);
    write_times(type, keys, stored(type, keys),
                block_at(std::span(their_times), first, run_rows_max));
  }
}

void RowTimes::settle(std::size_t type) {
  const NodeType& nodes = load_.write.schema().node_types[type];
  if (!nodes.table || !nodes.table->is_timed()) return;
  if (const auto [state, is_first] = is_settled_.try_emplace(type, false); !is_first) {
    if (state->second) return;
    fail(Errc::invalid_argument,
         "Table {} takes its time, in the end, from itself. Give one table a column of times.",
         quote(nodes.name));
  }
  LoadedRows* rows = loaded(type);
  const std::span<const Key> all = rows != nullptr ? rows->keys.all() : std::span<const Key>();
  // Of the loaded rows: none where the load does not say.
  std::vector<Time> given;
  if (const auto link = nodes.table->find_link(nodes.table->time)) {
    given.resize(all.size());
    inherit(type, *link, given);
  }
  is_settled_[type] = true;
  if (rows == nullptr) return;
  const bool has_column = !rows->times.empty();
  rows->times.resize(all.size(), no_time);
  std::uint64_t lacking = 0;
  for (std::size_t first = 0; first < all.size(); first += run_rows_max) {
    const auto keys = block_at(all, first, run_rows_max);
    const auto times = block_at(std::span(rows->times), first, run_rows_max);
    const std::vector<Time> old = stored(type, keys);
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (!has_column || (times[i] == no_time && load_.request.options.skip_empty))
        times[i] = old[i].value_or(no_time);
      if (!given.empty()) times[i] = given[first + i].value_or(times[i]);
      lacking += times[i] == no_time ? 1 : 0;
    }
    write_times(type, keys, old, times);
  }
  if (lacking == 0) return;
  rows->report.warnings.push_back(
      fmt::format("Table {} has no time for {}. No sample by time reaches such a row, until a load "
                  "gives it one.",
                  quote(nodes.name), counted(lacking, "row")));
}

void RowTimes::write_times(std::size_t type, std::span<const Key> keys, std::span<const Time> old,
                           std::span<const std::int64_t> times) {
  std::vector<Key> set;
  std::vector<std::int64_t> values;
  std::vector<Key> unset;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (old[i].value_or(no_time) == times[i]) continue;
    if (old[i]) changed_[type][keys[i]] = times[i];
    (times[i] == no_time ? unset : set).push_back(keys[i]);
    if (times[i] != no_time) values.push_back(times[i]);
  }
  WriteBuilder& write = load_.write;
  const NodeType& nodes = write.schema().node_types[type];
  const std::size_t feature = nodes.feature(row_time_name);
  if (!unset.empty()) write.unset_node_feature(type, feature, unset);
  if (set.empty()) return;
  if (nodes.features.items[feature].is_date) {
    // A table of dates may be given them as counts.
    const LoadedRows* rows = loaded(type);
    if (rows != nullptr && rows->has_counts_as_times)
      check_time_count(std::ranges::max(values), write.schema().time_unit.for_feature());
  } else {
    const std::int64_t latest = std::ranges::max(values);
    write.expect_time(latest);
    latest_numbers_[type] =
        std::max(latest_numbers_.try_emplace(type, latest).first->second, latest);
  }
  write.set_node_feature(type, row_time_name, set, {{DType::int64}, values.size(), values.data()});
}

}  // namespace shoal
