#include "runtime/loading/edge_warnings.hpp"

#include <set>

namespace shoal {
namespace {

/// The words of one comment above the rows, in lower case.
std::vector<std::string> remark_words(const Table& table, std::size_t line) {
  std::vector<std::string> words;
  if (line >= table.layout().remarks.size()) return words;
  std::string text = lowercase(table.layout().remarks[line]);
  std::ranges::replace(text, '\t', ' ');
  for (std::string_view rest = text; !rest.empty();) {
    if (const auto word = take_word(rest); !word.empty()) words.emplace_back(word);
  }
  return words;
}

/// KONECT's first line is such as "% bip posweighted", and its second "% EDGES NODES NODES".
std::vector<std::string> konect_format(const Table& table) {
  auto words = remark_words(table, 0);
  if (words.size() != 3 || words[0] != "%" || !is_among(words[1], " sym asym bip ")) return {};
  return {words[1], words[2]};
}

std::optional<std::uint64_t> stated_edges(const Table& table) {
  for (std::size_t line = 0; line < table.layout().remarks.size(); ++line) {
    const auto words = remark_words(table, line);
    if (line == 1 && words.size() == 4 && !konect_format(table).empty())
      return parse_integer<std::uint64_t>(words[1]);
    if (words.size() == 5 && words[1] == "nodes:" && words[3] == "edges:")
      return parse_integer<std::uint64_t>(words[4]);
  }
  return std::nullopt;
}

bool says_undirected(const Table& table) {
  const auto konect = konect_format(table);
  const auto snap = remark_words(table, 0);
  if ((!konect.empty() && konect[0] == "sym") ||
      (snap.size() > 2 && snap[1] == "undirected" && snap[2].starts_with("graph"))) {
    return true;
  }
  for (std::size_t column = 0; column < table.layout().header.size(); ++column) {
    const auto is_undirected = [&](const SampleRow& row) {
      return lowercase(row.cells[column]) == "undirected";
    };
    if (lowercase(table.name_of(column)) == "type")
      return std::ranges::any_of(table.layout().sample, is_undirected);
  }
  return false;
}

/// "user" for "User_ID".
std::string kind_in(const Table& table, std::size_t column) {
  std::string word = bare_word(table.name_of(column));
  return word.ends_with("id") ? word.substr(0, word.size() - 2) : word;
}

bool share_ids(const Table& table, const EdgeRoles& roles) {
  std::set<std::string_view> sources;
  for (const SampleRow& row : table.layout().sample) sources.insert(row.cells[roles.source]);
  return std::ranges::any_of(table.layout().sample, [&](const SampleRow& row) {
    return sources.contains(row.cells[roles.destination]);
  });
}

}  // namespace

void check_shared_type(const Table& table, const EdgeRoles& roles, Destination& to) {
  const LoadOptions& options = table.options();
  if (!options.type.empty()) return;
  if (const auto konect = konect_format(table); !konect.empty() && konect[0] == "bip") {
    fail(Errc::ambiguous_input,
         "{}:1: the file says that it is bipartite, so an id in one column is another node than "
         "the same id in the other. Name both with a --type such as user:rates:item, or pass "
         "--type node to merge them.",
         table.name());
  }
  constexpr std::string_view people = " user customer member author reviewer u ";
  constexpr std::string_view things =
      " item movie product book song track artist business paper video page tag group i ";
  const std::string from = kind_in(table, roles.source);
  const std::string onto = kind_in(table, roles.destination);
  if (!(is_among(from, people) && is_among(onto, things)) &&
      !(is_among(from, things) && is_among(onto, people))) {
    return;
  }
  const std::string doubt = fmt::format(
      "{}: columns {} and {} seem to hold different things, and in one node type equal ids are one "
      "node. Pass --type {}:to:{} to keep them apart, or --type node if they are alike.",
      table.name(), quote(table.name_of(roles.source)), quote(table.name_of(roles.destination)),
      from, onto);
  if (options.src.empty() && share_ids(table, roles)) fail(Errc::ambiguous_input, "{}", doubt);
  to.warn(doubt);
}

void warn_of_crossed_types(const Table& table, const EdgeRoles& roles, const EdgeTypeName& type,
                           Destination& to) {
  const Heading& from = table.heading(roles.source);
  const Heading& onto = table.heading(roles.destination);
  if (!table.has_header() || names_type(from, type.source) || !names_type(from, type.destination) ||
      !names_type(onto, type.source))
    return;
  to.warn(fmt::format(
      "{}: column {} went to node type {}, and column {} to {}. If that is the wrong way round, "
      "change --type, or pass --reverse.",
      table.name(), quote(table.layout().header[roles.source]), quote(type.source),
      quote(table.layout().header[roles.destination]), quote(type.destination)));
}

void warn_of_edges(const Table& table, const EdgeRoles& roles, std::uint64_t rows,
                   Destination& to) {
  const LoadOptions& options = table.options();
  const auto warn = [&](std::string_view text) {
    to.warn(fmt::format("{}: {}", table.name(), text));
  };
  if (!options.undirected && says_undirected(table)) {
    warn(
        "it says that its edges are undirected, but each went one way, as written. --undirected "
        "adds the other.");
  }
  if (const auto stated = stated_edges(table); stated > rows) {
    warn(fmt::format("its comments speak of {} edges, but it has {}. It may be cut short.",
                     with_commas(stated.value_or(0)), counted(rows, "row")));
  }
  if (table.layout().header_is_guessed && !roles.weight && options.weight.empty()) {
    warn(
        "the comment above its rows was read as their header, and names no weight. --weight "
        "chooses "
        "one, and --no-header reads the third and fourth columns as weight and time.");
  }
  const auto& sample = table.layout().sample;
  if (!table.has_header() && !options.header && sample.size() > 1 && table.layout().width > 2 &&
      counts_from_zero(sample[0].cells)) {
    warn(
        "its first row, 0, 1, 2, was read as an edge. If pandas wrote it as the header, pass "
        "--header.");
  }
  const auto is_serial_day = [&](const SampleRow& row) {
    const double day =
        parse_real(row.cells[roles.time.value_or(0)], table.decimal_comma()).value_or(0);
    return day > 20'000 && day < 60'000;
  };
  if (roles.time && options.time.empty() && !sample.empty() &&
      bare_word(table.name_of(*roles.time)).starts_with("date") &&
      std::ranges::all_of(sample, is_serial_day)) {
    warn(
        "its dates look like a spreadsheet's counts of days, and were stored as those numbers. "
        "Save them as dates to get seconds since 1970.");
  }
  if (!roles.weight || table.has_header() || !options.weight.empty()) return;
  std::set<double> weights;
  for (const SampleRow& row : table.layout().sample)
    weights.insert(parse_real(row.cells[*roles.weight], table.decimal_comma()).value_or(2));
  if (weights == std::set{0.0, 1.0} || weights == std::set{-1.0, 1.0}) {
    warn(fmt::format(
        "column {0} was read as the weight, but has two values and may be a label. "
        "Pass --weight none to keep it as a feature, or --relation {0} for two edge types.",
        *roles.weight + 1));
  }
}

}  // namespace shoal
