#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "runtime/core/extent.hpp"

namespace shoal {

/// Typed access to a column, for the length of one call. Values are verified as they are read;
/// once the whole column is, that costs one well-predicted branch.
template <class T>
class ColumnView {
 public:
  ColumnView() = default;
  explicit ColumnView(const Extent& extent)
      : data_(reinterpret_cast<const T*>(extent.unverified_data())),
        unverified_(extent.verified() ? nullptr : &extent) {
    extent.segment()->require_whole();
  }

  [[nodiscard]] bool empty() const { return data_ == nullptr; }
  /// Whether some of it may still be on the disk.
  [[nodiscard]] bool may_fetch() const { return unverified_ != nullptr; }

  [[nodiscard]] const T* range(std::size_t first, std::size_t count) const {
    if (unverified_ != nullptr) [[unlikely]] {
      unverified_->verify(first * sizeof(T), count * sizeof(T));
    }
    return data_ + first;
  }

  [[nodiscard]] const T& operator[](std::size_t i) const { return *range(i, 1); }

  /// From the disk. For this and the next, `i` may be out of range, and the column empty.
  void start_fetching(std::size_t i) const {
    if (unverified_ != nullptr) unverified_->start_fetching(i * sizeof(T));
  }

  void prefetch(std::size_t i) const {
    const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(data_) + i * sizeof(T);
    prefetch_line(reinterpret_cast<const void*>(address));  // NOLINT(performance-no-int-to-ptr)
  }

 private:
  const T* data_ = nullptr;
  const Extent* unverified_ = nullptr;
};

/// An immutable array. Copies share it, and keep its segment alive.
class Column {
 public:
  Column() = default;
  explicit Column(std::shared_ptr<const Extent> extent) : extent_(std::move(extent)) {}
  explicit Column(const Buffer& buffer) : Column(buffer.read_only(), buffer.size()) {}

  template <class T>
  explicit Column(std::vector<T> values) {
    if (values.empty()) return;
    const auto owner = std::make_shared<std::vector<T>>(std::move(values));
    const auto bytes = std::as_bytes(std::span(*owner));
    *this = Column({owner, bytes.data()}, bytes.size());
  }

  /// Null if the column is empty.
  [[nodiscard]] const Extent* extent() const { return extent_.get(); }
  [[nodiscard]] bool empty() const { return !extent_; }
  [[nodiscard]] bool is_stored() const { return !extent_ || extent_->segment()->id != 0; }
  [[nodiscard]] std::uint64_t bytes() const { return extent_ ? extent_->size() : 0; }

  /// The same column, for reading most of it once. Its blocks are verified again, and what is read
  /// from it is valid only while it lives.
  [[nodiscard]] Column unverified() const;

  /// Throws Errc::damaged unless all of it is as it was written, even if it passed before.
  void verify_again() const;

  template <class T>
  [[nodiscard]] ColumnView<T> view() const {
    return extent_ ? ColumnView<T>(*extent_) : ColumnView<T>();
  }

  /// Verifies the whole column and returns it.
  template <class T>
  [[nodiscard]] std::span<const T> all() const {
    const std::size_t count = bytes() / sizeof(T);
    return {view<T>().range(0, count), count};
  }

 private:
  Column(std::shared_ptr<const std::byte> bytes, std::size_t size);

  std::shared_ptr<const Extent> extent_;
};

}  // namespace shoal
