#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/graph/key.hpp"

namespace shoal {

/// The integer ids of some nodes, kept as far as is needed to tell whether they count from 0.
class NodeNumbers {
 public:
  void add(std::span<const Key> keys);
  /// Adds 0 to count - 1.
  void add_first(std::uint64_t count);

  /// A negative id is larger than the others.
  [[nodiscard]] std::optional<Key> largest() const { return largest_; }
  /// The first number below `end` that is known to be no node's id.
  [[nodiscard]] std::optional<Key> first_gap(Key end) const;

 private:
  static constexpr Key tracked_max = Key{1} << 27;  // 16 MiB of bits.

  std::uint64_t leading_ = 0;
  std::vector<bool> is_node_;
  std::optional<Key> largest_;
};

}  // namespace shoal
