#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/control.hpp"
#include "runtime/matrix/piece.hpp"

namespace shoal {

/// What happens to a cell that two workers set to different values.
enum class OnConflict : std::uint8_t { error, first, last, min, max };

inline constexpr std::array<std::string_view, 5> conflict_rule_names{"error", "first", "last",
                                                                     "min", "max"};

[[nodiscard]] std::string_view name_of(OnConflict rule);
[[nodiscard]] OnConflict conflict_rule_named(std::string_view name);

/// Each worker's part is its own copy of an original matrix, zero wherever it has no value. A cell
/// that differs from the original's is a change; NaN equals NaN, and 0 equals -0. The functions are
/// called from any thread.
struct MergeRules {
  static constexpr std::uint64_t original = 0;  ///< Workers' parts count from 1.

  /// Adds each change's difference from the original, in order of part, so that nothing conflicts.
  bool accumulate = false;
  OnConflict on_conflict = OnConflict::error;
  std::uint64_t parts = 0;  ///< Needed with an original.

  /// None drops the source's pieces. By default a source is a part.
  std::function<std::optional<std::uint64_t>(std::uint64_t source)> part_of = {};
  std::function<std::string(std::uint64_t part)> name_of = {};

  /// Whether a cell that a part lists twice is their sum. Otherwise the two must be equal.
  std::function<bool(std::uint64_t part)> sums_repeats = {};

  /// Reads the values that a reference of this shape points to: once, unless the merge fails.
  std::function<MatrixBlock(const Buffer& reference, const Area& window, BufferPool&)> fetch = {};

  /// Called once every value has been read, before the result is complete. It may refuse it.
  std::function<void()> verify = {};
};

struct CombineTools {
  std::function<Buffer(const Piece&)> bytes_of;
  BufferPool& pool;
  Control& control;
};

/// Folds one tile's pieces into its result, holding one part's at a time. The order of `pieces`
/// makes no difference. Throws Errc::conflict, naming the cell and both workers.
[[nodiscard]] MatrixBlock combine(const Area& tile, std::vector<Piece> pieces,
                                  const MergeRules& rules, const CombineTools& tools);

}  // namespace shoal
