#include "runtime/tables/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "runtime/core/nearest_name.hpp"
#include "runtime/core/text_table.hpp"
#include "runtime/tables/feature_column.hpp"

namespace shoal {
namespace {

std::vector<Heading> headings_of(const Layout& layout, const LoadOptions& options) {
  const FeatureList declared = declared_features(options);
  std::vector<Heading> headings;
  for (std::size_t column = 0; column < layout.width; ++column) {
    const std::string cell = layout.header.empty() ? "" : layout.header[column];
    // An export declares every feature, whatever its name looks like.
    headings.push_back(cell.empty()          ? Heading{fmt::format("column{}", column + 1)}
                       : declared.find(cell) ? Heading{cell}
                                             : Heading::parse(cell));
  }
  // Beside another column of ids, "osm:id" is only a name.
  const auto names_ids = [](const Heading& h) {
    return h.names(Role::id) || h.names(Role::source);
  };
  for (std::size_t column = 0; column < layout.header.size(); ++column) {
    const std::string& cell = layout.header[column];
    if (cell.size() > 3 && cell.ends_with(":id") && std::ranges::count_if(headings, names_ids) > 1)
      headings[column] = {cell};
  }
  // With no bulk-load marks about, "dc:date" is only a name.
  const bool has_marks =
      std::ranges::any_of(headings, [](const Heading& h) { return h.mark.has_value(); });
  for (std::size_t column = 0; column < layout.header.size() && !has_marks; ++column) {
    if (headings[column].dtype == DType::string &&
        !lowercase(layout.header[column]).ends_with(":string"))
      headings[column] = {layout.header[column]};
  }
  // Beside h and r, t is the tail of a triple and not a time.
  const auto letter = [&](const char* name) {
    return std::ranges::find(headings, name, [](const Heading& h) { return lowercase(h.name); });
  };
  if (letter("h") != headings.end() && letter("r") != headings.end() &&
      letter("t") != headings.end()) {
    letter("h")->mark = Role::source;
    letter("r")->mark = Role::relation;
    letter("t")->mark = Role::destination;
  }
  return headings;
}

}  // namespace

Table::Table(std::string name, Layout layout, const LoadOptions& options)
    : name_(std::move(name)),
      layout_(std::move(layout)),
      options_(options),
      headings_(headings_of(layout_, options)),
      claimed_(layout_.width),
      uses_(layout_.width, "left out"),
      decimal_comma_(options.decimal == ",") {
  if (!options.decimal.empty() && options.decimal != "." && !decimal_comma_) {
    fail(Errc::invalid_argument, "--decimal takes . or , and not {}.", quote(options.decimal));
  }
  for (const std::string& cell : layout_.header) {
    if (!is_among(cell, " :ACTION :+LABEL :-LABEL :-PROPERTY ") ||
        declared_features(options).find(cell))
      continue;
    fail(Errc::unsupported,
         "{}: column {} makes this a file of changes for Neo4j's incremental import, but a load "
         "only "
         "adds. Keep the rows to add, and remove the column.",
         name_, quote(cell));
  }
  // A spreadsheet's table may start a few columns in.
  for (std::size_t column = 0; column < layout_.width && !layout_.sample.empty(); ++column) {
    const auto used = [&](const SampleRow& row) { return !row.cells[column].empty(); };
    if ((has_header() && !layout_.header[column].empty()) ||
        std::ranges::any_of(layout_.sample, used)) {
      break;
    }
    claimed_[column] = true;
  }
  for (std::size_t column = 0; column < layout_.width; ++column) {
    if (headings_[column].is_ignored) claimed_[column] = true;
  }
}

MaybeColumn Table::claim_chosen(const std::string& choice, std::string_view flag) {
  if (choice.empty()) return std::nullopt;
  std::size_t position = parse_integer<std::size_t>(choice).value_or(0);
  const auto find = [&](const auto& matches) {
    for (std::size_t i = 0; position == 0 && i < layout_.header.size(); ++i) {
      if (matches(layout_.header[i]) || matches(name_of(i))) position = i + 1;
    }
  };
  find([&](const std::string& name) { return name == choice; });
  find([&](const std::string& name) { return lowercase(name) == lowercase(choice); });
  if (position == 0 && choice == "none") return std::nullopt;
  if (position == 0 || position > layout_.width) {
    fail(Errc::invalid_argument, "{}: {} {} is not a column. There are {}, counted from 1{}.{}",
         name_, flag, quote(choice), layout_.width,
         has_header() ? ": " + quote_list(layout_.header) : ", and no header",
         did_you_mean(choice, layout_.header));
  }
  if (!claim_if_free(position - 1)) {
    fail(Errc::invalid_argument, "{}: {} names column {}, which is empty or has another use.",
         name_, flag, position);
  }
  return position - 1;
}

MaybeColumn Table::claim_named(Role role, std::string_view flag) {
  const bool is_marked = std::ranges::count(headings_, role, &Heading::mark) > 0;
  MaybeColumn found;
  for (std::size_t column = 0; column < layout_.header.size(); ++column) {
    const Heading& each = headings_[column];
    if (claimed_[column] || (is_marked ? each.mark != role : !each.names(role))) continue;
    if (found) {
      fail(Errc::ambiguous_input, "{}: columns {} and {} could both be the one. Pass {}.", name_,
           quote(layout_.header[*found]), quote(layout_.header[column]), flag);
    }
    found = column;
  }
  return found ? claim_if_free(*found) : found;
}

MaybeColumn Table::claim_if_free(std::size_t column) {
  if (column >= claimed_.size() || claimed_[column]) return std::nullopt;
  claimed_[column] = true;
  return column;
}

MaybeColumn Table::claim_first(std::size_t wanted) {
  auto left = static_cast<std::size_t>(std::count(claimed_.begin(), claimed_.end(), false));
  for (std::size_t column = 0; column < claimed_.size(); ++column) {
    if (claimed_[column]) continue;
    const bool numbers_rows = has_header() && names_role(layout_.header[column], Role::row_number);
    if (!numbers_rows || left-- <= wanted) return claim_if_free(column);
  }
  return std::nullopt;
}

std::vector<std::size_t> Table::free_columns() const {
  std::vector<std::size_t> columns;
  std::map<std::string_view, std::size_t> named;
  for (std::size_t column = 0; column < claimed_.size(); ++column) {
    // pandas writes its index as a first column with no name.
    if (claimed_[column] || (column == 0 && has_header() && layout_.header[0].empty())) continue;
    if (const auto [earlier, is_new] = named.emplace(name_of(column), column); !is_new) {
      fail(Errc::ambiguous_input, "{}: columns {} and {} are both named {}. Rename one.", name_,
           earlier->second + 1, column + 1, quote(name_of(column)));
    }
    columns.push_back(column);
  }
  return columns;
}

void Table::refuse_thousands(std::size_t column) const {
  if (layout_.dialect.separator != ';' || !options_.decimal.empty()) return;
  const SampleRow* first = nullptr;
  for (const SampleRow& row : layout_.sample) {
    const std::string& text = row.cells[column];
    if (text.find('.') == std::string::npos) continue;
    if (!may_mark_thousands(text) || !looks_numeric(text)) return;
    if (first == nullptr) first = &row;
  }
  if (first == nullptr) return;
  fail(Errc::ambiguous_input,
       "{}, column {}: the point in {} could mark decimals or thousands. Pass --decimal . for the "
       "first, or save the file with no marks for thousands.",
       place_of(*first), column + 1, quote(first->cells[column]));
}

std::string Table::summary(std::uint64_t rows) const {
  constexpr std::size_t lines_max = 60;
  TextTable columns({"", "#", "NAME", "READ AS"});
  for (std::size_t column = 0; column < std::min(layout_.width, lines_max); ++column) {
    columns.add({"", std::to_string(column + 1),
                 has_header() ? printable(layout_.header[column]) : "", uses_[column]});
  }
  std::map<std::string, std::size_t> others;
  for (std::size_t column = lines_max; column < layout_.width; ++column) ++others[uses_[column]];
  for (const auto& [use, count] : others) columns.add({"", "", with_commas(count) + " more", use});
  return fmt::format("{}: {}, {}\n{}", name_, counted(rows, "row"), describe(),
                     fmt::join(columns.lines(), "\n"));
}

void Table::refuse(std::size_t column, Errc code, std::string_view cause) const {
  fail(code, "{}, column {}: {} {}", place(), column + 1, quote(cell(column)), cause);
}

}  // namespace shoal
