#include "runtime/relational/proposal.hpp"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>

#include "runtime/relational/names.hpp"
#include "runtime/relational/open_table.hpp"
#include "runtime/relational/resolve_tables.hpp"

namespace shoal {
namespace {

/// Its letters and digits, in lower case.
std::string plain_name(std::string name) {
  std::erase_if(name, [](unsigned char c) { return c < 128 && !absl::ascii_isalnum(c); });
  return lowercase(name);
}

/// A table's name as it may stand in those of columns.
std::vector<std::string> singulars(const std::string& table) {
  const std::string name = plain_name(table);
  std::vector<std::string> forms{name};
  for (const auto& [plural, singular] : {std::pair("s", ""), {"es", ""}, {"ies", "y"}}) {
    if (name.ends_with(plural))
      forms.push_back(name.substr(0, name.size() - std::string_view(plural).size()) + singular);
  }
  return forms;
}

bool has_any(const std::string& name, std::initializer_list<const char*> words) {
  return std::ranges::any_of(words,
                             [&](auto word) { return name.find(word) != std::string::npos; });
}

bool is_named_like_id(const std::string& column) {
  const std::string name = plain_name(column);
  return std::ranges::any_of(std::array{"id", "key", "code", "no", "number", "sku"},
                             [&](const char* end) { return name.ends_with(end); });
}

struct ColumnProfile {
  static constexpr std::size_t sampled_max = 10'000;

  std::size_t column = 0;
  std::string name;
  bool has_dates = false;
  bool may_be_key = false;  // If so, `values` has all, and else only the first.
  absl::flat_hash_set<Key> values = {};
  std::uint64_t nulls = 0;
  std::uint64_t repeats = 0;
  bool are_numbers = true;

