#include "runtime/tables/other_ends.hpp"

#include <absl/strings/ascii.h>

#include <set>

#include "runtime/tables/time_column.hpp"

namespace shoal {
namespace {

using Words = std::vector<std::string>;
using Values = std::set<std::string_view>;

constexpr std::string_view measures =
    " weight rating score stars amount value count quantity qty price cost total distance length "
    "duration size rank level depth label class type kind status sign time date since year month "
    "day age lat lon latitude longitude ";

/// In lower case: "gene", "id" and "1" for "GeneID_1".
Words words_of(std::string_view name) {
  Words words;
  char before = ' ';
  for (const char c : name) {
    if (c != ' ' && !absl::ascii_ispunct(c)) {
      const bool starts = words.empty() || before == ' ' || absl::ascii_ispunct(before) ||
                          absl::ascii_isdigit(c) != absl::ascii_isdigit(before) ||
                          (absl::ascii_isupper(c) && absl::ascii_islower(before));
      if (starts) words.emplace_back();
      words.back() += absl::ascii_tolower(c);
    }
    before = c;
  }
  return words;
}

bool has_word(const Words& words, std::string_view among) {
  return std::ranges::any_of(words, [&](const std::string& word) { return is_among(word, among); });
}

/// Names that differ in one word. Those of a weak pair could as well be two features, x1 and x2.
enum class Pairing : std::uint8_t { none, weak, strong };

Pairing pairing_of(const Words& one, const Words& other) {
  constexpr std::string_view strong =
      " from/to src/dst src/dest source/target source/destination source/dest origin/destination "
      "origin/dest sender/receiver sender/recipient payer/payee buyer/seller caller/callee "
      "caller/receiver follower/followee follower/followed follower/following citing/cited "
      "parent/child lender/borrower orig/dest exporter/importer winner/loser ";
  constexpr std::string_view weak =
      " a/b 0/1 1/2 i/j u/v start/end left/right home/away head/tail in/out ";
  if (one.size() != other.size()) return Pairing::none;
  const auto [mine, theirs] = std::ranges::mismatch(one, other);
  if (mine == one.end() || !std::equal(mine + 1, one.end(), theirs + 1)) return Pairing::none;
  const auto is_in = [a = *mine, b = *theirs](std::string_view pairs) {
    return is_among(a + "/" + b, pairs) || is_among(b + "/" + a, pairs);
  };
  return is_in(strong) ? Pairing::strong : is_in(weak) ? Pairing::weak : Pairing::none;
}

struct SampledColumn {
  std::size_t index;
  Words words;
  Values values;

  SampledColumn(const Table& table, std::size_t column)
      : index(column), words(words_of(table.name_of(column))) {
    for (const SampleRow& row : table.layout().sample) values.insert(row.cells[column]);
  }

  [[nodiscard]] bool is_text() const { return std::ranges::none_of(values, looks_numeric); }
  [[nodiscard]] bool holds_dates() const {
    return !values.empty() && is_text() && looks_like_date(*values.rbegin());
  }

  [[nodiscard]] bool may_hold_ids() const {
    const auto is_fraction = [](std::string_view cell) {
      return looks_numeric(cell) && !parse_integer<std::int64_t>(cell) && !parse_integer<Key>(cell);
    };
    return !has_word(words, measures) && std::ranges::none_of(values, is_fraction) &&
           !holds_dates();
  }

  [[nodiscard]] bool names_measure() const {
    return words.size() == 1 && has_word(words, measures);
  }
  [[nodiscard]] bool names_ids() const { return !words.empty() && words.back().ends_with("id"); }

