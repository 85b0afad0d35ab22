#pragma once

#include <array>
#include <optional>
#include <span>

#include "runtime/core/buffer.hpp"
#include "runtime/graph/key.hpp"

namespace shoal {

/// A hash table from keys to their places in an array. It holds a byte of each key's hash and not
/// the key, which makes it a third of the size, and size is speed.
class PlaceTable {
 public:
  /// Empties it, and makes room for `count` keys.
  void reset(std::size_t count);

  /// Writes the place of each key in `known`, appending those that are new.
  void place(std::span<const Key> keys, Scratch<Key>& known, std::uint32_t* places);

  [[nodiscard]] std::optional<std::uint32_t> find(Key key, const Key* known) const;

 private:
  struct alignas(cache_line_bytes) Bucket {
    static constexpr std::size_t capacity = 12;

    std::array<std::uint8_t, 15> tags;  // Those in use are not 0.
    std::uint8_t count;
    std::array<std::uint32_t, capacity> places;

    /// A bit for each entry with this tag.
    [[nodiscard]] std::uint32_t matches(std::uint8_t tag) const;
  };

  struct Home {
    Bucket* bucket;
    std::uint8_t tag;
  };

  [[nodiscard]] Home home_of(Key key) const;
  [[nodiscard]] Bucket* after(Bucket* bucket) const;
  /// The place of `key`, which becomes `next_place` if it is new.
  std::uint32_t insert(Key key, Home home, const Key* known, std::uint32_t next_place) const;

  Scratch<Bucket> buckets_;
};

}  // namespace shoal
