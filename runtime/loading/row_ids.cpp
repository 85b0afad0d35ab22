#include "runtime/loading/row_ids.hpp"

#include <absl/container/flat_hash_set.h>

#include "runtime/loading/feature_matrix.hpp"
#include "runtime/loading/node_table.hpp"
#include "runtime/tables/array_rows.hpp"
#include "runtime/tables/id_column.hpp"
#include "runtime/tables/text_rows.hpp"

namespace shoal {

RowIds::RowIds(const LoadRequest& request, std::string_view matrix, Destination& to) : to_(to) {
  const LoadOptions& options = request.options;
  const std::string type = node_type_for(options.type, to.types);
  if (request.row_ids) {
    if (!options.first_id.empty())
      fail(Errc::invalid_argument,
           "--first-id and a list of ids both say whose the rows are. Pass one.");
    if (const auto* file = std::get_if<SourceFile>(&*request.row_ids)) {
      Parts parts({file, 1}, options, to.write.observer());
      read_list(TextRows(parts, TableKind::nodes, options), type);
    } else {
      read_list(ArrayRows(std::get<ArraySource>(*request.row_ids), options), type);
    }
    return;
  }
  if (!options.ids.empty() && !to.write.schema().find_node_type(type))
    to.write.node_type(type, id_kind_named(options.ids));
  type_ = numbered_node_type(matrix, type, to.write);
  if (options.first_id.empty()) return;
  const auto first = parse_integer<std::int64_t>(options.first_id);
  if (!first || *first < 0) {
    fail(Errc::invalid_argument, "--first-id takes a whole number from 0, not {}.",
         quote(options.first_id));
  }
  first_ = static_cast<Key>(*first);
}

void RowIds::read_list(Table&& table, const std::string& type) {
  const std::size_t column = claim_id(table, to_);
  type_ = declare_ids(table, {&column, 1}, type, to_.write);
  list_name_ = table.name();
  absl::flat_hash_set<Key> seen;
  while (table.next()) {
    list_.push_back(read_id(table, column, type_, to_.write));
    if (!seen.insert(list_.back()).second)
      table.refuse(column, Errc::bad_id, "comes twice, but each row needs a node of its own.");
  }
}

void RowIds::check(std::string_view matrix, std::uint64_t rows) {
  if (!list_name_.empty() && rows != list_.size()) refuse_count(matrix, counted(rows, "row"));
  if (to_.numbers && rows > 0) check_numbering(matrix, rows, (*to_.numbers)[type_]);
}

void RowIds::check_numbering(std::string_view matrix, std::uint64_t rows, NodeNumbers& numbers) {
  const NodeType& type = to_.write.schema().node_types[type_];
  const auto& totals = to_.existing.totals.nodes;
  if (type_ < totals.size() && totals[type_].count > 0) {
    const NodeTotals& old = totals[type_];
    if (old.min_key == 0 && old.is_consecutive()) {
      numbers.add_first(old.count);
    } else if (old.min_key == 0 && std::max(old.max_key, numbers.largest().value_or(0)) >= rows) {
      numbers.add(to_.existing.nodes(type.name).as<Key>());
    } else {
      numbers.add(std::array{old.min_key, old.max_key});  // The others decide nothing.
    }
  }
  const auto largest = numbers.largest();
  const auto gap = numbers.first_gap(rows);
  if (!largest || !gap) return;
  constexpr std::string_view remedy =
      "Pass --first-id 1 if the rows count from 1, --first-id 0 if they do count from 0, or list "
      "their ids with --row-ids FILE (ids= in Python).";
  if (*largest >= rows) {
    fail(Errc::ambiguous_input,
         "{}: its {} would go to the nodes 0 to {}, but type {} has no node {}, and its node {} "
         "would get no row. {}",
         matrix, counted(rows, "row"), rows - 1, quote(type.name), *gap,
         format_key(*largest, type.id_kind), remedy);
  }
  if (*gap == 0) {
    to_.warn(fmt::format("{}: its first row went to node 0, which type {} did not have. {}", matrix,
                         quote(type.name), remedy));
  }
}

std::vector<Key> RowIds::keys(std::string_view matrix, std::uint64_t first_row,
                              std::uint64_t rows) const {
  if (list_name_.empty()) return row_keys(first_ + first_row, rows);
  if (first_row + rows > list_.size()) refuse_count(matrix, "more rows");
  const auto part = std::span(list_).subspan(first_row, rows);
  return {part.begin(), part.end()};
}

void RowIds::refuse_count(std::string_view matrix, std::string_view rows) const {
  fail(Errc::invalid_argument, "{} has {}, but the list has {}. Give one id for each row.", matrix,
       rows, counted(list_.size(), "id"));
}

std::string RowIds::describe() const {
  return list_name_.empty() ? fmt::format("the nodes from {}", first_) : "the listed nodes";
}

}  // namespace shoal
