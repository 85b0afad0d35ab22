#include "runtime/formats/edge_list.hpp"

#include <set>

#include "runtime/formats/edge_sink.hpp"
#include "runtime/formats/feature_column.hpp"
#include "runtime/formats/matrix_edges.hpp"
#include "runtime/formats/matrix_market.hpp"

namespace shoal {
namespace {

struct EdgeColumns {
  std::size_t source = 0;
  std::size_t destination = 0;
  MaybeColumn weight;
  MaybeColumn time;
  MaybeColumn relation;
};

void refuse_times_as_weights(const Table& table, std::size_t column) {
  constexpr double timestamp_min = 1e7;  // Below any date written as YYYYMMDD.
  const auto& rows = table.layout().sample;
  const auto times = std::ranges::count_if(rows, [&](const SampleRow& row) {
    return parse_real(row.cells[column]).value_or(0) >= timestamp_min;
  });
  if (2 * static_cast<std::size_t>(times) > rows.size()) {
    fail(Errc::ambiguous_input,
         "{0}:{1}, column {2}: values such as {3} look like timestamps, but this column would be "
         "read as the weight. Pass --time {2} or --weight {2}.",
         table.file(), rows[0].line, column + 1, quote(rows[0].cells[column]));
  }
}

void refuse_passed_over(const Table& table, std::size_t source, std::size_t destination) {
  for (const std::size_t column : table.free_columns()) {
    if (column > std::max(source, destination) ||
        names_role(table.name_of(column), Role::row_number))
      continue;
    fail(Errc::ambiguous_input,
         "{}: the edges may run from {} to {}, but {} comes earlier and could hold ids too. Pass "
         "--src and --dst.",
         table.file(), quote(table.name_of(source)), quote(table.name_of(destination)),
         quote(table.name_of(column)));
  }
}

EdgeColumns claim_columns(Table& table) {
  const LoadOptions& options = table.options();
  EdgeColumns columns;
  MaybeColumn source = table.claim_chosen(options.src, "--src");
  MaybeColumn destination = table.claim_chosen(options.dst, "--dst");
  columns.weight = table.claim_chosen(options.weight, "--weight");
  columns.time = table.claim_chosen(options.time, "--time");
  columns.relation = table.claim_chosen(options.relation, "--relation");

  if (!source) source = table.claim_named(Role::source, "--src");
  if (!destination) destination = table.claim_named(Role::destination, "--dst");
  if (options.weight.empty()) columns.weight = table.claim_named(Role::weight, "--weight");
  if (options.time.empty()) columns.time = table.claim_named(Role::time, "--time");

  // A label called "target", or times called "start" and "end", must not be taken for the ids.
  const bool names_are_sure = source && destination && lowercase(table.name_of(*source)) != "start";
  if (!source) source = table.claim_first(destination ? 1 : 2);
  if (!destination) destination = table.claim_first(1);
  if (!source || !destination) {
    fail(Errc::bad_format,
         "{} lacks a column for the sources or the destinations. It was read as {}; pass "
         "--separator if that is wrong.",
         table.file(), table.describe());
  }
  if (!names_are_sure && options.src.empty() && options.dst.empty()) {
    refuse_passed_over(table, *source, *destination);
  }
  std::tie(columns.source, columns.destination) =
      options.reverse ? std::pair(*destination, *source) : std::pair(*source, *destination);

  if (table.has_header()) return columns;
  const std::size_t third = std::min(*source, *destination) + 2;
  if (options.weight.empty()) columns.weight = table.claim_if_free(third);
  if (options.weight.empty() && !columns.time && columns.weight) {
    refuse_times_as_weights(table, *columns.weight);
  }
  if (options.time.empty()) columns.time = table.claim_if_free(third + 1);
  return columns;
}

/// Triples put the relation second or third; it has fewer distinct values than the ids have.
std::size_t likely_relation(const Table& table, std::size_t third) {
  const auto distinct = [&](std::size_t column) {
    std::set<std::string_view> values;
    for (const SampleRow& row : table.layout().sample) values.insert(row.cells[column]);
    return values.size();
  };
  return third == 2 && distinct(1) < distinct(2) ? 1 : third;
}

float read_weight(const Table& table, std::size_t column) {
  const std::string_view cell = table.cell(column);
  const auto real = parse_real(cell, table.decimal_comma());
  if (!real) {
    const std::string remedy =
        looks_numeric(cell)   ? fmt::format("Pass --decimal {}", table.decimal_comma() ? '.' : ',')
        : means_missing(cell) ? "Give every edge a weight"
                              : fmt::format("If a column names the edge type, pass --relation {}",
                                            likely_relation(table, column) + 1);
    table.refuse(column, Errc::bad_number,
                 fmt::format("is not a number, but this column is read as the weight. {} (or pass "
                             "--weight none to keep the column as a feature).",
                             remedy));
  }
  const auto weight = to_weight(*real);
  if (!weight) {
    table.refuse(column, Errc::bad_number,
                 "cannot be a weight, which is a finite float32. Mend or rescale it.");
  }
  return *weight;
}

std::int64_t read_time(const Table& table, std::size_t column) {
  const auto time = parse_integer<std::int64_t>(table.cell(column));
  if (!time) {
    table.refuse(column, Errc::bad_number,
                 "is not a whole number, but this column is read as the time. Convert it, or pass "
                 "--time none to keep the column as a feature.");
  }
  return *time;
}

class EdgeListReader {
 public:
  EdgeListReader(Input& input, EdgeTypeName type, const LoadOptions& options, WriteBuilder& write)
      : write_(write),
        type_(std::move(type)),
        table_(input, TableKind::edges, options),
        columns_(claim_columns(table_)),
        sink_(write, {columns_.weight.has_value(), columns_.time.has_value(), options.undirected,
                      !table_.free_columns().empty()}) {
    const std::array both{columns_.source, columns_.destination};
    const bool one_type = type_.source == type_.destination;
    sources_ = table_.declare_ids(type_.source, std::span(both).first(one_type ? 2 : 1), write);
    destinations_ = table_.declare_ids(type_.destination, std::span(both).last(1), write);
    if (!columns_.relation) route_ = sink_.route(type_);
    const FeatureList none;
    for (const std::size_t column : table_.free_columns()) {
      features_.emplace_back(
          table_, column,
          columns_.relation ? none : write.schema().edge_types[route_.forward->type].features);
    }
  }