  void add(const Table& table) {
    if (!may_be_key && (has_dates || values.size() >= sampled_max)) return;
    std::string_view cell = table.cell(column);
    if (means_missing(cell)) {
      ++nulls;
      return;
    }
    are_numbers = are_numbers && looks_numeric(cell);
    if (are_numbers && cell.ends_with(".0")) cell.remove_suffix(2);
    repeats += values.insert(key_of(cell)).second ? 0 : 1;
  }
};

struct TableProfile {
  const NamedTable* source;
  Proposal proposal;
  std::vector<ColumnProfile> columns = {};
  std::optional<std::size_t> key = {};  // If it is one column.
};

void propose_key(TableProfile& table, bool is_pair_unique) {
  const auto& columns = table.columns;
  std::vector<std::string>& key = table.proposal.plan.key.emplace();
  for (std::size_t i = columns.size(); i-- > 0 && !table.key;) {
    if (columns[i].may_be_key && columns[i].nulls + columns[i].repeats == 0) table.key = i;
  }
  if (table.key) {
    key = {columns[*table.key].name};
  } else if (is_pair_unique) {
    key = {columns[0].name, columns[1].name};
  }
  for (const ColumnProfile& column : columns) {
    if (!key.empty() || !column.may_be_key) continue;
    table.proposal.doubts.push_back(fmt::format("{} is no key: it has {} null and {} repeated.",
                                                quote(column.name), with_commas(column.nulls),
                                                with_commas(column.repeats)));
  }
}

void propose_time(TableProfile& table) {
  int best = 0;
  for (const ColumnProfile& column : table.columns) {
    const int rank = column.has_dates ? rank_as_time(column.name) : 0;
    if (rank > best) table.proposal.plan.time = column.name;
    best = std::max(best, rank);
  }
}

TableProfile profile_of(const NamedTable& source, const LoadOptions& options,
                        const Observer& observer) {
  TableProfile profile{&source, {{source.declared.name}}};
  const OpenTable table(source, options, observer);
  std::vector<std::string> own_keys{"id"};
  for (const std::string& singular : singulars(source.declared.name))
    own_keys.push_back(singular + "id");
  for (const std::size_t column : table.columns()) {
    const std::string& name = table->name_of(column);
    const ArrayColumn* array = table->array(column);
    if (array != nullptr && !array->values.type.shape.empty()) continue;
    const bool may_be_key = std::ranges::count(own_keys, plain_name(name)) > 0 ||
                            (profile.columns.empty() && is_named_like_id(name));
    profile.columns.push_back({column, name, holds_dates(*table, column), may_be_key});
  }
  auto& columns = profile.columns;
  bool is_pair_unique =
      columns.size() > 1 && columns[0].may_be_key && is_named_like_id(columns[1].name);
  absl::flat_hash_set<std::pair<Key, Key>> pairs;
  for (std::uint64_t row = 0; !source.is_from_database && table->next(); ++row) {
    if (row % run_rows_max == 0) observer.poll();
    for (ColumnProfile& column : columns) column.add(*table);
    if (!is_pair_unique) continue;
    const std::string_view first = table->cell(columns[0].column);
    const std::string_view second = table->cell(columns[1].column);
    is_pair_unique =
        !first.empty() && !second.empty() && pairs.emplace(key_of(first), key_of(second)).second;
  }
  if (!source.is_from_database) propose_key(profile, is_pair_unique);
  if (!source.declared.time) propose_time(profile);
  return profile;
}

double share_within(const ColumnProfile& column, const ColumnProfile& key) {
  const auto found =
      std::ranges::count_if(column.values, [&](Key value) { return key.values.contains(value); });
  return static_cast<double>(found) /
         static_cast<double>(std::max<std::size_t>(column.values.size(), 1));
}

bool names_parent(const std::string& column, const TableProfile& parent, const ColumnProfile& key) {
  const std::string name = plain_name(column);
  const std::string key_name = plain_name(key.name);
  return (key_name != "id" && name.ends_with(key_name)) ||
         std::ranges::any_of(singulars(parent.source->declared.name),
                             [&](const std::string& table) {
                               return name == table || name.ends_with(table + "id") ||
                                      name.ends_with(table + key_name);
                             });
}

/// Small numbers are among the keys of most tables, so for them it takes a name too.
void propose_link(TableProfile& child, const ColumnProfile& column,
                  const std::vector<TableProfile>& tables) {
  std::vector<std::string> named;
  std::vector<std::string> fitting;
  for (const TableProfile& parent : tables) {
    if (!parent.key) continue;
    const ColumnProfile& key = parent.columns[*parent.key];
    const double share = share_within(column, key);
    if (names_parent(column.name, parent, key) && (share >= 0.5 || column.values.empty()))
      named.push_back(parent.source->declared.name);
    if (share >= 0.9) fitting.push_back(parent.source->declared.name);
  }
  // The longest name is the closest: "line" and "invoice_line" both fit "invoice_line_id".
  std::ranges::stable_sort(named, std::greater(), &std::string::size);
  if (named.empty() && fitting.size() == 1 && !column.are_numbers) named = fitting;
  if (!named.empty()) {
    child.proposal.plan.links.push_back({column.name, named[0]});
  } else if (is_named_like_id(column.name) && !fitting.empty()) {
    child.proposal.doubts.push_back(fmt::format("{} may be a link. Its values fit {}.",
                                                quote(column.name), quote_list(fitting)));
  }
}

}  // namespace

int rank_as_time(const std::string& column) {
  const std::string name = plain_name(column);
  if (has_any(name, {"birth", "born", "dob", "updat", "modif", "last", "expir"})) return 0;
  return name == "time" || name == "timestamp" || name == "date" || has_any(name, {"creat"}) ? 2
                                                                                             : 1;
}

std::vector<Proposal> propose_tables(const TableRequest& request, const Schema& graph,
                                     const Observer& observer) {
  std::vector<TableProfile> tables;
  for (const NamedTable& source : request.tables) {
    if (find_table_named(graph, source.declared.name) == nullptr)
      tables.push_back(profile_of(source, request.options, observer));
  }
  for (TableProfile& table : tables) {
    for (std::size_t i = 0; i < table.columns.size() && !table.source->is_from_database; ++i) {
      if (i != table.key && !table.columns[i].has_dates)
        propose_link(table, table.columns[i], tables);
    }
  }
  std::vector<Proposal> proposals;
  std::ranges::transform(tables, back_inserter(proposals), &TableProfile::proposal);
  return proposals;
}

}  // namespace shoal
