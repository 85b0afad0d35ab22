#include "runtime/loading/edge_list.hpp"

#include "runtime/loading/edge_sink.hpp"
#include "runtime/loading/edge_warnings.hpp"
#include "runtime/loading/table_features.hpp"
#include "runtime/tables/id_column.hpp"
#include "runtime/tables/time_column.hpp"

namespace shoal {
namespace {

/// The type of a table's edges; with a column of relations, only its ends count. None if each row's
/// ends have to be looked up.
std::optional<EdgeTypeName> type_for(const Table& table, const EdgeRoles& roles,
                                     const Schema& schema) {
  const std::string& type = table.options().type;
  if (!type.empty()) return schema.edge_type_to_write(type);
  const Heading& from = table.heading(roles.source);
  const Heading& onto = table.heading(roles.destination);
  if (!from.node_type.empty() && !onto.node_type.empty())
    return EdgeTypeName{from.node_type, "to", onto.node_type};
  const bool has_default =
      schema.find_node_type("node") || (!roles.relation && !schema.edge_types.empty());
  if (schema.node_types.size() > 1 && (from.mark || !has_default)) return std::nullopt;
  return schema.edge_type_to_write(roles.relation ? schema.node_type_to_write({}) : "");
}

float read_weight(const Table& table, std::size_t column) {
  const auto real = table.real(column);
  if (const auto weight = real ? to_weight(*real) : std::nullopt) return *weight;
  if (real) {
    table.refuse(column, Errc::bad_number,
                 "cannot be a weight, which is a finite float32. Mend or rescale it.");
  }
  const std::string_view cell = table.cell(column);
  // Triples put the relation second or third; it has fewer distinct values than the ids have.
  const bool is_tail = column == 2 && distinct_in_sample(table, 1) < distinct_in_sample(table, 2);
  const std::string remedy =
      looks_numeric(cell)   ? fmt::format("If that is its decimal mark, pass --decimal {}",
                                        table.decimal_comma() ? '.' : ',')
      : means_missing(cell) ? "Give every edge a weight"
      : std::ranges::any_of(table.layout().sample,
                            [&](const SampleRow& row) { return looks_numeric(row.cells[column]); })
          ? "Write it in plain digits"
          : fmt::format("If a column names the edge type, pass --relation {}",
                        is_tail ? 2 : column + 1);
  table.refuse(column, Errc::bad_number,
               fmt::format("is not a number, but this column is read as the weight. {} (or pass "
                           "--weight none to keep the column as a feature).",
                           remedy));
}

class EdgeListReader {
 public:
  EdgeListReader(Table& table, Destination& to)
      : table_(table),
        to_(to),
        roles_(EdgeRoles::claim(table, to.types)),
        type_(type_for(table, roles_, to.types)),
        sink_(to, {table.options().undirected, !table.free_columns().empty()}),
        only_(declare_types()),
        times_(claim_times()),
        features_(table, existing_features(), TimeColumn::Use::edge_feature, to) {}

  void read() {
    const bool may_be_integers =
        features_.empty() && !table_.has_string_ids() && (!times_ || times_->is_plain());
    while (table_.next()) {
      read_row();
      if (may_be_integers && only_) read_integer_rows(*only_);
      if (!features_.empty() && features_.is_full()) hand_over();
    }
    features_.settle();
    hand_over();
    report();
  }

 private:
  using Ends = std::pair<std::size_t, std::size_t>;

  [[nodiscard]] const Schema& schema() const { return to_.write.schema(); }

  [[nodiscard]] const FeatureList* existing_features() const {
    return only_ ? &schema().edge_types[only_->forward->type].features : nullptr;
  }

  std::optional<TimeColumn> claim_times() {
    if (!roles_.time) return std::nullopt;
    TimeColumn times(table_, *roles_.time, TimeColumn::Use::edge_time, to_.write);
    if (times.are_dates()) sink_.expect_dates();
    return times;
  }

  /// The route of every edge, if that is known before the rows.
  std::optional<EdgeSink::Route> declare_types() {
    if (!type_) {
      if (std::ranges::count(schema().node_types, IdKind::string, &NodeType::id_kind) > 0)
        table_.expect_string_ids();
      return std::nullopt;
    }
    const std::array both{roles_.source, roles_.destination};
    const bool is_one_type = type_->source == type_->destination;
    if (table_.options().type.empty() && !roles_.relation && !table_.heading(roles_.source).mark &&
        to_.types.node_types.size() > 1) {
      to_.warn(fmt::format("{}: with no --type, its edges went to {}.", table_.name(),
                           quote(type_->to_string())));
    }
    if (is_one_type) check_shared_type(table_, roles_, to_);
    warn_of_crossed_types(table_, roles_, *type_, to_);
    ends_.first =
        declare_ids(table_, std::span(both).first(is_one_type ? 2 : 1), type_->source, to_.write);
    ends_.second = declare_ids(table_, std::span(both).last(1), type_->destination, to_.write);
    if (roles_.relation) return std::nullopt;
    return sink_.route(*type_, {roles_.weight.has_value(), roles_.time.has_value()});
  }

