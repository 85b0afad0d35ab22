#include "runtime/matrix_files/matrix_market.hpp"

#include <algorithm>
#include <limits>

#include "runtime/core/error.hpp"
#include "runtime/core/numbers.hpp"
#include "runtime/core/text.hpp"
#include "runtime/matrix/tiling.hpp"

namespace shoal {
namespace {

constexpr std::uint64_t array_side_max = std::numeric_limits<std::int32_t>::max();

}  // namespace

bool is_matrix_market(Input& input) {
  std::string_view head = input.peek(1024).substr(0, 1024);
  head.remove_prefix(std::min(head.size(), head.find_first_not_of(" \t\r\n%")));
  return lowercase(head).starts_with("matrixmarket");
}

MatrixMarket::MatrixMarket(Input& input) : reader_(input, {' ', "%"}) {
  read_banner();
  if (!next_row(coordinate_ ? 3 : 2)) {
    fail(Errc::bad_format, "{} ends before the line of sizes.", input.name());
  }
  const std::uint64_t side_max = coordinate_ ? matrix_side_max : array_side_max;
  rows_ = whole_number(0, 0, side_max);
  columns_ = whole_number(1, 0, side_max);
  if (is_symmetric() && rows_ != columns_) {
    fail(Errc::bad_format, "{}: a symmetric matrix is square, not {} x {}.", place(), rows_,
         columns_);
  }
  entries_ = coordinate_                        ? whole_number(2, 0, ~std::uint64_t{0})
             : symmetry_ == Symmetry::general   ? rows_ * columns_
             : symmetry_ == Symmetry::symmetric ? rows_ * (rows_ + 1) / 2
                                                : rows_ * (rows_ - 1) / 2;
}

void MatrixMarket::read_banner() {
  reader_.next();
  const std::string banner = lowercase(reader_.cells()[0]);
  std::string_view text = banner;
  RecordSplitter words({' ', ""});
  words.split(text, true);
  const auto choose = [&](std::size_t word, std::vector<std::string> choices) {
    const auto found =
        std::ranges::find(choices, word < words.cells().size() ? words.cells()[word] : "");
    if (found == choices.end()) {
      fail(Errc::unsupported, "{}: word {} of the banner {} must be one of {}.", place(), word + 1,
           quote(reader_.cells()[0]), quote_list(choices));
    }
    return found - choices.begin();
  };
  choose(1, {"matrix"});
  coordinate_ = choose(2, {"coordinate", "array"}) == 0;
  if (words.cells().size() > 3 && words.cells()[3] == "complex") {
    fail(Errc::unsupported,
         "{}: the matrix is complex, and weights and features are real. Save its real part or its "
         "magnitudes.",
         place());
  }
  std::vector<std::string> fields{"real", "double", "integer", "unsigned-integer"};
  if (coordinate_) fields.emplace_back("pattern");
  field_ = static_cast<Field>(choose(3, fields) / 2);
  // With no imaginary parts, Hermitian is symmetric.
  constexpr std::array symmetries{Symmetry::general, Symmetry::symmetric, Symmetry::symmetric,
                                  Symmetry::skew};
  symmetry_ = symmetries.at(choose(4, {"general", "symmetric", "hermitian", "skew-symmetric"}));
}

bool MatrixMarket::next_row(std::size_t cells) {
  while (reader_.next()) {
    if (reader_.is_comment()) continue;
    if (reader_.cells().size() != cells) {
      fail(Errc::bad_format, "{}: this line has {} fields, but the banner calls for {}.", place(),
           reader_.cells().size(), cells);
    }
    return true;
  }
  return false;
}

std::uint64_t MatrixMarket::whole_number(std::size_t cell, std::uint64_t min,
                                         std::uint64_t max) const {
  const auto value = parse_integer<std::uint64_t>(reader_.cells()[cell]);
  if (!value || *value < min || *value > max) {
    fail(Errc::bad_number, "{}, column {}: {} must be a whole number from {} to {}.", place(),
         cell + 1, quote(reader_.cells()[cell]), min, max);
  }
  return *value;
}

void MatrixMarket::read_value(Entry& entry) const {
  if (field_ == Field::pattern) return;
  const std::string_view cell = reader_.cells().back();
  auto real = parse_real(cell);
  if (const std::size_t mark = real ? cell.size() : cell.find_first_of("dD"); mark < cell.size())
    real = parse_real(std::string(cell).replace(mark, 1, "e"));  // Fortran's exponent.
  const auto integer = field_ == Field::integer ? parse_integer<std::int64_t>(cell) : 0;
  if (!real || !integer || *integer == std::numeric_limits<std::int64_t>::min()) {
    fail(Errc::bad_number, "{}, column {}: {} is not {}, as the banner says it is.", place(),
         reader_.cells().size(), quote(cell), field_ == Field::real ? "a number" : "an integer");
  }
  entry.real = *real;
  entry.integer = *integer;
}

void MatrixMarket::for_each(const std::function<void(const Entry&)>& visit) {
  const std::size_t cells = !coordinate_ ? 1 : field_ == Field::pattern ? 2 : 3;
  const bool skew = symmetry_ == Symmetry::skew;
  // An array runs down each column in turn; a symmetric one from the diagonal on.
  const auto top_of = [&](std::uint64_t column) {
    return is_symmetric() ? column + (skew ? 1 : 0) : 0;
  };
  Entry entry{top_of(0), 0};
  for (std::uint64_t count = 0; count < entries_; ++count) {
    if (!next_row(cells)) {
      fail(Errc::bad_format, "{}: the file ends after {} of its {} entries. It may be cut short.",
           place(), count, entries_);
    }
    if (coordinate_) {
      entry.row = whole_number(0, 1, rows_) - 1;
      entry.column = whole_number(1, 1, columns_) - 1;
    }
    read_value(entry);
    visit(entry);
    if (is_symmetric() && entry.row != entry.column) {
      visit({entry.column, entry.row, skew ? -entry.real : entry.real,
             skew ? -entry.integer : entry.integer});
    }
    if (!coordinate_ && ++entry.row == rows_) entry.row = top_of(++entry.column);
  }
  for (std::uint64_t i = 0; skew && !coordinate_ && i < rows_; ++i) visit({i, i, 0, 0});
  // SystemDS gives a matrix of zeros one line of them.
  const auto is_placeholder = [&] {
    return entries_ == 0 && cells == 3 && parse_real(reader_.cells()[2]) == 0.0;
  };
  if (next_row(cells) && (!is_placeholder() || next_row(cells))) {
    fail(Errc::bad_format,
         "{}: there are more than the {} entries declared. Mend the line of sizes.", place(),
         entries_);
  }
}

}  // namespace shoal
