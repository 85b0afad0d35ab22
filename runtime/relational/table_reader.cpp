#include "runtime/relational/table_reader.hpp"

#include <cmath>
#include <map>
#include <set>

#include "runtime/relational/column_plans.hpp"
#include "runtime/relational/keyless_rows.hpp"
#include "runtime/relational/names.hpp"
#include "runtime/relational/proposal.hpp"
#include "runtime/sampling/locator.hpp"
#include "runtime/tables/id_column.hpp"

namespace shoal {
namespace {

/// The sum of these stands for a row, whatever the order of its columns.
std::uint64_t cell_hash(Key column, std::uint64_t value) { return mix(column ^ mix(value)); }

/// Whether another file, or the same with more rows, might give no value in its place.
bool may_mean_missing(std::string_view value, const ValueType& type) {
  if (type.is_string()) return means_missing(value);
  if (type.dtype > DType::float64 || !type.shape.empty()) return false;
  double number = 0;
  round_to_floats(value, type.dtype, reinterpret_cast<std::byte*>(&number), DType::float64);
  return std::isnan(number);
}

class TableReader {
 public:
  TableReader(const ResolvedTable& resolved, TableLoad& load)
      : resolved_(resolved), load_(load), write_(load.write), spec_(resolved.spec) {
    const auto known = load.before.find_node_type(resolved.name);
    if (known) {
      if (const auto& stored = load.before.node_types[*known].table) earlier_ = &*stored;
    }
    rows_.is_new = earlier_ == nullptr;
    rows_.report.warnings = resolved.warnings;
    open();
    find_roles();
    declare_type();
    std::vector<ColumnPlan> plans = plan_columns();
    if (table_->is_text() &&
        !std::ranges::all_of(plans, &std::optional<Feature>::has_value, &ColumnPlan::known)) {
      infer_types(*table_, plans, write_);
      open();
    }
    start_readers(std::move(plans));
  }

  LoadedRows read() && {
    constexpr std::size_t chunk_bytes_max = 8 * mebibyte;
    for (std::size_t bytes = 0; table().next(); bytes = 0) {
      read_row();
      for (const ColumnReader& column : columns_) bytes += column.held_bytes();
      if (chunk_rows_ == run_rows_max || bytes >= chunk_bytes_max) write_chunk();
    }
    write_chunk();
    for (ColumnReader& column : columns_) column.finish();
    if (keyless_) {
      keyless_->refuse_doubt(resolved_.name, resolved_.source->is_from_database);
      spec_.next_row = keyless_->next_row();
      write_.change_table(rows_.type, spec_);
    }
    if (load_.request.mode == LoadMode::replace && !rows_.is_new) delete_others();
    report();
    return std::move(rows_);
  }

 private:
  [[nodiscard]] Table& table() const { return **table_; }
  [[nodiscard]] const NodeType& nodes() const { return write_.schema().node_types[rows_.type]; }

  void open() {
    table_.reset();
    table_ =
        std::make_unique<OpenTable>(*resolved_.source, load_.request.options, write_.observer());
  }

  /// A later load may lack any column but the key's.
  void find_roles() {
    for (const std::string& name : spec_.key) {
      const MaybeColumn column = table_->find(name);
      if (!column) table_->fail_no_column(name, "key");
      key_columns_.push_back(*column);
    }
    for (const ForeignKey& link : spec_.links) {
      link_columns_.push_back(table_->find_all(link.column));
      if (link_columns_.back().empty() &&
          (earlier_ == nullptr || !earlier_->find_link(link.column)))
        table_->fail_no_column(link.column, "link");
    }
    if (!spec_.is_timed() || spec_.find_link(spec_.time)) return;
    time_column_ = table_->find(spec_.time);
    if (!time_column_ && rows_.is_new) table_->fail_no_column(spec_.time, "time");
  }

  void declare_type() {
    const bool is_joined = key_columns_.size() > 1 ||
                           (!key_columns_.empty() && is_typed_as_dates(table(), key_columns_[0]));
    rows_.type = key_columns_.empty() ? write_.node_type(resolved_.name, IdKind::int64)
                 : is_joined          ? write_.node_type(resolved_.name, IdKind::string)
                                      : declare_ids(table(), key_columns_, resolved_.name, write_);
    write_.change_table(rows_.type, spec_);
  }

