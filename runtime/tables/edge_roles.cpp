#include "runtime/tables/edge_roles.hpp"

#include <set>

#include "runtime/tables/other_ends.hpp"
#include "runtime/tables/other_shapes.hpp"
#include "runtime/tables/time_column.hpp"

namespace shoal {
namespace {

void refuse_times_as_weights(const Table& table, std::size_t column) {
  constexpr double timestamp_min = 1e7;  // Below any date written as YYYYMMDD.
  const auto& rows = table.layout().sample;
  if (rows.empty()) return;
  const auto times = std::ranges::count_if(rows, [&](const SampleRow& row) {
    return parse_real(row.cells[column], table.decimal_comma()).value_or(0) >= timestamp_min;
  });
  const std::string& first = rows[0].cells[column];
  const bool are_dates = !looks_numeric(first) && looks_like_date(first);
  if (!are_dates && 2 * static_cast<std::size_t>(times) <= rows.size()) return;
  fail(Errc::ambiguous_input,
       "{0}, column {1}: values such as {2} look like timestamps, but this column would be read as "
       "the weight. Pass --time {1} or --weight {3}.",
       table.place_of(rows[0]), column + 1, quote(first),
       are_dates ? "none" : std::to_string(column + 1));
}

/// Triples of numbers have a middle column that keeps changing among a few values, between two that
/// range alike over many.
void refuse_triples_as_weights(const Table& table) {
  constexpr std::size_t rows_min = 100;
  const auto& rows = table.layout().sample;
  if (table.layout().width < 3 || rows.size() < rows_min) return;
  std::size_t changes = 0;
  std::array<std::uint64_t, 3> largest{};
  for (std::size_t i = 0; i < rows.size(); ++i) {
    changes += i > 0 && rows[i].cells[1] != rows[i - 1].cells[1] ? 1 : 0;
    for (std::size_t column = 0; column < largest.size(); ++column) {
      const auto value = parse_integer<std::uint64_t>(rows[i].cells[column]);
      if (!value) return;
      largest.at(column) = std::max(largest.at(column), *value);
    }
  }
  const std::size_t middles = distinct_in_sample(table, 1);
  if (changes < 3 * middles || distinct_in_sample(table, 2) < 4 * middles ||
      largest[2] / 4 < largest[1] || largest[2] / 4 > largest[0]) {
    return;
  }
  fail(Errc::ambiguous_input,
       "{}: column 2 has only {}, so the rows could be a head, a relation and a tail. Pass "
       "--relation 2 if so, or --weight 3 if they are a source, a destination and a weight.",
       table.name(), counted(middles, "value"));
}

void refuse_passed_over(const Table& table, std::size_t source, std::size_t destination) {
  const auto refuse = [&](std::size_t column) {
    fail(Errc::ambiguous_input,
         "{}: the edges may run from {} to {}, but {} comes earlier and could hold the sources. "
         "Pass --src and --dst.",
         table.name(), quote(table.name_of(source)), quote(table.name_of(destination)),
         quote(table.name_of(column)));
  };
  for (const std::size_t column : table.free_columns()) {
    const Heading& heading = table.heading(column);
    const bool numbers_rows = heading.names(Role::row_number) && !heading.names(Role::id);
    if (column < std::max(source, destination) && !numbers_rows) refuse(column);
  }
  if (destination < source && !table.heading(destination).names(Role::destination))
    refuse(destination);
}

/// The type of the table's edges, if it is known beforehand and joins two node types.
std::optional<EdgeTypeName> bipartite_type(const Table& table, const Schema& schema) {
  const std::string& given = table.options().type;
  if (given.empty() && schema.edge_types.size() != 1) return std::nullopt;
  EdgeTypeName type = schema.edge_type_to_write(given);
  if (type.source == type.destination) return std::nullopt;
  if (table.options().reverse) std::swap(type.source, type.destination);
  return type;
}

/// Of "user" and "user_id", the second.
MaybeColumn claim_for_type(Table& table, const std::string& node_type) {
  if (!table.has_header()) return std::nullopt;
  MaybeColumn found;
  for (const std::size_t column : table.free_columns()) {
    if (names_type(table.heading(column), node_type) &&
        (!found || bare_word(table.name_of(column)).ends_with("id"))) {
      found = column;
    }
  }
  return found ? table.claim_if_free(*found) : found;
}

void claim_by_position(Table& table, EdgeRoles& roles) {
  const LoadOptions& options = table.options();
  std::size_t third = std::min(roles.source, roles.destination) + 2;
  if (roles.relation && *roles.relation <= third) ++third;
  if (options.weight.empty()) roles.weight = table.claim_if_free(third);
  if (options.weight.empty() && roles.weight) {
    if (!roles.time) refuse_times_as_weights(table, *roles.weight);
    if (options.dst.empty() && options.relation.empty()) refuse_triples_as_weights(table);
  }
  if (options.time.empty()) roles.time = table.claim_if_free(third + 1);
}

}  // namespace

std::size_t distinct_in_sample(const Table& table, std::size_t column) {
  std::set<std::string_view> values;
  for (const SampleRow& row : table.layout().sample) values.insert(row.cells[column]);
  return values.size();
}

bool names_type(const Heading& heading, const std::string& node_type) {
  const std::string type = bare_word(node_type);
  const std::string name = bare_word(heading.node_type.empty() ? heading.name : heading.node_type);
  const std::string singular = type.ends_with('s') ? type.substr(0, type.size() - 1) : type;
  return !singular.empty() &&
         std::ranges::any_of(std::array{type, singular}, [&](const std::string& stem) {
           return name == "id" + stem ||
                  (name.starts_with(stem) &&
                   is_among(name.substr(stem.size()),
                            "  s id ids idx index key no number name uuid "));
         });
}

EdgeRoles EdgeRoles::claim(Table& table, const Schema& schema) {
  const LoadOptions& options = table.options();
  EdgeRoles roles;
  MaybeColumn source = table.claim_chosen(options.src, "--src");
  MaybeColumn destination = table.claim_chosen(options.dst, "--dst");
  roles.weight = table.claim_chosen(options.weight, "--weight");
  roles.time = table.claim_chosen(options.time, "--time");
  roles.relation = table.claim_chosen(options.relation, "--relation");

  if (!source) source = table.claim_named(Role::source, "--src");
  if (!destination) destination = table.claim_named(Role::destination, "--dst");
  if (options.weight.empty()) roles.weight = table.claim_named(Role::weight, "--weight");
  if (options.time.empty()) roles.time = table.claim_named(Role::time, "--time");
  if (options.relation.empty() && !EdgeTypeName::is_spelled(options.type)) {
    roles.relation = table.claim_named(Role::label, "--relation");
    if (!roles.relation) roles.relation = table.claim_named(Role::relation, "--relation");
  }

  if (const auto type = bipartite_type(table, schema)) {
    const bool is_open = !source && !destination;
    if (!source) source = claim_for_type(table, type->source);
    if (!destination) destination = claim_for_type(table, type->destination);
    if (is_open && options.reverse && source && destination && *destination < *source) {
      fail(Errc::ambiguous_input,
           "{}: --reverse would put column {} into node type {}. --type names the edges as stored, "
           "so "
           "turn it round or drop --reverse; or else pass --src and --dst.",
           table.name(), quote(table.name_of(*destination)), quote(type->source));
    }
  }
  const bool is_guess = !source && !destination;
  // A matrix's nodes may be called u and v, or have one of the usual names by chance.
  const bool is_named = source && destination && table.name_of(*source).size() > 1;
  if (!is_named && options.src.empty() && options.dst.empty()) refuse_other_shapes(table);

  // A label called "target", or times called "start" and "end", must not be taken for the ids.
  const bool names_are_sure = source && destination && lowercase(table.name_of(*source)) != "start";
  if (!source) source = table.claim_first(destination ? 1 : 2);
  if (!destination) destination = table.claim_first(1);
  if (!source || !destination) {
    fail(Errc::bad_format,
         "{} lacks a column for the sources or the destinations. It was read as {}; pass "
         "--separator if that is wrong.",
         table.name(), table.describe());
  }
  if (!names_are_sure && options.src.empty() && options.dst.empty())
    refuse_passed_over(table, *source, *destination);
  if (is_guess) refuse_other_ends(table, *source, *destination);
  std::tie(roles.source, roles.destination) =
      options.reverse ? std::pair(*destination, *source) : std::pair(*source, *destination);
  if (!table.has_header()) claim_by_position(table, roles);
  if (roles.weight) table.refuse_thousands(*roles.weight);
  return roles;
}

}  // namespace shoal
