#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>

namespace shoal {

inline constexpr std::size_t mebibyte = std::size_t{1} << 20;
inline constexpr std::size_t huge_page_bytes = 2 * mebibyte;
inline constexpr std::size_t cache_line_bytes = 64;

constexpr std::size_t round_up(std::size_t value, std::size_t unit) {
  return (value + unit - 1) / unit * unit;
}

[[nodiscard]] constexpr std::uint64_t divide_up(std::uint64_t value, std::uint64_t unit) {
  return value / unit + (value % unit == 0 ? 0 : 1);
}

template <class T>
[[nodiscard]] std::string_view chars_of(std::span<T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

/// Asks for a line to be put in the second-level cache, which can await more misses than the first.
inline void prefetch_line(const void* address) {
  __builtin_prefetch(address, 0, 2);
  asm volatile("");  // g++ deletes a loop or a call that holds nothing but the built-in.
}

/// The same for the first-level cache, which is better for a line that will soon be written, or
/// that is likely to be in the third.
inline void prefetch_near(const void* address) {
  __builtin_prefetch(address, 0, 3);
  asm volatile("");
}

/// Asks for one line in each `cache_line_bytes`, which may leave out the last of a range.
inline void prefetch_lines(const void* first, std::size_t bytes) {
  for (std::size_t line = 0; line < bytes; line += cache_line_bytes)
    prefetch_line(static_cast<const char*>(first) + line);
}

/// Uninitialised memory, aligned to a cache line. Copies share it; the last one frees it.
class Buffer {
 public:
  Buffer() = default;
  Buffer(std::shared_ptr<std::byte> memory, std::size_t size)
      : memory_(std::move(memory)), size_(size) {}

  /// Large buffers ask for huge pages: random access to small pages is bound by TLB misses.
  [[nodiscard]] static Buffer allocate(std::size_t bytes);

  template <class T>
  [[nodiscard]] static Buffer of(std::size_t count) {
    return allocate(count * sizeof(T));
  }

  [[nodiscard]] static Buffer copy_of(std::string_view bytes) {
    Buffer buffer = allocate(bytes.size());
    bytes.copy(buffer.as<char>().data(), bytes.size());
    return buffer;
  }

  template <class T>
  [[nodiscard]] static Buffer copy_of(std::span<T> values) {
    return copy_of(chars_of(values));
  }

  [[nodiscard]] std::byte* data() const { return memory_.get(); }
  [[nodiscard]] std::string_view chars() const { return {as<char>().data(), size_}; }
  [[nodiscard]] std::size_t size() const { return size_; }

  [[nodiscard]] std::shared_ptr<const std::byte> read_only() const { return memory_; }

  /// A part that shares the memory.
  [[nodiscard]] Buffer slice(std::size_t first, std::size_t bytes) const {
    return {{memory_, data() + first}, bytes};
  }

  template <class T>
  [[nodiscard]] std::span<T> as() const {
    return {reinterpret_cast<T*>(data()), size_ / sizeof(T)};
  }

 private:
  std::shared_ptr<std::byte> memory_;
  std::size_t size_ = 0;
};

/// A growable array for hot loops: unlike a vector, it leaves new elements uninitialised.
template <class T>
class Scratch {
 public:
  /// Makes room for `count` elements past the end and returns the first. The size is unchanged.
  T* room_for(std::size_t count) {
    const std::size_t needed = (size_ + count) * sizeof(T);
    if (needed > buffer_.size()) {
      Buffer larger = Buffer::allocate(std::max(needed, 2 * buffer_.size()));
      std::copy_n(data(), size_, larger.as<T>().data());
      buffer_ = std::move(larger);
    }
    return data() + size_;
  }

  /// Adds `count` elements and returns them.
  std::span<T> extend(std::size_t count) {
    T* first = room_for(count);
    size_ += count;
    return {first, count};
  }

  void push_back(T value) { extend(1)[0] = value; }
  void append(std::span<const T> values) {
    std::ranges::copy(values, extend(values.size()).begin());
  }

  /// Discards the contents and returns `count` elements.
  std::span<T> reset(std::size_t count = 0) {
    size_ = 0;
    return extend(count);
  }

  [[nodiscard]] T* data() const { return buffer_.as<T>().data(); }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::span<T> span() const { return {data(), size_}; }

 private:
  Buffer buffer_;
  std::size_t size_ = 0;
};

}  // namespace shoal
