#pragma once

#include <functional>

#include "runtime/formats/records.hpp"

// The first rows of a text, from which the form of a table or a matrix is worked out. The input
// stays unread.

namespace shoal {

inline constexpr std::size_t sample_bytes = std::size_t{1} << 20;
inline constexpr std::size_t sample_rows_max = 2000;

struct SampleRow {
  std::uint64_t line = 0;
  std::vector<std::string> cells;
};

using SampleRows = std::vector<SampleRow>;

/// Up to its last cell that is not empty.
[[nodiscard]] std::size_t filled_width(const SampleRow& row);
[[nodiscard]] bool is_number(const SampleRow& row, std::size_t column);

/// Stops at a row that does not split, which the real read will report.
[[nodiscard]] SampleRows split_sample(Input& input, const Dialect& dialect);

/// The commonest number of cells, and how many rows have it. A tie goes to the later rows.
[[nodiscard]] std::pair<std::size_t, std::size_t> usual_width(const SampleRows& rows);

/// What the caller can tell of a row, if anything.
struct RowHints {
  std::function<bool(const SampleRow&)> is_header = {};
  std::function<bool(const SampleRow&)> is_ignored = {};
};

/// Prefers the separator under which there is a known header, then the one under which rows start
/// with two numbers, then the one that splits most rows alike. A comma if none splits them.
[[nodiscard]] char detect_separator(Input& input, Dialect dialect, const RowHints& hints);

}  // namespace shoal
