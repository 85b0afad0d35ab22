#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/formats/text_sample.hpp"
#include "runtime/tables/table_source.hpp"

namespace shoal {

enum class TableKind : std::uint8_t { edges, nodes };

/// The shape of a text table.
struct Layout {
  Dialect dialect;
  bool is_sheet = false;             ///< Its dialect is then none of the user's doing.
  std::vector<std::string> header;   ///< Empty if there is none.
  bool header_is_guessed = false;    ///< It is a comment with none of the usual names.
  std::uint64_t first_line = 1;      ///< Data starts here or later.
  std::size_t title_rows = 0;        ///< Rows above the header or the data that are neither.
  std::size_t width = 0;             ///< Up to the last column in use.
  std::vector<std::string> remarks;  ///< The first few comments above all rows.
  std::vector<SampleRow> sample;     ///< The first rows of data, each of `width` cells.
};

/// Works out the layout from the start of the input, which stays unread.
/// Throws Errc::ambiguous_input, naming a flag, rather than guess.
[[nodiscard]] Layout detect_layout(Input& input, TableKind kind, const LoadOptions& options);

/// Fills the layout's sample from its first line on.
void take_sample(Input& input, Layout& layout);

/// The line where the input's data starts, if it could go on from a table with the layout
/// `earlier`: it has that header, or none and rows like those.
[[nodiscard]] std::optional<std::uint64_t> continue_layout(Input& input, const Layout& earlier,
                                                           TableKind kind,
                                                           const LoadOptions& options);

}  // namespace shoal
