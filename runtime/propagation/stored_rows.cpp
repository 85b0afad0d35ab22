#include "runtime/propagation/stored_rows.hpp"

#include <algorithm>
#include <array>

namespace shoal {

StoredRows::StoredRows(const Snapshot& snapshot, const TableId& feature, std::size_t row_bytes,
                       std::size_t offset)
    : partitioner_(snapshot.partitioner()),
      pieces_(pieces_of(snapshot, feature)),
      locator_(snapshot, pieces_),
      row_bytes_(row_bytes),
      offset_(offset) {
  const bool is_plain = locator_.is_plain() && std::ranges::all_of(pieces_, [](const Layer* piece) {
                          return piece->index.present.empty();
                        });
  for (const Layer* piece : pieces_) {
    values_.push_back(piece->values.view<char>());
    if (!is_plain) continue;
    plain_.push_back({piece->values.all<char>().data(),
                      partitioner_.place(piece->index.min_key).quotient, piece->index.rows});
  }
}

bool StoredRows::find(std::span<const Key> keys, const char** rows) const {
  if (!plain_.empty()) {
    const Partitioner partitioner = partitioner_;
    const PlainRows* const plain = plain_.data();
    for (const std::size_t bytes = row_bytes_, offset = offset_; const Key key : keys) {
      const auto [quotient, partition] = partitioner.place(key);
      const std::uint64_t row = quotient - plain[partition].first_quotient;
      if (row >= plain[partition].rows) [[unlikely]]
        return false;
      *rows++ = plain[partition].values + row * bytes + offset;
    }
    return true;
  }
  std::array<Location, block_keys> locations;
  for (std::size_t first = 0; first < keys.size(); first += block_keys) {
    const auto block = block_at(keys, first);
    locator_.locate(block, locations.data());
    for (const auto [piece, row] : std::span(locations).first(block.size())) {
      if (row == no_row) return false;
      *rows++ = values_[piece].range(row * row_bytes_, row_bytes_) + offset_;
    }
  }
  return true;
}

}  // namespace shoal
