#include "runtime/sampling/times.hpp"

#include <algorithm>
#include <bit>

#include "runtime/core/nearest_name.hpp"

namespace shoal {
namespace {

std::optional<ValueTable> find_table(const FeatureList& features, const std::string& name,
                                     ValueTable::Kind kind, std::size_t type) {
  const auto feature = features.find(name);
  if (!feature) return std::nullopt;
  const ValueType& values = features.items[*feature].type;
  if ((values.dtype != DType::int32 && values.dtype != DType::int64) ||
      values.row_bytes() != size_of(values.dtype)) {
    fail(
        Errc::type_mismatch, "Feature {} is {}, but a time is a date, or one int32 or int64.{}",
        quote(name), values.to_string(),
        values.is_string() ? fmt::format(" Load it with --declare {}=date.", printable(name)) : "");
  }
  return ValueTable{kind, type, *feature};
}

const Feature& feature_of(const Schema& schema, const ValueTable& table) {
  return (table.kind == ValueTable::Kind::node_feature ? schema.node_types[table.type].features
                                                       : schema.edge_types[table.type].features)
      .items[table.feature];
}

/// Whether the sample's feature holds dates in every type that has it.
bool are_all_dates(const Schema& schema, const TimeTables& tables) {
  const auto is_date = [&](const auto& table) {
    return !table || feature_of(schema, *table).is_date;
  };
  return std::ranges::all_of(tables.of_nodes, is_date) &&
         std::ranges::all_of(tables.of_edges, is_date);
}

/// Such as 10^12, 2^40 or one less.
bool means_no_limit(std::int64_t time) {
  const auto is_round = [](std::uint64_t number) {
    if (std::has_single_bit(number)) return true;
    while (number % 10 == 0) number /= 10;
    return number == 1;
  };
  return is_round(time) || is_round(static_cast<std::uint64_t>(time) + 1);
}

[[noreturn]] void fail_unused_dates(const std::string& type, std::string_view dates,
                                    std::string_view remedy) {
  fail(Errc::ambiguous_input,
       "Type {} has {}, which this temporal sample would not use, so it could see the future. {}. "
       "If time should not limit that type, pass timeless=[{}].",
       quote(type), dates, remedy, quote(type));
}

void refuse_dates_in(const FeatureList& features, const std::string& type,
                     const TimeOptions& time) {
  const auto dates = std::ranges::find_if(features.items, [&](const Feature& feature) {
    return feature.may_be_time && feature.name != time.feature;
  });
  if (dates == features.items.end() || std::ranges::count(time.timeless, type) > 0) return;
  const std::string name = printable(dates->name);
  fail_unused_dates(type, "dates in the feature " + quote(name),
                    !time.of_edges ? "In a new graph, load that column as " + quote(time.feature)
                    : EdgeTypeName::is_spelled(type)
                        ? "In a new graph, load its edges with --time " + name
                        : fmt::format("Pass time_feature={} to use them", quote(name)));
}

/// Whether the edges' own times are those that the feature gives their sources.
bool carries_times(const Schema& schema, const EdgeType& edges, const std::string& feature) {
  const auto& table = schema.node_types[edges.source].table;
  return edges.is_link && table && table->is_timed() &&
         (feature == row_time_name || feature == table->time);
}

/// A table's time holds in every temporal sample, whichever edges lead to its rows.
void add_times_of_tables(const Schema& schema, TimeTables& tables) {
  for (std::size_t type = 0; type < tables.of_nodes.size(); ++type) {
    const NodeType& nodes = schema.node_types[type];
    if (!nodes.is_timed_table() || tables.of_nodes[type]) continue;
    tables.of_nodes[type] =
        find_table(nodes.features, row_time_name, ValueTable::Kind::node_feature, type);
  }
  for (std::size_t type = 0; type < tables.of_edges.size(); ++type) {
    const EdgeType& edges = schema.edge_types[type];
    if (!edges.is_link && !edges.timed && !tables.of_edges[type] &&
        schema.node_types[edges.source].is_timed_table())
      tables.of_edges[type] = tables.of_nodes[edges.source];
  }
}

}  // namespace

TimeTables find_times(const Schema& schema, const std::optional<TimeOptions>& time) {
  TimeTables tables;
  tables.of_nodes.resize(schema.node_types.size());
  tables.of_edges.resize(schema.edge_types.size());
  if (!time) return tables;
  for (const std::string& type : time->timeless)
    std::ignore = EdgeTypeName::is_spelled(type) ? schema.edge_type(type) : schema.node_type(type);
  if (time->of_edges && !schema.edge_types.empty() &&
      std::ranges::none_of(schema.node_types, &NodeType::is_timed_table) &&
      std::ranges::none_of(schema.edge_types, &EdgeType::timed) && time->feature.empty()) {
    fail(Errc::unknown_feature,
         "No edge of the graph has a time. Load them with one, or name the feature that holds it.");
  }
  if (time->of_edges && time->feature.empty()) {
    add_times_of_tables(schema, tables);
    return tables;
  }

  bool on_nodes = false;
  bool on_edges = false;
  for (std::size_t type = 0; type < tables.of_nodes.size(); ++type) {
    tables.of_nodes[type] = find_table(schema.node_types[type].features, time->feature,
                                       ValueTable::Kind::node_feature, type);
    on_nodes = on_nodes || tables.of_nodes[type];
  }
  for (std::size_t type = 0; type < tables.of_edges.size(); ++type) {
    const EdgeType& edges = schema.edge_types[type];
    const auto own =
        find_table(edges.features, time->feature, ValueTable::Kind::edge_feature, type);
    on_edges = on_edges || own;
    if (!time->of_edges && !carries_times(schema, edges, time->feature))
      tables.of_edges[type] = own ? own : tables.of_nodes[edges.source];
  }
  if (!on_nodes && !on_edges) {
    fail(Errc::unknown_feature, "The graph has no feature {} for times.{}", quote(time->feature),
         did_you_mean(time->feature, feature_names(schema.node_types, schema.edge_types)));
  }
  if (on_nodes && on_edges) {
    fail(Errc::invalid_argument, "Both nodes and edges have the feature {}. Times are of one kind.",
         quote(time->feature));
  }
  const auto is_date = [&](const auto& table) {
    return table && feature_of(schema, *table).is_date;
  };
  if (!are_all_dates(schema, tables) && (std::ranges::any_of(tables.of_nodes, is_date) ||
                                         std::ranges::any_of(tables.of_edges, is_date))) {
    fail(Errc::type_mismatch,
         "Feature {} holds dates in some types and plain numbers in others, whose unit is not "
         "known. Load them all as dates.",
         quote(time->feature));
  }
  add_times_of_tables(schema, tables);
  return tables;
}

void check_seed_times(const Schema& schema, const TimeOptions& time, const TimeTables& tables,
                      std::span<const std::int64_t> times) {
  const auto digits = time.of_edges                   ? schema.time_unit.of_edges()
                      : are_all_dates(schema, tables) ? schema.time_unit.digits
                                                      : std::nullopt;
  if (!digits || times.empty()) return;
  const std::int64_t latest = std::ranges::max(times);
  if (likely_time_digits(latest) && !means_no_limit(latest)) check_time_count(latest, *digits);
}

bool uses_own_times(const Schema& schema, const TimeOptions& time, const TimeTables& tables,
                    std::size_t edge_type) {
  const EdgeType& edges = schema.edge_types[edge_type];
  if (!edges.timed || time.of_edges) return edges.timed;
  if (edges.is_link) return !tables.of_edges[edge_type];
  // Dates all have one unit, so the edges' own can stand in where the feature is lacking.
  return !tables.of_edges[edge_type] &&
         schema.time_unit.of_edges() == schema.time_unit.for_feature() &&
         std::ranges::count(time.timeless, edges.name.to_string()) == 0 &&
         are_all_dates(schema, tables);
}

void refuse_unused_dates(const Schema& schema, const TimeOptions& time, std::size_t edge_type) {
  const EdgeType& edges = schema.edge_types[edge_type];
  const std::string name = edges.name.to_string();
  if (edges.next_edge_id == 0 || std::ranges::count(time.timeless, name) > 0) return;
  if (edges.timed && schema.time_unit.of_edges()) {
    fail_unused_dates(
        name, "dates as its edges' times",
        fmt::format("Load {} as dates, or sample with no time_feature", quote(time.feature)));
  }
  refuse_dates_in(edges.features, name, time);
  const NodeType& sources = schema.node_types[edges.source];
  refuse_dates_in(sources.features, sources.name, time);
}

int seed_time_digits(const Schema& schema, const TimeOptions& time) {
  const TimeTables tables = find_times(schema, time);
  const TimeUnit& unit = schema.time_unit;
  if (!time.of_edges) {
    if (are_all_dates(schema, tables)) return unit.for_feature();
    fail(Errc::type_mismatch,
         "Feature {} holds numbers whose unit is not known, so a date cannot be compared with it. "
         "Give a number, or load the feature as dates.",
         quote(time.feature));
  }
  if (!unit.edges_are_dates && !unit.latest_number && !schema.edge_types.empty()) {
    fail(Errc::ambiguous_input,
         "The graph does not record the unit of its edges' times, so a date cannot be compared "
         "with them. Give a number, or call declare_time_unit once.");
  }
  return unit.for_edges();
}

Window::Window(const Schema& schema, const TimeWindow& given, std::size_t keys,
               const std::vector<std::size_t>& edge_types, Direction direction)
    : schema_(schema), until_(given.until), since_(given.since) {
  if (until_.empty() && since_.empty()) return;
  if (until_.size() != keys || (!since_.empty() && since_.size() != keys))
    fail(Errc::invalid_argument, "There are {} ids, but another number of times.", keys);
  const TimeOptions time{.timeless = given.timeless};
  bool has_times = false;
  for (const std::size_t type : edge_types) {
    const EdgeType& edges = schema.edge_types[type];
    const std::size_t reached = direction == Direction::in ? edges.source : edges.destination;
    const bool misses_rows = edges.is_link ? direction == Direction::out : !edges.timed;
    if (misses_rows && schema.node_types[reached].is_timed_table()) {
      fail(Errc::unsupported,
           "Edges of type {} do not have the times of the rows that they lead to, so this read "
           "could see the future. {}.",
           quote(edges.name.to_string()),
           edges.is_link ? "Follow the incoming edges of the reverse type" : "Use g.sample");
    }
    has_times = has_times || edges.timed;
  }
  if (!has_times) {
    fail(Errc::unknown_feature,
         "Edges of type {} have no times. Load them with some, or leave the time out.",
         quote(schema.edge_types[edge_types.at(0)].name.to_string()));
  }
  for (const std::size_t type : edge_types) {
    if (!schema.edge_types[type].timed) refuse_unused_dates(schema, time, type);
  }
  const TimeTables tables = find_times(schema, time);
  check_seed_times(schema, time, tables, given.until);
  check_seed_times(schema, time, tables, given.since);
}

void Window::limit(Hop& hop, std::size_t first) const {
  if (is_open() || !schema_.edge_types[hop.edge_type].timed) return;
  hop.limits = std::span(until_).subspan(first, hop.keys.size());
  if (!since_.empty()) hop.since = since_.subspan(first, hop.keys.size());
}

Window::Bounds Window::at(std::size_t edge_type, std::span<const std::size_t> places) const {
  if (!schema_.edge_types[edge_type].timed) return {};
  return {values_at(std::span(until_), places), values_at(since_, places)};
}

std::vector<std::int64_t> latest_times_at(Source& source, const ValueTable& table,
                                          std::span<const Key> keys) {
  // A table's row with no time is never early enough.
  const Feature& feature = feature_of(source.schema(), table);
  const bool may_lack = feature.kind != ColumnKind::none && feature.type.dtype == DType::int64;
  auto times = times_at(source, table, keys,
                        may_lack ? Fill(std::numeric_limits<std::int64_t>::max()) : Fill());
  if (table.kind == ValueTable::Kind::node_feature && feature.is_rounded) {
    for (std::int64_t& time : times)
      time += time < std::numeric_limits<std::int64_t>::max() ? 1 : 0;
  }
  return times;
}

std::vector<std::int64_t> times_at(Source& source, const ValueTable& table,
                                   std::span<const Key> keys, const Fill& fill) {
  const Array rows = source.rows(table, keys, fill);
  const auto widen = [](auto times) {
    return std::vector<std::int64_t>(times.begin(), times.end());
  };
  return rows.type.dtype == DType::int32 ? widen(rows.bytes.as<std::int32_t>())
                                         : widen(rows.bytes.as<std::int64_t>());
}

}  // namespace shoal