  /// Such as "payment_id" and "Row".
  [[nodiscard]] bool names_records() const {
    constexpr std::string_view records =
        " record row line serial seq entry edge link relationship interaction event transaction "
        "txn "
        "tx trans payment transfer order invoice message msg call trip flight ride review rating "
        "match game ";
    constexpr std::string_view numbers = " id no nr num number key idx index hash uuid pk ";
    const auto fits = [&](const std::string& word) {
      return is_among(word, records) || is_among(word, numbers) ||
             (word.ends_with("id") && is_among(word.substr(0, word.size() - 2), records));
    };
    return std::ranges::all_of(words, fits);
  }
};

/// Whether at least a third of the values of each are the other's too.
bool share_values(const SampledColumn& one, const SampledColumn& other) {
  const auto shared =
      std::ranges::count_if(one.values, [&](auto value) { return other.values.contains(value); });
  return shared > 0 &&
         3 * static_cast<std::size_t>(shared) >= std::max(one.values.size(), other.values.size());
}

bool counts_rows(const Table& table, std::size_t column) {
  const auto& rows = table.layout().sample;
  const auto start = parse_integer<Key>(rows[0].cells[column]);
  for (std::size_t i = 1; start && i < rows.size(); ++i) {
    if (parse_integer<Key>(rows[i].cells[column]) != *start + i) return false;
  }
  return start.has_value();
}

/// Whether the first column only numbers the rows, and the next two hold one kind of thing.
bool follow_row_numbers(const Table& table, const SampledColumn& first, const SampledColumn& second,
                        const SampledColumn& third) {
  constexpr std::size_t rows_min = 20;
  // In a ring or a permutation, the second column is the first over again.
  if (first.values.size() < rows_min || !counts_rows(table, first.index) ||
      counts_rows(table, third.index) ||
      (second.values.size() == first.values.size() && share_values(first, second))) {
    return false;
  }
  if (share_values(second, third)) return true;
  const auto [fewer, more] = std::minmax({second.values.size(), third.values.size()});
  const auto digits = [](const SampledColumn& column) {
    return std::ranges::max(column.values, {}, &std::string_view::size).size();
  };
  return fewer >= rows_min && 2 * fewer >= more && digits(second) == digits(third) &&
         second.is_text() == third.is_text();
}

}  // namespace

void refuse_other_ends(const Table& table, std::size_t first, std::size_t second) {
  constexpr std::size_t columns_searched = 32;
  const auto& rows = table.layout().sample;
  const SampledColumn source(table, first);
  if (rows.empty() || (table.has_header() &&
                       pairing_of(source.words, words_of(table.name_of(second))) != Pairing::none))
    return;
  std::vector<SampledColumn> later{{table, second}};
  for (const std::size_t column : table.free_columns()) {
    if (later.size() == columns_searched) break;
    if (SampledColumn each(table, column); each.may_hold_ids()) later.push_back(std::move(each));
  }
  if (later.size() < 2) return;
  const auto refuse = [&](const SampledColumn& one, const SampledColumn& other) {
    fail(Errc::ambiguous_input,
         "{}: the edges would run from {} to {}, but {} and {} may be their ends. Pass --src {} "
         "--dst "
         "{} if so, or else --src {} --dst {}.",
         table.name(), quote(table.name_of(first)), quote(table.name_of(second)),
         quote(table.name_of(one.index)), quote(table.name_of(other.index)), one.index + 1,
         other.index + 1, first + 1, second + 1);
  };
  if (follow_row_numbers(table, source, later[0], later[1])) refuse(later[0], later[1]);
  if (!table.has_header()) return;

  const bool is_unique = source.values.size() == rows.size();
  const bool is_no_node =
      source.holds_dates() || source.names_measure() || (is_unique && source.names_records());
  for (auto one = later.begin(); one != later.end(); ++one) {
    for (auto other = one + 1; other != later.end(); ++other) {
      const Pairing pairing = pairing_of(one->words, other->words);
      if (pairing == Pairing::strong ||
          (pairing == Pairing::weak && (is_no_node || one == later.begin())))
        refuse(*one, *other);
    }
  }
  if (later[0].holds_dates()) refuse(source, later[1]);
  const bool are_alike = share_values(later[0], later[1]) && !share_values(source, later[0]);
  const bool are_foreign_keys = source.names_ids() && later[0].names_ids() &&
                                later[1].names_ids() && later[0].values.size() < rows.size();
  if (is_no_node || (is_unique && rows.size() > 2 && (are_alike || are_foreign_keys)))
    refuse(later[0], later[1]);
}

}  // namespace shoal