  [[nodiscard]] std::map<std::size_t, std::string> kinds_by_column(
      const decltype(TablePlan::kinds)& kinds, bool must_exist) const {
    std::map<std::size_t, std::string> found;
    for (const auto& [name, kind] : kinds) {
      const MaybeColumn column = table_->find(name);
      if (!column && must_exist) table_->fail_no_column(name, "kind " + quote(kind));
      if (column) found[*column] = kind;
    }
    return found;
  }

  /// A column that is ignored by mistake, or too late, may well be one that leaks.
  void check_ignored(const std::set<std::size_t>& of_keys) const {
    for (const std::string& name : spec_.ignored) {
      if (earlier_ != nullptr && std::ranges::count(earlier_->ignored, name) > 0) continue;
      const MaybeColumn column = table_->find(name);
      if (find_name(nodes().features.items, name, &Feature::name)) {
        fail(Errc::invalid_argument,
             "Table {} has values of {} already, which would stay. Call drop_feature, and then "
             "ignore it.",
             quote(resolved_.name), quote(name));
      }
      if (!column) table_->fail_no_column(name, "kind \"ignore\"");
      if (of_keys.contains(*column)) {
        fail(Errc::invalid_argument,
             "Column {} of table {} is to be ignored, but it is a key or a link. Choose one.",
             quote(name), quote(resolved_.name));
      }
    }
  }

  /// Until some table is timed, check_for_leaks lets its dates pass, so a sample must refuse them.
  [[nodiscard]] bool may_need_time() const {
    const auto is_to_other = [&](const ForeignKey& link) { return link.parent != resolved_.name; };
    return rows_.is_new && !resolved_.has_time_been_said &&
           std::ranges::any_of(spec_.links, is_to_other);
  }

  [[nodiscard]] std::vector<ColumnPlan> plan_columns() {
    std::set<std::size_t> others(key_columns_.begin(), key_columns_.end());
    for (const auto& link : link_columns_) others.insert(link.begin(), link.end());
    check_ignored(others);
    for (const std::string& link : resolved_.left_out)
      std::ranges::copy(table_->find_all(link), inserter(others, others.end()));
    if (time_column_) others.erase(*time_column_);
    if (time_column_ && spec_.time == row_time_name) others.insert(*time_column_);
    auto asked = kinds_by_column(resolved_.kinds, rows_.is_new);
    auto hints = kinds_by_column(resolved_.source->declared.kinds, false);
    std::vector<ColumnPlan> plans;
    for (const std::size_t column : table_->columns()) {
      if (others.contains(column)) continue;
      if (std::ranges::any_of(spec_.ignored, [&](const std::string& name) {
            return table_->find(name) == column;
          })) {
        ignored_.push_back(column);
        continue;
      }
      ColumnKind hint = column_kind_named(hints[column]);
      if (column == time_column_) {
        const auto first = first_values(table(), column);
        if (!first.empty() && !looks_numeric(first[0])) hint = ColumnKind::timestamp;
      }
      plans.push_back(
          plan_column(table(), column, nodes(), column_kind_named(asked[column]), hint));
      plans.back().may_be_time = may_need_time() && rank_as_time(table().name_of(column)) > 0;
    }
    return plans;
  }

  void start_readers(std::vector<ColumnPlan> plans) {
    if (!key_columns_.empty()) key_.emplace(table(), key_columns_);
    if (nodes().id_kind == IdKind::string) table().expect_string_ids();
    std::uint64_t columns_hash = 0;
    for (std::size_t i = 0; i < link_columns_.size(); ++i) {
      rows_.parents.emplace_back();
      if (link_columns_[i].empty()) continue;
      const ForeignKey& link = spec_.links[i];
      const auto parent = write_.schema().find_node_type(link.parent);
      const auto kind =
          parent ? std::optional(write_.schema().node_types[*parent].id_kind) : std::nullopt;
      links_.push_back({KeyCells(table(), link_columns_[i]), i, key_of(link.column)});
      rows_.parents[i].emplace(link.parent, kind, load_.area);
      columns_hash += links_.back().name;
    }
    if (time_column_) start_times(*time_column_);
    for (ColumnPlan& plan : plans) {
      columns_hash += key_of(plan.feature);
      columns_.emplace_back(table(), std::move(plan), rows_.type, write_, load_.area);
    }
    if (key_) return;
    keyless_.emplace(nodes(), rows_.is_new, columns_hash, load_.request.mode, load_.stored);
    spec_.columns_hash = columns_hash;
    if (time_column_) dated_.emplace_back(*time_column_, 0);
    for (const ColumnReader& column : columns_) {
      const ColumnPlan& plan = column.plan();
      if (plan.known && plan.known->is_date) dated_.emplace_back(plan.column, key_of(plan.feature));
    }
    write_.declare_node_feature(
        rows_.type, {.name = row_hash_name, .type = {DType::int64}, .kind = ColumnKind::internal});
  }

