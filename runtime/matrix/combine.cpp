#include "runtime/matrix/combine.hpp"

#include <absl/container/flat_hash_map.h>
#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>

#include "runtime/core/text.hpp"

namespace shoal {
namespace {

// A dense array pays once one cell in this many has a value.
constexpr std::uint64_t dense_share = 16;

using Pieces = std::span<const Piece>;

bool same(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

std::uint64_t cells_in(Pieces pieces) {
  std::uint64_t cells = 0;
  for (const Piece& piece : pieces) cells += piece.head.cells;
  return cells;
}

class TileMerge {
 public:
  /// `pieces` are in order of part, which has taken the place of their source.
  TileMerge(const Area& tile, Pieces pieces, const MergeRules& rules, const CombineTools& tools)
      : tile_(tile),
        pieces_(pieces),
        rules_(rules),
        tools_(tools),
        original_(of_part(MergeRules::original)) {}

  MatrixBlock run() {
    const bool is_dense = cells_in(pieces_) >= divide_up(tile_.cells(), dense_share);
    if (original_.empty() && pieces_.front().head.source == pieces_.back().head.source) {
      if (pieces_.size() == 1 && is_whole_block(pieces_[0])) return load(pieces_[0]);
      if (std::ranges::all_of(pieces_, is_loose_cells)) return sparse(listed(pieces_));
    }
    if (!original_.empty() && cells_in(original_) >= divide_up(tile_.cells(), dense_share)) {
      dense_original_ = painted(original_);
    } else {
      sparse_original_ = listed(original_);
    }
    return is_dense ? fold_dense() : fold_sparse();
  }

 private:
  static bool is_loose_cells(const Piece& piece) {
    return piece.head.form == MatrixBlock::Form::sparse && !piece.head.is_reference;
  }

  [[nodiscard]] bool is_whole_block(const Piece& piece) const {
    return !is_loose_cells(piece) && piece.head.window.cells() == tile_.cells();
  }

  [[nodiscard]] Pieces of_part(std::uint64_t part) const {
    const auto found = std::ranges::equal_range(
        pieces_, part, {}, [](const Piece& piece) { return piece.head.source; });
    return {found.begin(), found.end()};
  }

  [[nodiscard]] MatrixBlock load(const Piece& piece) const {
    tools_.control.checkpoint();
    const Area& window = piece.head.window;
    Buffer bytes = tools_.bytes_of(piece);
    if (piece.head.is_reference) return rules_.fetch(bytes, window, tools_.pool);
    return {window.rows, window.columns, piece.head.form, std::move(bytes)};
  }

  [[nodiscard]] MatrixBlock sparse(const std::vector<Cell>& cells) const {
    return {tile_.rows, tile_.columns, MatrixBlock::Form::sparse,
            tools_.pool.copy_of(std::span(cells))};
  }

  [[nodiscard]] std::string name_cell(std::uint64_t at) const {
    return fmt::format("row {}, column {} (counted from 1)", tile_.row + at / tile_.columns + 1,
                       tile_.column + at % tile_.columns + 1);
  }

  void for_each_nonzero(const Piece& piece, const auto& visit) const {
    const Area& window = piece.head.window;
    const std::uint64_t corner = window.row * tile_.columns + window.column;
    const MatrixBlock block = load(piece);
    if (block.is_sparse()) {
      for (const Cell& cell : block.cells()) {
        if (cell.value != 0) visit(cell.at, cell.value);
      }
      return;
    }
    block.for_each_nonzero([&](std::uint64_t row, std::uint64_t column, double value) {
      visit(corner + row * tile_.columns + column, value);
    });
  }

  /// The non-zeros of those of one part's pieces that `wanted` picks, in order and once each.
  [[nodiscard]] std::vector<Cell> listed(Pieces pieces,
                                         bool (*wanted)(const Piece&) = nullptr) const {
    std::vector<Cell> cells;
    for (const Piece& piece : pieces) {
      if (wanted != nullptr && !wanted(piece)) continue;
      for_each_nonzero(piece,
                       [&](std::uint64_t at, double value) { cells.push_back({at, value}); });
    }
    if (!std::ranges::is_sorted(cells, {}, &Cell::at))
      std::ranges::stable_sort(cells, {}, &Cell::at);
    std::size_t kept = 0;
    for (const Cell cell : cells) {
      if (kept == 0 || cells[kept - 1].at != cell.at) {
        cells[kept++] = cell;
      } else if (const std::uint64_t part = pieces[0].head.source; rules_.sums_repeats(part)) {
        cells[kept - 1].value += cell.value;
      } else if (!same(cells[kept - 1].value, cell.value)) {
        fail(Errc::conflict, "{} gives {} twice, as {} and as {}. Keep one of them.",
             rules_.name_of(part), name_cell(cell.at), cells[kept - 1].value, cell.value);
      }
    }
    cells.resize(kept);
    return cells;
  }

  void for_each_value(Pieces pieces, const auto& visit) const {
    for (const Cell& cell : listed(pieces, is_loose_cells)) visit(cell.at, cell.value);
    for (const Piece& piece : pieces) {
      if (!is_loose_cells(piece)) for_each_nonzero(piece, visit);
    }
  }

  /// One part's whole tile, as float64.
  [[nodiscard]] Buffer painted(Pieces pieces) const {
    if (pieces.size() == 1 && is_whole_block(pieces[0]))
      return load(pieces[0]).dense(DType::float64, tools_.pool);
    Buffer values = sparse({}).dense(DType::float64, tools_.pool);
    for_each_value(pieces,
                   [to = values.as<double>()](std::uint64_t at, double value) { to[at] = value; });
    return values;
  }

  /// Calls `visit(at, was, now)` for each cell of one part that differs from the original's.
  void for_each_change(Pieces pieces, const auto& visit) const {
    if (original_.empty()) {
      return for_each_value(pieces, [&](std::uint64_t at, double now) {
        if (now != 0) visit(at, 0.0, now);
      });
    }
    const auto compare = [&](std::uint64_t at, double was, double now) {
      if (!same(was, now)) visit(at, was, now);
    };
    if (const auto was = dense_original_.as<const double>(); !was.empty()) {
      const Buffer values = painted(pieces);
      const auto now = values.as<const double>();
      for (std::uint64_t at = 0; at < was.size(); ++at) compare(at, was[at], now[at]);
      return;
    }
    auto was = sparse_original_.begin();
    for (const Cell& now : listed(pieces)) {
      for (; was != sparse_original_.end() && was->at < now.at; ++was)
        compare(was->at, was->value, 0);
      const bool is_shared = was != sparse_original_.end() && was->at == now.at;
      compare(now.at, is_shared ? (was++)->value : 0, now.value);
    }
    for (; was != sparse_original_.end(); ++was) compare(was->at, was->value, 0);
  }

  /// With an original, a part that has no pieces here has set the whole tile to zero.
  void for_each_part(const auto& visit) const {
    for (std::uint64_t part = 1; !original_.empty() && part <= rules_.parts; ++part) {
      tools_.control.checkpoint();
      visit(part, of_part(part));
    }
    for (Pieces rest = pieces_; original_.empty() && !rest.empty();) {
      const Pieces pieces = of_part(rest[0].head.source);
      visit(rest[0].head.source, pieces);
      rest = rest.subspan(pieces.size());
    }
  }

  /// `slot(at, was)` is the result's cell, which starts as the original's.
  void fold(const auto& slot) const {
    for_each_part([&](std::uint64_t part, Pieces pieces) {
      for_each_change(pieces, [&](std::uint64_t at, double was, double now) {
        double& result = slot(at, was);
        if (rules_.accumulate) {
          result += now - was;
        } else {
          result = same(result, was) || same(result, now) ? now : settle(at, result, part, now);
        }
      });
    });
  }

  [[nodiscard, gnu::noinline]] double settle(std::uint64_t at, double earlier, std::uint64_t part,
                                             double later) const {
    switch (rules_.on_conflict) {
      case OnConflict::first: return earlier;
      case OnConflict::last: return later;
      case OnConflict::min: return std::isnan(later) ? later : std::min(earlier, later);
      case OnConflict::max: return std::isnan(later) ? later : std::max(earlier, later);
      case OnConflict::error: break;
    }
    // Looking again now is cheaper than remembering who set each cell.
    std::uint64_t rival = part;
    for_each_part([&](std::uint64_t other, Pieces pieces) {
      if (other >= rival) return;
      for_each_change(pieces, [&](std::uint64_t cell, double /*was*/, double /*now*/) {
        if (cell == at) rival = other;
      });
    });
    fail(
        Errc::conflict,
        "Two workers set {}: {} to {}, and {} to {}. Give them separate cells, accumulate, or pick "
        "a rule for conflicts: first, last, min or max.",
        name_cell(at), rules_.name_of(rival), earlier, rules_.name_of(part), later);
  }

  [[nodiscard]] MatrixBlock fold_dense() const {
    const Buffer result = dense_original_.size() > 0
                              ? tools_.pool.copy_of(dense_original_.as<const double>())
                              : sparse(sparse_original_).dense(DType::float64, tools_.pool);
    fold([values = result.as<double>()](std::uint64_t at, double /*was*/) -> double& {
      return values[at];
    });
    return {tile_.rows, tile_.columns, MatrixBlock::Form::float64, result};
  }

  [[nodiscard]] MatrixBlock fold_sparse() const {
    absl::flat_hash_map<std::uint64_t, double> result;
    for (const Cell& cell : sparse_original_) result.emplace(cell.at, cell.value);
    fold([&](std::uint64_t at, double was) -> double& {
      return result.try_emplace(at, was).first->second;
    });
    std::vector<Cell> cells;
    for (const auto& [at, value] : result) {
      if (value != 0) cells.push_back({at, value});
    }
    std::ranges::sort(cells, {}, &Cell::at);
    return sparse(cells);
  }

  Area tile_;
  Pieces pieces_;
  const MergeRules& rules_;
  const CombineTools& tools_;
  Pieces original_;
  Buffer dense_original_;  // One of these two holds it.
  std::vector<Cell> sparse_original_;
};

}  // namespace

std::string_view name_of(OnConflict rule) {
  return conflict_rule_names.at(static_cast<std::size_t>(rule));
}

OnConflict conflict_rule_named(std::string_view name) {
  return static_cast<OnConflict>(choose("The rule for conflicts", name, conflict_rule_names));
}

MatrixBlock combine(const Area& tile, std::vector<Piece> pieces, const MergeRules& rules,
                    const CombineTools& tools) {
  constexpr std::uint64_t dropped = ~std::uint64_t{0};
  if (rules.part_of) {
    for (Piece& piece : pieces)
      piece.head.source = rules.part_of(piece.head.source).value_or(dropped);
    std::erase_if(pieces, [](const Piece& piece) { return piece.head.source == dropped; });
  }
  if (pieces.empty()) return {tile.rows, tile.columns};
  std::ranges::sort(pieces, {}, [](const Piece& piece) {
    return std::pair(piece.head.source, piece.head.sequence);
  });
  return TileMerge(tile, pieces, rules, tools).run();
}

}  // namespace shoal
