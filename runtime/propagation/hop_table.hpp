#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>

#include "runtime/core/file.hpp"
#include "runtime/core/range_set.hpp"

namespace shoal {

/// A matrix between two hops, on one server. Blocks of rows come in any order, and one that comes
/// again counts once. Thread-safe.
class HopTable {
 public:
  /// With a `directory`, it is kept there in a file with no name, and otherwise in memory.
  HopTable(std::uint64_t rows, std::size_t row_bytes, const std::filesystem::path& directory);

  [[nodiscard]] std::uint64_t rows() const { return rows_; }
  [[nodiscard]] std::size_t row_bytes() const { return row_bytes_; }
  [[nodiscard]] std::uint64_t memory_bytes() const { return file_ ? 0 : values_.size(); }

  void put(std::uint64_t first, const Buffer& block);

  // These throw Errc::not_found if it lacks some of the rows that they give.

  [[nodiscard]] const Buffer& whole() const;
  /// This leaves none of a file in this process's memory.
  [[nodiscard]] Buffer read(std::uint64_t first, std::uint64_t count) const;

  [[nodiscard]] const char* row(std::uint64_t number) const;

 private:
  void require(std::uint64_t first, std::uint64_t count) const;

  std::uint64_t rows_;
  std::size_t row_bytes_;
  std::shared_ptr<File> file_;
  Buffer values_;
  mutable std::mutex mutex_;
  RangeSet arrived_;
};

[[noreturn]] void fail_table_lost();

}  // namespace shoal