  void read_row() {
    if (!type_) {
      ends_ = {to_.directory.type_of(table_, roles_.source),
               to_.directory.type_of(table_, roles_.destination)};
    }
    EdgeSink::Edge edge{read_id(table_, roles_.source, ends_.first, to_.write),
                        read_id(table_, roles_.destination, ends_.second, to_.write)};
    const EdgeSink::Route& route = only_ ? *only_ : route_of_row();
    const EdgeSink::Values& values = route.forward->values;
    if (roles_.weight && expects(values.weights, *roles_.weight))
      edge.weight = read_weight(table_, *roles_.weight);
    if (roles_.time && times_ && expects(values.times, *roles_.time)) edge.time = times_->read();
    if (!features_.empty()) edge.row = features_.add();
    sink_.add(route, edge);
    ++rows_;
  }

  /// A type's first edge decides whether they all have a value in the column, or none has.
  [[nodiscard]] bool expects(bool has_values, std::size_t column) const {
    if (has_values || means_missing(table_.cell(column))) return has_values;
    table_.refuse(column, Errc::bad_number,
                  "is a value, but earlier edges of this type have none here. Give every edge of a "
                  "type one, or none.");
  }

  [[gnu::flatten]] void read_integer_rows(const EdgeSink::Route& route) {
    const auto edge_at = [cells = integers_.data(), width = table_.layout().width,
                          at = roles_](std::size_t i) {
      const std::uint64_t* row = cells + i * width;
      return EdgeSink::Edge{
          row[at.source], row[at.destination],
          at.weight ? static_cast<float>(static_cast<double>(row[*at.weight])) : 1,
          at.time ? static_cast<std::int64_t>(row[*at.time]) : 0};
    };
    while (const std::size_t rows = table_.next_integer_rows(integers_)) {
      sink_.add_all(route, rows, edge_at);
      rows_ += rows;
    }
  }

  const EdgeSink::Route& route_of_row() {
    const std::string_view relation = roles_.relation ? table_.cell(*roles_.relation) : "to";
    auto& routes = routes_[ends_];
    if (const auto found = routes.find(relation); found != routes.end()) return found->second;
    const EdgeTypeName name{schema().node_types[ends_.first].name, std::string(relation),
                            schema().node_types[ends_.second].name};
    const auto is_filled = [&](MaybeColumn column) {
      return column && !means_missing(table_.cell(*column));
    };
    try {
      const auto route = sink_.route(name, {is_filled(roles_.weight), is_filled(roles_.time)});
      ++route_count_;
      return routes.emplace(name.relation, route).first->second;
    } catch (const Error& error) {
      if (!roles_.relation) throw;
      table_.refuse(
          *roles_.relation, error.code(),
          fmt::format("is read as a relation. {} Mend it, or pass --relation none.", error.what()));
    }
  }

  void hand_over() {
    sink_.hand_over([&](const EdgeSink::Stream& stream) {
      features_.hand_over(stream.places, stream.rows,
                          [&](const Feature& feature, auto places, const ArrayView& values) {
                            to_.write.declare_edge_feature(stream.type, feature);
                            to_.write.set_edge_feature(stream.type, feature.name, places, values);
                          });
    });
    features_.clear();
  }

  void report() {
    const auto ids = [&](std::size_t type) {
      return type_ ? describe_ids(schema().node_types[type]) : "ids of nodes whose types are known";
    };
    table_.note_use(roles_.source, "source, " + ids(ends_.first));
    table_.note_use(roles_.destination, "destination, " + ids(ends_.second));
    if (roles_.weight) table_.note_use(*roles_.weight, "weight");
    if (roles_.relation)
      table_.note_use(*roles_.relation,
                      "relation, which gives " + counted(route_count_, "edge type"));
    if (roles_.time && times_) {
      table_.note_use(*roles_.time, times_->describe());
      to_.warn(times_->warning());
    }
    std::string summary = table_.summary(rows_);
    if (!roles_.weight && table_.options().weight.empty() && features_.has_numbers())
      summary += "\n  No column is the weight. --weight chooses one.";
    to_.report.summaries.push_back(std::move(summary));
    warn_of_edges(table_, roles_, rows_, to_);
    sink_.warn_if_repeated(table_.name());
  }

  Table& table_;
  Destination& to_;
  EdgeRoles roles_;
  std::optional<EdgeTypeName> type_;
  Ends ends_;
  EdgeSink sink_;
  std::optional<EdgeSink::Route> only_;
  std::optional<TimeColumn> times_;
  TableFeatures features_;
  std::map<Ends, std::map<std::string, EdgeSink::Route, std::less<>>> routes_;
  std::size_t route_count_ = 0;
  std::uint64_t rows_ = 0;
  std::array<std::uint64_t, 1024> integers_{};
};

}  // namespace

void read_edge_list(Table& table, Destination& to) { EdgeListReader(table, to).read(); }

}  // namespace shoal
