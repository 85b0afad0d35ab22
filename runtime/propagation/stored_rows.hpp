#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/sampling/locator.hpp"

namespace shoal {

/// Finds a feature's rows where they are stored, in a snapshot that has every partition. Valid
/// while that is.
class StoredRows {
 public:
  /// It points `offset` bytes into each row.
  StoredRows(const Snapshot& snapshot, const TableId& feature, std::size_t row_bytes,
             std::size_t offset);

  /// False if a key has no value.
  [[nodiscard]] bool find(std::span<const Key> keys, const char** rows) const;

 private:
  /// One partition's rows, if its keys are consecutive.
  struct PlainRows {
    const char* values;
    std::uint64_t first_quotient;
    std::uint64_t rows;
  };

  Partitioner partitioner_;
  std::vector<const Layer*> pieces_;
  Locator locator_;
  std::size_t row_bytes_;
  std::size_t offset_;
  std::vector<ColumnView<char>> values_;
  std::vector<PlainRows> plain_;  // Set if every partition is such, and has no overlay.
};

}  // namespace shoal
