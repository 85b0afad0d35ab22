#pragma once

#include <span>

#include "runtime/core/int8_rows.hpp"
#include "runtime/graph/schema.hpp"

namespace shoal {

/// Fills a buffer with rows that lie scattered in memory. This is the loop that bounds a loader
/// with features, and it is bound by memory bandwidth.
class RowCopier {
 public:
  RowCopier(const Buffer& target, std::size_t row_bytes);

  /// Takes stored rows of `feature`, and widens them unless `target` has the stored type.
  RowCopier(const Array& target, const Feature& feature);

  /// Copies the next rows.
  void append(std::span<const char* const> rows);

  /// Makes this row of the target the next.
  void seek(std::size_t row) { next_ = first_ + row * row_bytes_; }

  /// Makes the buffer complete, and visible to other threads.
  void finish();

 private:
  char* first_;
  char* next_ = first_;
  std::size_t row_bytes_;
  bool streaming_;
  bool staging_;
  WidenRow widen_ = nullptr;
  std::size_t width_ = 0;
};

}  // namespace shoal
