#include "runtime/formats/table.hpp"

#include <algorithm>

namespace shoal {
namespace {

/// Integers unless most of the first rows say otherwise, so that one mistyped id is an
/// error on its line and does not turn every id into a string.
IdKind infer_id_kind(const Layout& layout, std::span<const std::size_t> columns) {
  IdKind kind = IdKind::int64;
  std::size_t numbers = 0;
  std::size_t words = 0;
  for (const SampleRow& row : layout.sample) {
    for (const std::size_t column : columns) {
      const std::string& id = row.cells[column];
      if (!id.empty()) ++(looks_numeric(id) ? numbers : words);
      if (!parse_integer<std::int64_t>(id) && parse_integer<std::uint64_t>(id))
        kind = IdKind::uint64;
    }
  }
  return words > numbers ? IdKind::string : kind;
}

}  // namespace

Table::Table(Input& input, TableKind kind, const LoadOptions& options)
    : input_(input),
      options_(options),
      layout_(detect_layout(input, kind, options)),
      reader_(input, layout_.dialect),
      claimed_(layout_.width),
      decimal_comma_(options.decimal == ",") {
  if (!options.decimal.empty() && options.decimal != "." && !decimal_comma_) {
    fail(Errc::invalid_argument, "--decimal takes . or , and not {}.", quote(options.decimal));
  }
  // A spreadsheet's table may start a few columns in.
  for (std::size_t column = 0; column < layout_.width; ++column) {
    const auto used = [&](const SampleRow& row) { return !row.cells[column].empty(); };
    if ((has_header() && !layout_.header[column].empty()) ||
        std::ranges::any_of(layout_.sample, used)) {
      break;
    }
    claimed_[column] = true;
  }
}

std::string Table::name_of(std::size_t column) const {
  if (has_header() && !layout_.header[column].empty()) return layout_.header[column];
  return fmt::format("column{}", column + 1);
}

MaybeColumn Table::claim_chosen(const std::string& choice, std::string_view flag) {
  if (choice.empty()) return std::nullopt;
  const auto& header = layout_.header;
  auto named = std::ranges::find(header, choice);
  if (named == header.end()) named = std::ranges::find(header, lowercase(choice), lowercase);
  if (named == header.end() && choice == "none") return std::nullopt;
  const std::size_t position = parse_integer<std::size_t>(choice).value_or(
      named == header.end() ? 0 : static_cast<std::size_t>(named - header.begin()) + 1);
  if (position == 0 || position > layout_.width) {
    fail(Errc::invalid_argument, "{}: {} {} is not a column. There are {}, counted from 1{}.",
         file(), flag, quote(choice), layout_.width,
         has_header() ? ": " + quote_list(header) : ", and no header");
  }
  if (!claim_if_free(position - 1)) {
    fail(Errc::invalid_argument, "{}: {} names column {}, which is empty or has another use.",
         file(), flag, position);
  }
  return position - 1;
}

MaybeColumn Table::claim_named(Role role, std::string_view flag) {
  MaybeColumn found;
  for (std::size_t column = 0; column < layout_.header.size(); ++column) {
    if (claimed_[column] || !names_role(layout_.header[column], role)) continue;
    if (found) {
      fail(Errc::ambiguous_input, "{}: columns {} and {} could both be the one. Pass {}.", file(),
           quote(name_of(*found)), quote(name_of(column)), flag);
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
  for (std::size_t column = 0; column < claimed_.size(); ++column) {
    if (claimed_[column]) continue;
    for (const std::size_t earlier : columns) {
      if (name_of(earlier) == name_of(column)) {
        fail(Errc::ambiguous_input, "{}: columns {} and {} are both named {}. Rename one.", file(),
             earlier + 1, column + 1, quote(name_of(column)));
      }
    }
    // pandas writes its index as a first column with no name.
    if (column > 0 || !has_header() || !layout_.header[0].empty()) columns.push_back(column);
  }
  return columns;
}

std::size_t Table::declare_ids(const std::string& type, std::span<const std::size_t> columns,
                               WriteBuilder& write) {
  const auto existing = write.schema().find_node_type(type);
  const IdKind kind = !options_.ids.empty() ? id_kind_named(options_.ids)
                      : existing            ? write.schema().node_types[*existing].id_kind
                                            : infer_id_kind(layout_, columns);
  has_string_ids_ = has_string_ids_ || kind == IdKind::string;
  return write.node_type(type, kind);
}

void Table::check_comment() const {
  std::string_view text = reader_.cells()[0];
  if (options_.comments || text.size() < 2 || text[1] == ' ' || text[1] == text[0]) return;
  if (has_header() && line() < layout_.first_line) return;
  // Among integer ids, only a spreadsheet's error value can be mistaken for a comment.
  const auto starts = [&](std::string_view error) { return text.starts_with(error); };
  static constexpr std::array errors{"#DIV/0!", "#N/A",  "#NAME?", "#NULL!",
                                     "#NUM!",   "#REF!", "#VALUE!"};
  if (!has_string_ids_ && std::ranges::none_of(errors, starts)) return;
  RecordSplitter splitter({layout_.dialect.separator, ""});
  if (splitter.split(text, true) != RecordSplitter::Outcome::record ||
      splitter.cells().size() != layout_.width) {
    return;
  }
  fail(Errc::ambiguous_input,
       "{}: this line could be a comment, or a row whose id is {}. Pass --comments '{}' to skip "
       "such "
       "lines, or --comments '' to load them.",
       reader_.place(), quote(splitter.cells()[0]), reader_.cells()[0][0]);
}

bool Table::next() {
  while (reader_.next()) {
    const auto& cells = reader_.cells();
    if (reader_.is_comment()) {
      check_comment();
      continue;
    }
    if (line() < layout_.first_line) continue;
    if (cells.size() != layout_.width) [[unlikely]] {
      const auto surplus = std::span(cells).subspan(std::min(layout_.width, cells.size()));
      if (surplus.empty() || !std::ranges::all_of(surplus, &std::string_view::empty)) {
        fail(Errc::bad_format,
             "{}: this row has {} columns, but the table has {} ({}). Mend the row, quote a cell "
             "that holds the separator, or pass --separator.",
             reader_.place(), cells.size(), layout_.width, describe());
      }
    }
    // Files that were joined end to end repeat their header.
    if (has_header() && !options_.header &&
        std::equal(layout_.header.begin(), layout_.header.end(), cells.begin())) {
      continue;
    }
    return true;
  }
  return false;
}

Key Table::key(std::size_t column, std::size_t node_type, WriteBuilder& write) const {
  const std::string_view id = cell(column);
  const IdKind kind = write.schema().node_types[node_type].id_kind;
  if (kind == IdKind::string) {
    if (id.empty() || !is_utf8(id)) refuse_id(column, kind);
    return write.intern(node_type, id);
  }
  if (has_leading_zero(id) && options_.ids.empty()) refuse_id(column, kind);
  if (kind == IdKind::uint64) {
    if (const auto value = parse_integer<std::uint64_t>(id)) return *value;
  } else if (const auto value = parse_integer<std::int64_t>(id)) {
    return static_cast<Key>(*value);
  }
  refuse_id(column, kind);
}

void Table::refuse_id(std::size_t column, IdKind kind) const {
  const std::string_view id = cell(column);
  if (id.empty()) refuse(column, Errc::bad_id, "is empty, but this column holds ids. Fill it in.");
  if (!is_utf8(id)) refuse(column, Errc::bad_id, "is not UTF-8. Save the file as UTF-8.");
  if (has_leading_zero(id) && parse_integer<std::uint64_t>(id)) {
    refuse(column, Errc::ambiguous_input,
           fmt::format("has a leading zero. Pass --ids string to keep it, or --ids {} to drop it.",
                       shoal::name_of(kind)));
  }
  const bool may_be_header = !has_header() && line() == layout_.first_line;
  refuse(column, Errc::bad_id,
         fmt::format("is not an id of kind {}. Mend it, or pass --ids {} for a new node type.{}",
                     shoal::name_of(kind), parse_integer<std::uint64_t>(id) ? "uint64" : "string",
                     may_be_header ? " If this row is a header, pass --header." : ""));
}

void Table::refuse(std::size_t column, Errc code, std::string_view cause) const {
  fail(code, "{}, column {}: {} {}", reader_.place(), column + 1, quote(cell(column)), cause);
}

std::string Table::describe() const {
  const char separator = layout_.dialect.separator;
  const std::string between = separator == '\t'  ? "tabs"
                              : separator == ' ' ? "spaces"
                                                 : quote({&separator, 1});
  return fmt::format(
      "separated by {}, {}{}", between, has_header() ? "with a header" : "no header",
      layout_.title_rows > 0 ? fmt::format(", under a title of {} rows", layout_.title_rows) : "");
}

}  // namespace shoal
