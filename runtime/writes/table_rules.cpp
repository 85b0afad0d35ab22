#include "runtime/writes/table_rules.hpp"

#include <absl/container/flat_hash_map.h>

#include "runtime/core/error.hpp"

namespace shoal {

void require_no_link(const EdgeType& type) {
  if (!type.is_link) return;
  fail(Errc::invalid_argument,
       "Edges of type {} follow a foreign key. Load the changed rows with load_tables, or delete "
       "rows with remove_nodes.",
       quote(type.name.to_string()));
}

void require_free_feature(const NodeType& type, const std::string& name) {
  if (!type.table) return;
  const TableSpec& table = *type.table;
  if (kind_of_group(name) || (table.key.empty() && name == row_hash_name)) {
    fail(Errc::invalid_argument, "In table {}, the name {} is reserved. Choose another.",
         quote(type.name), quote(name));
  }
  if (table.find_link(name) ||
      (table.is_timed() && (name == row_time_name || name == table.time))) {
    fail(Errc::invalid_argument,
         "The edges of table {} depend on {}, so only load_tables changes it. Load the rows' keys "
         "with their new values.",
         quote(type.name), quote(name));
  }
}

std::vector<Categories::Code> encode_categories(Feature& feature, const ArrayView& strings) {
  std::vector<std::string_view> values(feature.categories.values().begin(),
                                       feature.categories.values().end());
  absl::flat_hash_map<std::string_view, Categories::Code> known(values.size());
  std::size_t bytes = 0;
  for (std::size_t code = 0; code < values.size(); ++code) {
    known.emplace(values[code], code);
    bytes += values[code].size();
  }
  std::vector<Categories::Code> codes(strings.rows());
  bool has_new = false;
  for (std::size_t row = 0; row < codes.size(); ++row) {
    if (Categories::is_erased(strings[row])) {
      fail(Errc::invalid_argument, "In column {}, {} would stand for an erased value. Use another.",
           quote(feature.name), quote(strings[row]));
    }
    if (const auto found = known.find(strings[row]); found != known.end()) {
      codes[row] = found->second;
      continue;
    }
    if (const auto erased = known.extract(Categories::erased(strings[row]))) {
      codes[row] = erased.mapped();
    } else {
      codes[row] = static_cast<Categories::Code>(values.size());
      values.emplace_back();
    }
    values[static_cast<std::size_t>(codes[row])] = strings[row];
    known.emplace(strings[row], codes[row]);
    bytes += strings[row].size();
    has_new = true;
    if (values.size() > Categories::count_max || bytes > Categories::bytes_max) {
      fail(Errc::limit_exceeded,
           "Column {} has more than {} categories, or more than {} of them. Load it with the kind "
           "\"text\", after drop_feature if the graph has it.",
           quote(feature.name), with_commas(Categories::count_max),
           format_bytes(Categories::bytes_max));
    }
    if (!is_utf8(strings[row]))
      fail(Errc::bad_format, "A value of feature {} is not UTF-8.", quote(feature.name));
  }
  if (has_new) feature.categories = Categories({values.begin(), values.end()});
  return codes;
}

void erase_other_categories(NodeType& type, const absl::flat_hash_set<Key>& sets) {
  const auto is_set = [&](const std::string& value) { return sets.contains(key_of(value)); };
  for (Feature& feature : type.features.items) {
    if (!feature.is_coded()) continue;
    auto values = feature.categories.values();
    while (!values.empty() && !is_set(values.back())) values = values.first(values.size() - 1);
    std::vector<std::string> kept;
    for (const std::string& value : values)
      kept.push_back(is_set(value) || Categories::is_erased(value) ? value
                                                                   : Categories::erased(value));
    feature.categories = Categories(std::move(kept));
  }
}

}  // namespace shoal
