#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "runtime/graph/partition.hpp"

namespace shoal {

/// Keeps what reads of one snapshot have set up for each table. A small sample of many types would
/// otherwise spend most of its time on a view of each column of each partition. Thread-safe.
class ReaderCache {
 public:
  using Pieces = std::vector<const Layer*>;

  /// The table's reader for so many keys, or null while readers of only their partitions have cost
  /// less than one of all would. Each table has one kind of Reader.
  template <class Reader>
  [[nodiscard]] std::shared_ptr<const Reader> get(const TableId& id, std::size_t keys,
                                                  std::size_t partitions, const auto& all_pieces,
                                                  const auto& make) {
    const auto [entry, wants_new] = look_up(id, keys, partitions);
    if (!wants_new) return entry ? std::static_pointer_cast<const Reader>(entry->use()) : nullptr;
    const Pieces pieces = all_pieces();
    const auto made = std::make_shared<Entry>(pieces);
    const auto reader = std::make_shared<const Reader>(make(pieces));
    made->reader = reader;
    const std::scoped_lock lock(mutex_);
    if (tables_.size() <= tables_max) tables_[id].entry = made;
    return reader;
  }

 private:
  static constexpr std::size_t tables_max = 1024;

  struct Entry {
    explicit Entry(const Pieces& pieces);
    /// Throws if a file has been cut short, as making the reader would.
    [[nodiscard]] const std::shared_ptr<const void>& use() const;

    std::shared_ptr<const void> reader;
    std::vector<const Segment*> files;
    bool is_verified = true;
  };

  struct Table {
    std::shared_ptr<const Entry> entry;
    std::uint64_t cost = 0;  // Of the reads since it was made, in keys.
  };

  [[nodiscard]] std::pair<std::shared_ptr<const Entry>, bool> look_up(const TableId& id,
                                                                      std::size_t keys,
                                                                      std::size_t partitions);

  std::mutex mutex_;
  std::map<TableId, Table> tables_;
};

}  // namespace shoal
