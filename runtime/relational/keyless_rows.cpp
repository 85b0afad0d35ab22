#include "runtime/relational/keyless_rows.hpp"

#include "runtime/core/error.hpp"
#include "runtime/sampling/locator.hpp"

namespace shoal {

KeylessRows::KeylessRows(const NodeType& nodes, bool is_new, std::uint64_t columns_hash,
                         LoadMode mode, const StoredTables& stored)
    : mode_(mode) {
  if (is_new || !nodes.table) return;
  next_row_ = nodes.table->next_row;
  has_other_columns_ = columns_hash != nodes.table->columns_hash;
  // Another write may have made nodes of higher numbers.
  const Buffer later = stored.nodes({.node_type = nodes.name, .any_order = true});
  const auto keys = later.as<Key>();
  std::ranges::sort(keys, std::greater());
  for (const Key key : keys) {
    if (static_cast<std::int64_t>(key) >= 0) next_row_ = std::max(next_row_, key + 1);
  }
  if (mode == LoadMode::append) return;
  stored_ = keys.size();
  for (std::size_t first = 0; first < keys.size(); first += 32 * block_keys) {
    const auto block = block_at(keys, first, 32 * block_keys);
    const auto found = stored.features(
        {nodes.name, {block.begin(), block.end()}, {row_hash_name}, std::int64_t{0}});
    const auto hashes = found[0].values.bytes.as<std::uint64_t>();
    for (std::size_t i = 0; i < block.size(); ++i) unmatched_[hashes[i]].push_back(block[i]);
  }
}

Key KeylessRows::key_for(std::uint64_t row_hash) {
  const auto found = unmatched_.find(row_hash);
  if (found == unmatched_.end() || found->second.empty()) return next_row_++;
  const Key key = found->second.back();
  found->second.pop_back();
  ++matched_;
  return key;
}

void KeylessRows::refuse_doubt(const std::string& table, bool is_whole) const {
  if (mode_ != LoadMode::upsert || matched_ == stored_ ||
      (matched_ == 0 && !is_whole && !has_other_columns_))
    return;
  fail(Errc::ambiguous_input,
       "Table {} has no key, and this load {}, so it is unclear which rows are new. Pass --mode "
       "replace if it has the whole table, or --mode append if it has only new rows.",
       quote(table),
       has_other_columns_
           ? "has other columns than the last"
           : fmt::format("repeats {} of its {}", with_commas(matched_), counted(stored_, "row")));
}

}  // namespace shoal