  void start_times(std::size_t column) {
    TimeColumn& times = times_.emplace(table(), column, TimeColumn::Use::edge_time, write_);
    times.offer("choose another column as the table's time");
    rows_.has_counts_as_times = !times.are_dates();
    if (!times.is_plain() && !times.are_dates()) {
      fail(Errc::invalid_argument,
           "{}: its times are numbers, which --time-scale would scale in this load and not in the "
           "next. Multiply the column, or give dates.",
           table().name());
    }
    if (nodes().features.find(row_time_name) && !times.are_dates()) return;
    const bool are_dates = times.are_dates() || first_values(table(), column).empty();
    if (are_dates) write_.declare_time_unit(write_.schema().time_unit.for_edges(), true);
    const ColumnKind own = are_dates ? ColumnKind::timestamp : ColumnKind::numerical;
    try {
      write_.declare_node_feature(
          rows_.type, {.name = row_time_name,
                       .type = {DType::int64},
                       .is_date = are_dates,
                       .kind = spec_.time == row_time_name ? own : ColumnKind::internal});
    } catch (const Error& error) {
      fail(error.code(), "{}: {}", table().name(), error.what());
    }
  }

  [[nodiscard]] Key read_key(KeyCells& cells) {
    constexpr std::string_view is_empty = "is empty, but every row needs its key. Fill it in.";
    const std::size_t column = key_columns_[0];
    if (nodes().id_kind != IdKind::string) return read_id(table(), column, rows_.type, write_);
    const auto id = cells.text();
    if (id && !is_utf8(*id)) table().refuse(column, Errc::bad_id, not_utf8_advice);
    if (id) return write_.intern(rows_.type, *id);
    const auto empty = std::ranges::find_if(
        key_columns_, [&](std::size_t each) { return means_missing(table().cell(each)); });
    table().refuse(empty == key_columns_.end() ? column : *empty, Errc::bad_id, is_empty);
  }

  void add_key(KeyCells& cells) {
    if (rows_.keys.add(read_key(cells))) return;
    fail(Errc::bad_id,
         "{}: the key {} comes twice in table {}. Remove one of the rows, or add a column to the "
         "key.",
         table().place(), quote(cells.text().value_or("")), quote(resolved_.name));
  }

  void read_row() {
    ++chunk_rows_;
    if (key_) add_key(*key_);
    std::uint64_t hash = 0;
    for (LinkCells& link : links_) {
      auto& parents = rows_.parents[link.number];
      const auto parent = parents ? parents->add(link.cells) : std::nullopt;
      if (parent && keyless_) hash += cell_hash(link.name, *parent);
    }
    if (times_) {
      rows_.times.push_back(times_->is_empty() ? no_time : times_->read());
      hash += cell_hash(0, static_cast<std::uint64_t>(rows_.times.back()));
    }
    // What a date loses in rounding still tells rows apart.
    for (const auto& [column, name] : dated_) {
      const auto date = exact_date(table(), column, date_parser_);
      if (date && date->nanoseconds != 0)
        hash += cell_hash(~name, static_cast<std::uint64_t>(date->nanoseconds));
    }
    if (keyless_) hashes_.push_back(hash);
    for (ColumnReader& column : columns_) column.add();
  }

  void number_rows(KeylessRows& keyless, std::span<const FeatureColumn::Values> values) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const Key name = key_of(columns_[i].plan().feature);
      const ArrayView cells = values[i].array.view();
      for (std::size_t row = 0; row < cells.rows(); ++row) {
        if (!may_mean_missing(cells[row], cells.type()))
          hashes_[values[i].keys[row]] += cell_hash(name, key_of(cells[row]));
      }
    }
    for (const std::uint64_t hash : hashes_) std::ignore = rows_.keys.add(keyless.key_for(hash));
    write_.set_node_feature(rows_.type, row_hash_name, rows_.keys.all().last(hashes_.size()),
                            {{DType::int64}, hashes_.size(), hashes_.data()});
    hashes_.clear();
  }

