#include "runtime/loading/empty_cells.hpp"

#include <absl/container/flat_hash_set.h>

namespace shoal {
namespace {

/// The first of `keys` that has a value, which then reads the same under two different fills.
std::optional<Key> first_with_value(const NodeType& type, const Feature& feature,
                                    std::span<const Key> keys, const ExistingGraph& existing) {
  const std::size_t step =
      std::max<std::size_t>(1, feature_row_bytes_max / (feature.type.row_bytes() + 1024));
  for (std::size_t first = 0; first < keys.size(); first += step) {
    const auto part = keys.subspan(first, std::min(step, keys.size() - first));
    const auto read = [&](std::int64_t number) {
      const Fill fill = feature.type.is_string() ? Fill(std::to_string(number)) : Fill(number);
      return existing.features({type.name, {part.begin(), part.end()}, {feature.name}, fill})
          .at(0)
          .values;
    };
    const Array zeros = read(0);
    const Array ones = read(1);
    const ArrayView one = zeros.view();
    const ArrayView other = ones.view();
    for (std::size_t i = 0; i < part.size(); ++i) {
      if (one[i] == other[i]) return part[i];
    }
  }
  return std::nullopt;
}

}  // namespace

void keep_last_rows(std::vector<Key>& keys, std::vector<std::uint64_t>& rows) {
  if (std::ranges::adjacent_find(keys, std::greater_equal()) == keys.end()) return;
  absl::flat_hash_set<Key> seen(keys.size());
  std::size_t first = keys.size();
  for (std::size_t i = keys.size(); i-- > 0;) {
    if (!seen.insert(keys[i]).second) continue;
    keys[--first] = keys[i];
    rows[first] = rows[i];
  }
  keys.erase(keys.begin(), keys.begin() + static_cast<std::ptrdiff_t>(first));
  rows.erase(rows.begin(), rows.begin() + static_cast<std::ptrdiff_t>(first));
}

void refuse_blanking(const Table& table, const TableFeatures& features, std::size_t node_type,
                     std::span<const Key> keys, std::span<const std::uint64_t> rows,
                     const ExistingGraph& existing) {
  if (node_type >= existing.schema.node_types.size()) return;
  const NodeType& type = existing.schema.node_types[node_type];
  for (const FeatureColumn& column : features.columns()) {
    const auto feature = type.features.find(column.name());
    if (!feature) continue;
    std::vector<Key> empty;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (!column.is_set(rows[i])) empty.push_back(keys[i]);
    }
    const auto key = first_with_value(type, type.features.items[*feature], empty, existing);
    if (!key) continue;
    const auto row = static_cast<std::size_t>(std::ranges::find(keys, *key) - keys.begin());
    fail(Errc::unsupported,
         "{}, column {}: row {} of the data is empty here, but its node{} has a value of {}, and a "
         "load cannot blank a value. Pass --skip-empty to keep such values, or remove the node "
         "first.",
         table.name(), column.column() + 1, with_commas(features.rows_before() + rows[row] + 1),
         type.id_kind == IdKind::string ? "" : ", " + format_key(*key, type.id_kind) + ",",
         quote(column.name()));
  }
}

void HandedRows::add(const TableFeatures& features, std::span<const Key> keys,
                     std::span<const std::uint64_t> rows) {
  const std::size_t first = keys_.size();
  keys_.insert(keys_.end(), keys.begin(), keys.end());
  is_late_blank_.resize(keys_.size());
  for (const FeatureColumn& column : features.columns()) {
    for (std::size_t i = 0; first > 0 && column.has_unset() && i < rows.size(); ++i) {
      if (!column.is_set(rows[i])) is_late_blank_[first + i] = true;
    }
  }
}

bool HandedRows::has_late_blank() const {
  if (std::ranges::adjacent_find(keys_, std::greater_equal()) == keys_.end()) return false;
  absl::flat_hash_set<Key> blank_later;
  for (std::size_t i = keys_.size(); i-- > 0;) {
    if (blank_later.contains(keys_[i])) return true;
    if (is_late_blank_[i]) blank_later.insert(keys_[i]);
  }
  return false;
}

}  // namespace shoal
