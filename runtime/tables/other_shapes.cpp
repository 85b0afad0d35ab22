#include "runtime/tables/other_shapes.hpp"

#include <cmath>
#include <set>

#include "runtime/formats/feature_text.hpp"

namespace shoal {
namespace {

using RowSpan = std::span<const SampleRow>;
using Names = std::set<std::string_view>;
using Block = std::vector<std::vector<double>>;

/// The cells from column `first` on, with 0 for an empty one. No rows if some cell is text.
Block numbers_of(RowSpan rows, std::size_t first) {
  Block block;
  for (const SampleRow& row : rows) {
    auto& numbers = block.emplace_back();
    for (const std::string& cell : std::span(row.cells).subspan(first)) {
      std::optional<double> number = parse_real(cell, cell.find(',') != std::string::npos);
      if (!number) number = parse_boolean(cell);
      if (!number && !means_missing(cell) && cell != "x" && cell != "X") return {};
      numbers.push_back(number.value_or(means_missing(cell) ? 0 : 1));
    }
  }
  return block;
}

bool is_zero(double value) { return value == 0; }
bool is_bit(double value) { return value == 0 || value == 1; }
bool is_fraction(double value) { return value != std::trunc(value); }

/// The share of the cells in the first `columns` that `holds` is true for.
double share_of(const Block& block, std::size_t columns, bool (*holds)(double)) {
  std::ptrdiff_t count = 0;
  for (const auto& row : block)
    count += std::ranges::count_if(std::span(row).first(columns), holds);
  return static_cast<double>(count) / static_cast<double>(block.size() * columns);
}

/// Sparse, with no self-loops, or the same both ways as distances and correlations are.
bool is_square_of_pairs(const Block& block) {
  const std::size_t size = block.size();
  if (size < 3 || block[0].size() != size) return false;
  if (share_of(block, size, is_bit) == 1 ||
      share_of(block, size, is_zero) > (size > 3 ? 0.35 : 0.5))
    return true;
  bool is_symmetric = true;
  for (std::size_t i = 0; i < size; ++i) {
    if (block[i][i] != block[0][0]) return false;
    for (std::size_t j = 0; j < i; ++j) is_symmetric = is_symmetric && block[i][j] == block[j][i];
  }
  return block[0][0] == 0 || is_symmetric;
}

/// Whether the block's first column, which would hold the destinations, is like the others in
/// holding only 0 and 1, mostly zeros, or fractions.
bool holds_matrix_values(const Block& block) {
  // With fewer columns, a small graph or a star with weights of 1 looks the same.
  if (block.size() < 2 || block[0].size() < 3) return false;
  const std::size_t columns = block[0].size();
  const double zeros = share_of(block, columns, is_zero);
  if (share_of(block, columns, is_bit) == 1) return zeros > 0;
  if (columns < 4 || block.size() < 3) return false;
  if (share_of(block, 1, is_fraction) > 0)
    return zeros + share_of(block, columns, is_fraction) >= 0.5;
  return zeros >= 0.5 && share_of(block, 1, is_zero) >= 0.3;
}

/// Whether the rows' first cells are the names above the other columns.
bool has_names_on_both_sides(std::span<const std::string> top, RowSpan rows) {
  const Names names(top.begin() + 1, top.end());
  Names found;
  return rows.size() > 1 &&
         std::ranges::all_of(rows,
                             [&](const SampleRow& row) {
                               return names.contains(row.cells[0]) &&
                                      found.insert(row.cells[0]).second;
                             }) &&
         (rows.size() == names.size() || rows.size() > 8);
}

/// pandas names the columns of an array by number.
bool has_names(const Table& table) {
  return table.has_header() && !counts_from_zero(table.layout().header) &&
         !counts_from_zero(std::span(table.layout().header).subspan(1));
}

bool is_block(RowSpan rows) {
  const Block block = numbers_of(rows, 1);
  return holds_matrix_values(block) || is_square_of_pairs(block) ||
         is_square_of_pairs(numbers_of(rows, 0));
}

/// Names that are numbers, or that come again below, make a header look like data.
bool is_matrix_below_names(const SampleRow& first, RowSpan rows) {
  const auto& top = first.cells;
  if (Names(top.begin(), top.end()).size() < top.size() || numbers_of(rows, 1).empty())
    return false;
  const bool has_corner = top[0].empty() || !looks_numeric(top[1]);
  return (has_corner && has_names_on_both_sides(top, rows)) || (rows.size() > 2 && is_block(rows));
}

bool is_matrix(const Table& table, RowSpan rows) {
  const Layout& layout = table.layout();
  if (!table.has_header() && is_matrix_below_names(rows[0], rows.subspan(1))) return true;
  if (numbers_of(rows, 1).empty()) return false;
  if ((rows.size() > 2 || table.has_header()) && is_block(rows)) return true;
  if (!has_names(table))
    return layout.width > 5 && (rows.size() == layout.width || rows.size() + 1 == layout.width);
  // As pandas saves a pivot table, with text in place of row numbers.
  const std::string& label = rows[0].cells[0];
  const bool is_pivot =
      layout.header[0].empty() && layout.width > 4 && !label.empty() && !looks_numeric(label);
  return is_pivot || has_names_on_both_sides(layout.header, rows);
}

/// The sources in one row and the destinations in the next, perhaps above a row of weights.
bool is_edge_index(const Table& table, RowSpan rows) {
  const std::size_t width = table.layout().width;
  if (has_names(table)) return false;
  if (!table.has_header() && counts_from_zero(rows[0].cells) && rows.size() == 3)
    rows = rows.subspan(1);
  if (rows.size() < 2 || rows.size() > 3) return false;
  if (names_role(rows[0].cells[0], Role::source) && names_role(rows[1].cells[0], Role::destination))
    return true;
  const auto is_whole = [](const SampleRow& row) {
    return std::ranges::all_of(
        row.cells, [](const auto& cell) { return parse_integer<std::int64_t>(cell).has_value(); });
  };
  return width >= (rows.size() == 2 && std::ranges::all_of(rows, is_whole) ? 5U : 8U);
}

/// Each row is a node and as many other nodes, as in a graph of nearest neighbours.
bool is_adjacency_list(const Table& table, RowSpan rows) {
  if (has_names(table) || table.layout().width < 4 || rows.size() < 6) return false;
  Names nodes;
  for (const SampleRow& row : rows) nodes.insert(row.cells[0]);
  return nodes.size() == rows.size() && std::ranges::all_of(rows, [&](const SampleRow& row) {
           const Names own(row.cells.begin(), row.cells.end());
           return own.size() == row.cells.size() &&
                  std::ranges::all_of(own, [&](auto id) { return nodes.contains(id); });
         });
}

}  // namespace

void refuse_other_shapes(const Table& table) {
  const RowSpan rows = table.layout().sample;
  if (table.layout().width < 3 || rows.size() < 2) return;
  const auto refuse = [&](std::string_view shape, std::string_view remedy) {
    fail(Errc::ambiguous_input,
         "{} looks like {}, and not like a list with one edge a row. {} If it is such a list, pass "
         "--src and --dst.",
         table.name(), shape, remedy);
  };
  const bool is_index = is_edge_index(table, rows);
  if (!is_index && is_matrix(table, rows)) {
    refuse("a matrix",
           "To make an edge of each entry, save it as Matrix Market, or pass "
           "scipy.sparse.coo_array(matrix) to load_edges. A matrix of features goes to --feature.");
  }
  if (is_index) {
    refuse("an edge_index in two rows, or a matrix",
           "Transpose an edge_index, or pass its rows to add_edges.");
  }
  if (is_adjacency_list(table, rows))
    refuse("an adjacency list", "Save it again with a row for each neighbour.");
}

}  // namespace shoal
