#include "runtime/graph/reader_cache.hpp"

namespace shoal {

ReaderCache::Entry::Entry(const Pieces& pieces) {
  for (const Layer* piece : pieces) {
    for_each_column(*piece, [&](const Column& column) {
      const Segment* segment = column.extent()->segment().get();
      is_verified = is_verified && column.extent()->verified();
      if (segment->file && std::ranges::count(files, segment) == 0) files.push_back(segment);
    });
  }
}

const std::shared_ptr<const void>& ReaderCache::Entry::use() const {
  for (const Segment* file : files) file->require_whole();
  return reader;
}

std::pair<std::shared_ptr<const ReaderCache::Entry>, bool> ReaderCache::look_up(
    const TableId& id, std::size_t keys, std::size_t partitions) {
  const std::scoped_lock lock(mutex_);
  Table& table = tables_[id];
  table.cost += keys + 8;
  // A view of a column that was not all verified stays slower, so it is renewed now and then.
  const bool wants_new = table.entry ? !table.entry->is_verified && table.cost >= 64 * partitions
                                     : table.cost >= 2 * partitions;
  if (wants_new) table.cost = 0;
  return {table.entry, wants_new};
}

}  // namespace shoal
