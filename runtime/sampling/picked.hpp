#pragma once

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <cstdint>

// Four ways to remember which positions of a list were picked. They give the same answers, so
// the choice among them never changes a sample.

namespace shoal {

/// For lists of up to 64 edges.
class PickedBits {
 public:
  [[nodiscard]] bool contains(std::uint64_t position) const { return (bits_ >> position & 1) != 0; }
  void add_if(bool wanted, std::uint64_t position) { bits_ |= std::uint64_t{wanted} << position; }

 private:
  std::uint64_t bits_ = 0;
};

/// For few picks from a long list.
class PickedFew {
 public:
  static constexpr std::size_t capacity = 48;

  [[nodiscard]] bool contains(std::uint64_t position) const {
    // The filter spares nearly every search, and with it a mispredicted loop exit.
    return filter_.contains(position % 64) &&
           std::find(positions_.begin(), positions_.begin() + count_, position) !=
               positions_.begin() + count_;
  }

  void add_if(bool wanted, std::uint64_t position) {
    filter_.add_if(wanted, position % 64);
    positions_[count_] = position;
    count_ += wanted ? 1 : 0;
  }

 private:
  PickedBits filter_;
  std::size_t count_ = 0;
  std::array<std::uint64_t, capacity> positions_;
};

/// For more picks, from a list whose bits are quick to clear.
class PickedBitmap {
 public:
  static constexpr std::size_t capacity = 32768;

  explicit PickedBitmap(std::uint64_t degree) {
    std::fill_n(words_.begin(), (degree + 63) / 64, 0);
  }

  [[nodiscard]] bool contains(std::uint64_t position) const {
    return (words_[position / 64] >> position % 64 & 1) != 0;
  }
  void add_if(bool wanted, std::uint64_t position) {
    words_[position / 64] |= std::uint64_t{wanted} << position % 64;
  }

 private:
  std::array<std::uint64_t, capacity / 64> words_;
};

class PickedMany {
 public:
  explicit PickedMany(std::uint64_t count) { set_.reserve(count); }

  [[nodiscard]] bool contains(std::uint64_t position) const { return set_.contains(position); }

  void add_if(bool wanted, std::uint64_t position) {
    if (wanted) set_.insert(position);
  }

 private:
  absl::flat_hash_set<std::uint64_t> set_;
};

/// Sampling with replacement remembers nothing.
struct PickedNone {
  [[nodiscard]] static bool contains(std::uint64_t /*position*/) { return false; }
  static void add_if(bool /*wanted*/, std::uint64_t /*position*/) {}
};

/// Calls `use` with the fastest empty set for `count` picks among `degree` positions.
template <class Use>
auto with_picked_set(std::uint64_t degree, std::uint64_t count, Use use) {
  if (degree <= 64) {
    PickedBits picked;
    return use(picked);
  }
  if (count <= PickedFew::capacity) {
    PickedFew picked;
    return use(picked);
  }
  if (degree <= PickedBitmap::capacity) {
    PickedBitmap picked(degree);
    return use(picked);
  }
  PickedMany picked(std::min(count, degree));
  return use(picked);
}

}  // namespace shoal
