#include "runtime/formats/heading.hpp"

#include <absl/strings/ascii.h>

#include <array>
#include <map>

namespace shoal {
namespace {

std::optional<Role> role_marked(const std::string& mark) {
  static const std::map<std::string, Role> roles{
      {"~id", Role::id},          {"~from", Role::source},
      {"~to", Role::destination}, {"~label", Role::label},
      {":id", Role::id},          {":start_id", Role::source},
      {":label", Role::label},    {":end_id", Role::destination},
      {":type", Role::relation}};
  const auto found = roles.find(mark);
  return found == roles.end() ? std::nullopt : std::optional(found->second);
}

/// Numbers get the widest types, as those of a plain header do.
std::optional<DType> dtype_marked(const std::string& type) {
  if (is_among(type, " byte short int integer long ")) return DType::int64;
  if (is_among(type, " float double ")) return DType::float64;
  if (is_among(type, " bool boolean ")) return DType::boolean;
  if (is_among(type, " string char point date time localtime datetime localdatetime duration "))
    return DType::string;
  return std::nullopt;
}

/// The value of `key` among options such as "{label:Person, id-type: int}", or nothing.
std::string option_in(std::string_view cell, std::string_view key) {
  std::string_view rest = cell.substr(std::min(cell.size(), cell.find('{')));
  const auto trimmed = [](std::string_view text) {
    std::string word(text);
    std::erase_if(word, [](char c) { return c == ' ' || c == '\'' || c == '"'; });
    return word;
  };
  while (rest.size() > 1) {
    const std::string_view option = rest.substr(1, rest.find_first_of(",}", 1) - 1);
    rest.remove_prefix(option.size() + 1);
    const std::size_t colon = option.find(':');
    if (colon != std::string_view::npos && lowercase(trimmed(option.substr(0, colon))) == key)
      return trimmed(option.substr(colon + 1));
  }
  return {};
}

}  // namespace

Heading Heading::parse(std::string_view cell) {
  if (cell.starts_with('~')) {
    if (const auto role = role_marked(lowercase(cell))) return {lowercase(cell.substr(1)), role};
  }
  const std::string_view without_options = cell.substr(0, cell.find('{'));
  // The name of an id space may hold a colon.
  const std::size_t colon = without_options.rfind(
      ':', without_options.ends_with(')') ? without_options.rfind('(') : std::string_view::npos);
  if (colon == std::string_view::npos) return {std::string(cell)};
  const std::string_view suffix = without_options.substr(colon + 1);
  const std::string type = lowercase(suffix.substr(0, suffix.find_first_of("([")));

  Heading heading{std::string(cell.substr(0, colon)), role_marked(":" + type)};
  // "rdfs:label" and "rdf:type" are only names.
  if (colon > 0 && !type.ends_with("id") && !absl::ascii_isupper(suffix.empty() ? ' ' : suffix[0]))
    heading.mark.reset();
  heading.dtype = dtype_marked(type);
  // The type in ":START_ID:int" means nothing.
  if (heading.dtype && std::ranges::count(heading.name, ':') == 1) {
    Heading end = parse(heading.name);
    if (end.mark == Role::source || end.mark == Role::destination) return end;
  }
  if (heading.mark == Role::id) heading.dtype = dtype_marked(lowercase(option_in(cell, "id-type")));
  heading.timezone = option_in(cell, "timezone");
  heading.is_list = suffix.ends_with("[]");
  heading.is_date = !heading.is_list && is_among(type, " date datetime localdatetime ");
  heading.is_ignored = type == "ignore";
  if (!heading.mark && !heading.dtype && !heading.is_ignored) return {std::string(cell)};
  if (heading.name.empty()) heading.name = type;
  if (heading.mark && suffix.ends_with(')') && suffix[type.size()] == '(')
    heading.node_type = suffix.substr(type.size() + 1, suffix.size() - type.size() - 2);
  return heading;
}

bool Heading::names(Role role) const {
  static constexpr std::array<std::string_view, 8> usual_names{
      " src source from head subject start u node1 id1 srcid srcnid sourceid fromid headid startid "
      "srcnode sourcenode fromnode fromnodeid sourcenodeid ",
      " dst dest destination target tgt to tail object end v node2 id2 dstid dstnid destid "
      "destinationid targetid toid tailid endid dstnode targetnode tonode tonodeid targetnodeid ",
      " weight weights w edgeweight ",
      " time timestamp ts t date datetime ",
      " relation rel predicate ",
      " id node nodeid nid vertex vertexid ",
      "",
      "  unnamed0 index edgeid id "};
  if (mark) return mark == role || (mark == Role::id && role == Role::row_number);
  return is_among(bare_word(name), usual_names.at(static_cast<std::size_t>(role)));
}

std::string bare_word(std::string_view name) {
  std::string word = lowercase(name);
  std::erase_if(word, [](char c) { return absl::ascii_ispunct(c) || c == ' '; });
  return word;
}

}  // namespace shoal
