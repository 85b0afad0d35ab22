#include "runtime/formats/node_table.hpp"

#include <numeric>

#include "runtime/formats/feature_column.hpp"

namespace shoal {
namespace {

std::size_t claim_id(Table& table) {
  MaybeColumn id = table.claim_chosen(table.options().id, "--id");
  if (!id) id = table.claim_named(Role::id, "--id");
  if (id) return *id;
  const auto& header = table.layout().header;
  if (header.size() > 1 && header[0].empty() && !table.layout().sample.empty() &&
      !table.layout().sample[0].cells[0].empty()) {
    fail(Errc::ambiguous_input,
         "{}: the first column has no name, so it may hold ids or row numbers. Pass --id.",
         table.file());
  }
  id = table.claim_first(table.layout().width);
  if (!id) fail(Errc::bad_format, "{} has no column of ids.", table.file());
  return *id;
}

}  // namespace

std::string read_node_table(Input& input, const std::string& type, const LoadOptions& options,
                            WriteBuilder& write) {
  Table table(input, TableKind::nodes, options);
  const std::size_t id = claim_id(table);
  const std::size_t nodes = table.declare_ids(type, {&id, 1}, write);
  std::vector<FeatureColumn> features;
  for (const std::size_t column : table.free_columns()) {
    features.emplace_back(table, column, write.schema().node_types[nodes].features);
  }
  if (!features.empty() && !table.has_header() && !options.header) {
    fail(Errc::ambiguous_input,
         "{} seems to have no header to name its features. Add one, pass --header if the first row "
         "is one, or pass --no-header to call them column2, column3 and so on.",
         table.file());
  }

  std::vector<Key> keys;
  while (table.next()) {
    keys.push_back(table.key(id, nodes, write));
    for (FeatureColumn& feature : features) feature.add();
  }
  write.add_nodes(nodes, keys);

  std::string summary =
      fmt::format("{} rows, {}; {} ids in {}", with_commas(keys.size()), table.describe(),
                  name_of(write.schema().node_types[nodes].id_kind), quote(table.name_of(id)));
  std::vector<std::uint64_t> rows(keys.size());
  std::iota(rows.begin(), rows.end(), 0);
  for (FeatureColumn& feature : features) {
    feature.finish();
    const auto values = feature.values(keys, rows);
    if (values.keys.empty() && !feature.declared()) continue;
    write.set_node_feature(nodes, feature.name(), values.keys, values.array.view());
    summary += ", " + feature.describe();
  }
  return summary;
}

}  // namespace shoal
