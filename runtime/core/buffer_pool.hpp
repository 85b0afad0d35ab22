#pragma once

#include <memory>

#include "runtime/core/buffer.hpp"

namespace shoal {

/// Reuses the memory of results: filling fresh pages costs more than the gather that fills them.
/// A buffer comes back when its last copy is dropped, and may outlive the pool. Thread-safe.
class BufferPool {
 public:
  /// Idle memory is kept up to this default_budget(), or four times the largest idle buffer if that
  /// is more.
  static constexpr std::size_t idle_bytes_max = std::size_t{512} << 20;

  BufferPool();

  [[nodiscard]] Buffer take(std::size_t bytes);

  template <class T>
  [[nodiscard]] Buffer copy_of(std::span<T> values) {
    Buffer buffer = take(values.size_bytes());
    std::ranges::copy(values, buffer.as<std::remove_const_t<T>>().begin());
    return buffer;
  }

  [[nodiscard]] std::size_t idle_bytes() const;

  /// Frees the idle memory.
  void clear();

 private:
  struct Shelf;
  std::shared_ptr<Shelf> shelf_;
};

}  // namespace shoal
