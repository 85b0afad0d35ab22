#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "apps/cli/connection.hpp"
#include "apps/cli/ids.hpp"
#include "runtime/core/nearest_name.hpp"
#include "runtime/core/numbers.hpp"
#include "runtime/formats/dates.hpp"
#include "runtime/formats/feature_text.hpp"
#include "runtime/loading/edge_sink.hpp"
#include "runtime/writes/timed_types.hpp"

namespace shoal::cli {
namespace {

using Ids = std::vector<std::string>;

void commit(const GraphArguments& arguments, const std::function<void(WriteBuilder&)>& fill) {
  Connection graph(arguments, Access::change);
  fmt::print("Version {}\n", graph.done(graph.client.write(fill)));
}

/// A new type has int64 ids if all of `ids` are such, and otherwise strings.
std::size_t declare_type(WriteBuilder& write, const std::string& name, const Ids& ids) {
  if (const auto known = write.schema().find_node_type(name)) return *known;
  const auto is_integer = [](const std::string& id) {
    return !has_leading_zero(id) && parse_integer<std::int64_t>(id).has_value();
  };
  return write.node_type(name,
                         std::ranges::all_of(ids, is_integer) ? IdKind::int64 : IdKind::string);
}

std::vector<Key> new_keys(WriteBuilder& write, std::size_t type, const Ids& ids) {
  const NodeType& nodes = write.schema().node_types[type];
  if (nodes.id_kind == IdKind::string) {
    for (const std::string& id : ids) write.intern(type, id);
  }
  return parse_ids(ids, nodes);
}

Feature feature_named(const std::string& text, const NodeType& type) {
  if (const auto known = type.features.find(text)) return type.features.items[*known];
  if (text.find('=') != std::string::npos) return parse_declaration(text);
  fail(Errc::unknown_feature,
       "Node type {} has no feature {}. To make it, give its type too, as in --feature "
       "'x=float32[2]'.{}",
       quote(type.name), quote(text), did_you_mean(text, type.features.names()));
}

/// A date in the graph's unit, or else a whole number as it is.
std::int64_t parse_time(const std::string& text, int digits) {
  if (const auto number = parse_integer<std::int64_t>(text)) return *number;
  const auto date = DateParser().parse(text);
  if (!date)
    fail(Errc::bad_number, "{} is not a whole number, or a date like 2024-01-31.", quote(text));
  const auto count = count_time(date->exact(), digits, Rounding::down);
  if (!count || count->digits_lost > 0) {
    fail(Errc::bad_number, "The graph counts whole {} in 64 bits, which cannot hold {}.",
         time_unit_name(digits), quote(text));
  }
  return count->value;
}

bool is_number(const std::string& text) { return parse_integer<std::int64_t>(text).has_value(); }

}  // namespace

void add_nodes(const RowsArguments& arguments) {
  commit(arguments, [&](WriteBuilder& write) {
    const std::size_t type =
        declare_type(write, write.schema().node_type_to_write(arguments.type), arguments.ids);
    write.add_nodes(type, new_keys(write, type, arguments.ids));
  });
}

void set_features(const RowsArguments& arguments) {
  commit(arguments, [&](WriteBuilder& write) {
    const std::size_t type =
        declare_type(write, write.schema().node_type_to_write(arguments.type), arguments.ids);
    const Feature feature =
        feature_named(arguments.features.at(0), write.schema().node_types[type]);
    std::vector<std::string> rows(arguments.values.size());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      std::string text = arguments.values[i];
      if (feature.is_date) {
        const int digits = write.schema().time_unit.for_feature();
        const std::int64_t time = parse_time(text, digits);
        if (is_number(text)) check_time_count(time, digits);
        text = std::to_string(time);
      }
      if (is_utf8(text) && parse_feature_text(text, feature.type, rows[i])) continue;
      fail(Errc::bad_number, "{} is not a value of {}.", quote(arguments.values[i]),
           feature.type.to_string());
    }
    const Array values = Array::collect(feature.type, rows.size(),
                                        [&](std::size_t i) { return std::string_view(rows[i]); });
    if (feature.is_date) write.declare_time_unit(write.schema().time_unit.for_feature(), false);
    write.declare_node_feature(type, feature);
    write.set_node_feature(type, feature.name, new_keys(write, type, arguments.ids), values.view());
  });
}

void add_edges(const EdgesArguments& arguments) {
  std::vector<float> weights;
  for (const std::string& text : arguments.weights) {
    const auto real = parse_real(text);
    const auto weight = real ? to_weight(*real) : std::nullopt;
    if (!weight) fail(Errc::bad_number, "{} is not a weight: a finite float32.", quote(text));
    weights.push_back(*weight);
  }
  commit(arguments, [&](WriteBuilder& write) {
    const EdgeTypeName name = write.schema().edge_type_to_write(arguments.type);
    Ids near = arguments.sources;
    if (name.source == name.destination)
      std::ranges::copy(arguments.destinations, back_inserter(near));
    const auto sources = new_keys(write, declare_type(write, name.source, near), arguments.sources);
    const auto destinations =
        new_keys(write, declare_type(write, name.destination, arguments.destinations),
                 arguments.destinations);
    const bool are_dates = !std::ranges::all_of(arguments.times, is_number);
    const int digits = are_dates ? write.schema().time_unit.for_edges() : 0;
    if (are_dates) write.declare_time_unit(digits, true);
    std::vector<std::int64_t> times;
    times.reserve(arguments.times.size());
    for (const std::string& text : arguments.times) {
      times.push_back(parse_time(text, digits));
      if (are_dates && is_number(text)) check_time_count(times.back(), digits);
    }
    write.add_edges(write.edge_type(name), {sources, destinations, weights, times, {}, are_dates});
  });
}

void remove_nodes(const RowsArguments& arguments) {
  commit(arguments, [&](WriteBuilder& write) {
    const std::size_t type = write.schema().node_type(arguments.type);
    write.remove_nodes(type, parse_ids(arguments.ids, write.schema().node_types[type]));
  });
}

void remove_edges(const EdgesArguments& arguments) {
  commit(arguments, [&](WriteBuilder& write) {
    const Schema& schema = write.schema();
    const std::size_t type = schema.edge_type(arguments.type);
    const auto sources =
        parse_ids(arguments.sources, schema.node_types[schema.edge_types[type].source]);
    write.remove_edges(
        type, sources,
        parse_ids(arguments.destinations, schema.node_types[schema.edge_types[type].destination]));
  });
}

void unset_features(const RowsArguments& arguments) {
  commit(arguments, [&](WriteBuilder& write) {
    const std::size_t type = write.schema().node_type(arguments.type);
    const NodeType& nodes = write.schema().node_types[type];
    for (const std::string& name : arguments.features)
      write.unset_node_feature(type, nodes.feature(name), parse_ids(arguments.ids, nodes));
  });
}

void drop_feature(const RowsArguments& arguments) {
  commit(arguments, [&](WriteBuilder& write) {
    write.drop_feature(arguments.features.at(0), arguments.type);
  });
}

void expire(const ExpireArguments& arguments) {
  commit(arguments, [&](WriteBuilder& write) {
    const TimedTypes timed =
        types_to_expire(write.schema(), arguments.type, arguments.time_feature);
    const int digits = is_number(arguments.before) ? 0 : timed.digits(write.schema());
    write.expire(parse_time(arguments.before, digits), arguments.type, arguments.time_feature);
  });
}

void clear(const TypedArguments& arguments) {
  commit(arguments, [&](WriteBuilder& write) { write.clear(arguments.type); });
}

}  // namespace shoal::cli
