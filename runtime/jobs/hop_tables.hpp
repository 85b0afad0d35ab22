#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/cluster/waiting.hpp"
#include "runtime/core/file.hpp"
#include "runtime/jobs/row_order.hpp"

namespace shoal {

/// The input of one hop: a row of values, and perhaps a scale, for every node.
struct HopTable {
  RowOrder order;
  Buffer scales;
  Buffer values;
};

/// The tables that clients have sent a server, each until a minute after it was last renewed. They
/// are in files with no names, so they take only memory that the system can reclaim. Thread-safe.
class HopTables {
 public:
  static constexpr std::size_t tables_max = 64;

  /// If it `shares` them, a table that comes whole is used where it is.
  HopTables(std::filesystem::path directory, bool shares)
      : directory_(std::move(directory)), shares_(shares) {}

  void take(wire::TablePiece::Reader piece, const Columns& columns, Seconds now);
  void expire(Seconds now);

  /// Throws Errc::not_found unless it has all of it.
  [[nodiscard]] std::shared_ptr<const HopTable> find(std::uint64_t id) const;

 private:
  struct Entry {
    Seconds renewed_at{0};
    std::shared_ptr<const HopTable> table;

    std::mutex filling;  // Guards the rest.
    std::uint64_t rows = 0;
    std::vector<std::shared_ptr<File>> files;
  };

  [[nodiscard]] std::optional<Columns> fill(Entry& entry, wire::TablePiece::Reader piece,
                                            const Columns& columns) const;

  std::filesystem::path directory_;
  bool shares_;
  mutable std::mutex mutex_;
  std::map<std::uint64_t, std::shared_ptr<Entry>> entries_;
};

}  // namespace shoal