  void note_dates(std::span<const FeatureColumn::Values> values) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (!columns_[i].has_dates() || rank_as_time(columns_[i].plan().feature) == 0) continue;
      for (const std::int64_t date : values[i].array.bytes.as<std::int64_t>())
        rows_.latest_date = std::max(rows_.latest_date, date);
    }
  }

  void write_chunk() {
    write_.observer().poll();
    std::vector<FeatureColumn::Values> values;
    values.reserve(columns_.size());
    for (ColumnReader& column : columns_) values.push_back(column.take());
    if (keyless_) number_rows(*keyless_, values);
    if (!spec_.is_timed()) note_dates(values);
    const auto keys = rows_.keys.all().last(std::exchange(chunk_rows_, 0));
    write_.add_nodes(rows_.type, keys);
    for (std::size_t i = 0; i < values.size(); ++i) columns_[i].write(std::move(values[i]), keys);
  }

  void delete_others() {
    const Buffer stored = load_.stored.nodes({.node_type = resolved_.name, .any_order = true});
    std::vector<Key> gone;
    std::ranges::copy_if(stored.as<Key>(), back_inserter(gone),
                         [&](Key key) { return !rows_.keys.find(key); });
    for (std::size_t first = 0; first < gone.size(); first += run_rows_max)
      write_.remove_nodes(rows_.type, block_at(std::span(gone), first, run_rows_max));
    rows_.deleted.insert(gone.begin(), gone.end());
    if (!gone.empty()) rows_.report.counts.push_back(counted(gone.size(), "row") + " deleted");
  }

  void report() {
    TableReport& out = rows_.report;
    out.plan = {resolved_.name, spec_.key, spec_.links, spec_.time};
    const auto warn = [&](std::string text) {
      if (!text.empty()) out.warnings.push_back(std::move(text));
    };
    std::map<std::size_t, std::string> uses;
    const auto note = [&](std::size_t column, const std::string& use) {
      uses[column] += (uses[column].empty() ? "" : "; ") + use;
    };
    for (const std::size_t column : key_columns_)
      note(column, fmt::format("key, {}", name_of(nodes().id_kind)));
    for (const LinkCells& link : links_) {
      for (const std::size_t column : link.cells.columns())
        note(column, "link to " + quote(spec_.links[link.number].parent));
    }
    if (times_ && time_column_) {
      note(*time_column_, times_->describe());
      warn(times_->warning());
    }
    for (const std::size_t column : ignored_) note(column, "ignored");
    for (const std::string& name : spec_.ignored) out.plan.kinds.emplace_back(name, ignored_kind);
    for (const ColumnReader& column : columns_) {
      const std::string& name = table().name_of(column.plan().column);
      note(column.plan().column, column.describe());
      if (column.plan().column != time_column_) warn(column.warning());
      if (column.kind() != ColumnKind::none)
        out.plan.kinds.emplace_back(name, name_of(column.kind()));
    }
    for (auto& [column, use] : uses) table().note_use(column, std::move(use));
    warn(table().warning());
    out.summary = table().summary(rows_.keys.all().size());
  }

  struct LinkCells {
    KeyCells cells;
    std::size_t number;
    Key name;
  };

  const ResolvedTable& resolved_;
  TableLoad& load_;
  WriteBuilder& write_;
  TableSpec spec_;
  const TableSpec* earlier_ = nullptr;  // As it was stored before this load.
  LoadedRows rows_;
  std::unique_ptr<OpenTable> table_;

  std::vector<std::size_t> key_columns_;
  std::vector<std::vector<std::size_t>> link_columns_;
  MaybeColumn time_column_;
  std::vector<std::size_t> ignored_;

  std::optional<KeyCells> key_;
  std::optional<KeylessRows> keyless_;
  std::vector<LinkCells> links_;
  std::optional<TimeColumn> times_;
  std::vector<ColumnReader> columns_;
  std::size_t chunk_rows_ = 0;

  // With no key.
  std::vector<std::uint64_t> hashes_;
  std::vector<std::pair<std::size_t, Key>> dated_;  // Columns, with the hashes of their names.
  DateParser date_parser_;
};

}  // namespace

LoadedRows read_rows(const ResolvedTable& table, TableLoad& load) {
  return TableReader(table, load).read();
}

}  // namespace shoal
