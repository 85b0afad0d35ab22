#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "runtime/core/mix.hpp"

namespace shoal {

/// A node's id itself (the bits of an int64 or uint64), or the hash of its string id.
/// Edge features are keyed by edge id.
using Key = std::uint64_t;

/// Manifests store their names, so a name never changes.
enum class IdKind : std::uint8_t { int64, uint64, string };

inline constexpr std::array<std::string_view, 3> id_kind_names{"int64", "uint64", "string"};

[[nodiscard]] std::string_view name_of(IdKind kind);
[[nodiscard]] IdKind id_kind_named(std::string_view name);

/// XXH3 with no seed: a constant of the storage format.
[[nodiscard]] Key key_of(std::string_view id);

/// Refuses two different string ids with one key.
[[noreturn]] void fail_id_collision(std::string_view first, std::string_view second);

/// An integer id as the user wrote it.
[[nodiscard]] std::string format_key(Key key, IdKind kind);

inline constexpr std::uint32_t default_partitions = 127;
inline constexpr std::uint32_t partitions_max = 4096;

/// Divides keys by the number of partitions, with a multiplication.
class Partitioner {
 public:
  struct Place {
    std::uint64_t quotient;
    std::uint32_t partition;
  };

  explicit Partitioner(std::uint32_t count)
      : count_(count), reciprocal_(std::numeric_limits<std::uint64_t>::max() / count) {}

  [[nodiscard]] std::uint32_t count() const { return count_; }

  [[nodiscard]] Place place(Key key) const {
    const std::uint64_t estimate = scale(key, reciprocal_);  // Exact, or one too small.
    const std::uint64_t rest = key - estimate * count_;
    const bool short_by_one = rest >= count_;
    return {estimate + (short_by_one ? 1 : 0),
            static_cast<std::uint32_t>(short_by_one ? rest - count_ : rest)};
  }

 private:
  std::uint32_t count_;
  std::uint64_t reciprocal_;
};

}  // namespace shoal
