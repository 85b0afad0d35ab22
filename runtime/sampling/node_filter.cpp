#include "runtime/sampling/node_filter.hpp"

#include <string_view>

#include "runtime/sampling/gather.hpp"

namespace shoal {

NodeFilter::NodeFilter(Source& source, std::size_t node_type, const Condition& condition)
    : source_(source),
      table_{ValueTable::Kind::node_feature, node_type,
             source.schema().node_types[node_type].feature(condition.feature)},
      feature_(source.schema().node_types[node_type].features.items[table_.feature]) {
  const ValueType& type = feature_.type;
  if (feature_.is_int8 || type.row_bytes() != size_of(type.dtype)) {
    fail(Errc::type_mismatch, "Feature {} is {}, but nodes are chosen by one number or string.",
         quote(feature_.name), feature_.type_name());
  }
  for (const NamedFill& value : condition.values) {
    if (std::holds_alternative<std::string>(value.fill) != type.is_string()) {
      fail(Errc::type_mismatch, "Feature {} is {}, so compare it with {}.", quote(feature_.name),
           feature_.type_name(), type.is_string() ? "a string" : "a number");
    }
    try {
      wanted_.insert(fill_row(feature_, value.fill));
      if (value.fill == Fill(0.0) || value.fill == Fill(std::int64_t{0}))
        wanted_.insert({fill_row(feature_, 0.0), fill_row(feature_, -0.0)});
    } catch (const Error& error) {
      if (error.code() != Errc::type_mismatch) throw;  // No node has what its type cannot hold.
    }
  }
}

std::vector<Key> NodeFilter::apply(std::span<const Key> keys) const {
  const bool is_text = feature_.type.is_string();
  const auto matching = [&](std::span<const Key> some, const Fill& fill, const auto& matches) {
    const Array rows = source_.rows(table_, some, fill);
    const ArrayView values = rows.view();
    std::vector<Key> kept;
    for (std::size_t i = 0; i < some.size(); ++i) {
      if (matches(i, absl::string_view(values[i].data(), values[i].size())))
        kept.push_back(some[i]);
    }
    return kept;
  };
  const Fill fill = is_text ? Fill("") : Fill(std::int64_t{0});
  const std::string filled = fill_row(feature_, fill);
  std::vector<bool> may_be_unset;
  std::vector<Key> kept = matching(keys, fill, [&](std::size_t, absl::string_view value) {
    if (!wanted_.contains(value)) return false;
    may_be_unset.push_back(value == filled);
    return true;
  });
  if (!wanted_.contains(filled)) return kept;
  // A node with no value reads as two different fills.
  return matching(
      kept, is_text ? Fill("?") : Fill(std::int64_t{1}),
      [&](std::size_t i, absl::string_view value) { return !may_be_unset[i] || value == filled; });
}

}  // namespace shoal
