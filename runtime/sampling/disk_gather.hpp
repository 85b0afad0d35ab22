#pragma once

#include <functional>

#include "runtime/caching/disk_cache.hpp"
#include "runtime/core/row_reads.hpp"
#include "runtime/core/time.hpp"
#include "runtime/sampling/locator.hpp"
#include "runtime/sampling/row_copy.hpp"

namespace shoal {

/// What one thread's reads from the disk reuse.
struct DiskReads {
  std::shared_ptr<DiskCache> cache = {};  ///< Null for a pass over all rows, which would gain none.
  PageReader pages = {};
  std::shared_ptr<const UpcomingRows> upcoming = {};  ///< Set while a loader's `batch` is made.
  std::uint64_t batch = 0;
  Seconds spent{0};  ///< In all reads so far.
};

/// A feature that is too large to map, whose rows are read from its files and kept in a cache.
class DiskTable {
 public:
  /// Whether a table with some of these `pieces` is to be read so. Those that are mapped then take
  /// at most an eighth of the memory together.
  [[nodiscard]] static bool suits(const Snapshot& snapshot, const TableId& id,
                                  const std::vector<const Layer*>& pieces);

  DiskTable(const Snapshot& snapshot, const TableId& id, const std::vector<const Layer*>& pieces);

  /// Whether it reads that piece. Small ones are mapped.
  [[nodiscard]] bool reads(std::uint32_t piece) const { return columns_[piece] != nullptr; }

  /// Copies the row of each key, at its location. `mapped` gives the rows that it does not read.
  void gather(std::span<const Key> keys, const Locator& locator,
              const std::function<const char*(Key, Location)>& mapped, RowCopier& to,
              DiskReads& disk, Control& control) const;

 private:
  /// Returns the rows that the cache lacks.
  [[nodiscard]] std::vector<DiskRow> copy_at_hand(
      std::span<const Key> keys, const Locator& locator,
      const std::function<const char*(Key, Location)>& mapped, const RowCache* cache, RowCopier& to,
      Control& control) const;

  TableId id_;
  std::string name_;
  std::size_t row_bytes_;
  std::uint64_t rows_;
  std::vector<const Extent*> columns_;  // For each piece, as is the next.
  std::vector<RowVersion> versions_;
};

}  // namespace shoal
