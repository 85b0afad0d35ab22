#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "runtime/formats/load_options.hpp"
#include "runtime/formats/records.hpp"

namespace shoal {

/// What a column is for, as far as its name tells.
enum class Role : std::uint8_t { source, destination, weight, time, id, row_number };

/// Whether a header cell is a usual name for the role, in any case and punctuation.
[[nodiscard]] bool names_role(std::string_view name, Role role);

enum class TableKind : std::uint8_t { edges, nodes };

struct SampleRow {
  std::uint64_t line = 0;
  std::vector<std::string> cells;
};

/// The shape of a text table.
struct Layout {
  Dialect dialect;
  std::vector<std::string> header;  ///< Empty if there is none.
  std::uint64_t first_line = 1;     ///< Data starts here or later.
  std::size_t title_rows = 0;       ///< Rows above the header or the data that are neither.
  std::size_t width = 0;            ///< Up to the last column in use.
  std::vector<SampleRow> sample;    ///< The first rows of data, each padded to `width`.
};

/// Works out the layout from the start of the input, which stays unread.
/// Throws Errc::ambiguous_input, naming a flag, rather than guess.
[[nodiscard]] Layout detect_layout(Input& input, TableKind kind, const LoadOptions& options);

}  // namespace shoal
