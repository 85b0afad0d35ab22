#include "runtime/relational/unused_categories.hpp"

#include "runtime/core/error.hpp"

namespace shoal {
namespace {

/// For each of the table's categorical `columns`: by code, whether it has a value that no row has.
std::vector<std::vector<bool>> find_unused(const NodeType& table,
                                           std::span<const std::size_t> columns,
                                           const StoredTables& stored) {
  std::vector<std::vector<bool>> unused;
  std::size_t left = 0;
  for (const std::size_t column : columns) {
    std::vector<bool>& own = unused.emplace_back();
    for (const std::string& value : table.features.items[column].categories.values())
      own.push_back(!Categories::is_erased(value));
    left += static_cast<std::size_t>(std::ranges::count(own, true));
  }
  for (std::uint64_t first = 0; left > 0; first += run_rows_max) {
    const Buffer page = stored.nodes(
        {.node_type = table.name, .start = first, .size = run_rows_max, .any_order = true});
    const auto keys = page.as<Key>();
    if (keys.empty()) break;
    const auto matrix = stored.features({table.name, {keys.begin(), keys.end()}, {"x_cat"}});
    const auto codes = matrix[0].values.bytes.as<std::int64_t>();
    for (std::size_t cell = 0; cell < codes.size(); ++cell) {
      std::vector<bool>& own = unused[cell % columns.size()];
      const auto code = static_cast<std::size_t>(codes[cell]);
      if (code >= own.size() || !own[code]) continue;
      own[code] = false;
      --left;
    }
  }
  return unused;
}

}  // namespace

UnusedCategories::UnusedCategories(const Schema& schema, const StoredTables& stored) {
  for (std::size_t type = 0; type < schema.node_types.size(); ++type) {
    const NodeType& table = schema.node_types[type];
    const std::vector<std::size_t> columns = table.columns(ColumnKind::categorical);
    const auto unused = find_unused(table, columns, stored);
    for (std::size_t i = 0; i < columns.size(); ++i) {
      Column column{type, table.revision, table.features.items[columns[i]].name};
      for (std::size_t code = 0; code < unused[i].size(); ++code) {
        if (unused[i][code]) column.codes.push_back(code);
      }
      if (!column.codes.empty()) columns_.push_back(std::move(column));
    }
  }
}

void UnusedCategories::erase(WriteBuilder& write) const {
  for (const Column& column : columns_) {
    const NodeType& table = write.schema().node_types.at(column.type);
    if (table.revision != column.revision)
      fail(Errc::write_conflict, "Another write changed table {}.", quote(table.name));
    write.erase_categories(column.type, table.feature(column.name), column.codes);
  }
}

}  // namespace shoal