  std::string read() {
    for (EdgeSink::Edge edge; table_.next(); ++edge.row) {
      edge.source = table_.key(columns_.source, sources_, write_);
      edge.destination = table_.key(columns_.destination, destinations_, write_);
      if (columns_.weight) edge.weight = read_weight(table_, *columns_.weight);
      if (columns_.time) edge.time = read_time(table_, *columns_.time);
      for (FeatureColumn& feature : features_) feature.add();
      sink_.add(columns_.relation ? route_of_relation(*columns_.relation) : route_, edge);
      if (features_.empty() && !columns_.relation) read_integer_rows();
    }
    const auto& streams = sink_.finish();
    for (FeatureColumn& feature : features_) {
      feature.finish();
      for (const auto& [type, stream] : streams) {
        const auto values = feature.values(stream.places, stream.rows);
        if (values.keys.empty() && !feature.declared()) continue;
        write_.set_edge_feature(type, feature.name(), values.keys, values.array.view());
      }
    }
    return summary();
  }

 private:
  [[gnu::flatten]] void read_integer_rows() {
    const auto edge_at = [cells = integers_.data(), width = table_.layout().width,
                          at = columns_](std::size_t i) {
      const std::uint64_t* row = cells + i * width;
      return EdgeSink::Edge{
          row[at.source], row[at.destination],
          at.weight ? static_cast<float>(static_cast<double>(row[*at.weight])) : 1,
          at.time ? static_cast<std::int64_t>(row[*at.time]) : 0};
    };
    while (const std::size_t rows = table_.next_integer_rows(integers_))
      sink_.add_all(route_, rows, edge_at);
  }

  const EdgeSink::Route& route_of_relation(std::size_t column) {
    const std::string_view relation = table_.cell(column);
    if (const auto found = routes_.find(relation); found != routes_.end()) return found->second;
    try {
      const auto route = sink_.route({type_.source, std::string(relation), type_.destination});
      return routes_.emplace(relation, route).first->second;
    } catch (const Error& error) {
      table_.refuse(column, error.code(), fmt::format("is read as a relation. {}", error.what()));
    }
  }

  [[nodiscard]] std::string summary() const {
    std::string text = fmt::format("{} edges, {}; from {} to {}", with_commas(sink_.count()),
                                   table_.describe(), quote(table_.name_of(columns_.source)),
                                   quote(table_.name_of(columns_.destination)));
    for (const auto& [role, column] :
         {std::pair("weight", columns_.weight), std::pair("time", columns_.time),
          std::pair("relation", columns_.relation)}) {
      if (column) text += fmt::format(", {} as the {}", quote(table_.name_of(*column)), role);
    }
    for (const FeatureColumn& feature : features_) text += ", " + feature.describe();
    return text;
  }

  WriteBuilder& write_;
  EdgeTypeName type_;
  Table table_;
  EdgeColumns columns_;
  EdgeSink sink_;
  std::size_t sources_ = 0;
  std::size_t destinations_ = 0;
  EdgeSink::Route route_;
  std::map<std::string, EdgeSink::Route, std::less<>> routes_;
  std::vector<FeatureColumn> features_;
  std::array<std::uint64_t, 1024> integers_{};
};

}  // namespace

EdgeTypeName edge_type_for(const LoadOptions& options, const Schema& schema) {
  const bool by_relation = !options.relation.empty() && options.type.empty();
  return schema.edge_type_to_write(by_relation ? schema.node_type_to_write({}) : options.type);
}

std::string read_edge_list(Input& input, const EdgeTypeName& type, const LoadOptions& options,
                           WriteBuilder& write) {
  expect_text(input);
  if (is_matrix_market(input)) return read_matrix_edges(input, type, options, write);
  return EdgeListReader(input, type, options, write).read();
}

}  // namespace shoal
