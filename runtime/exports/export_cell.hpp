#pragma once

#include <string>
#include <string_view>

#include "runtime/core/array.hpp"

// The cells of an export's tables. An empty one has no value. Text that could not stand in a cell
// as it is, or that a spreadsheet would take for a formula, follows an apostrophe and has C's
// escapes.

namespace shoal {

/// Whether a spreadsheet would compute something for it, as it would not for "-5" or "@ann".
[[nodiscard]] bool runs_as_formula(std::string_view text);

/// In quotes, if it would not read back without.
[[nodiscard]] std::string csv_cell(const std::string& text);

/// One value's cell, with any quotes.
[[nodiscard]] std::string export_cell(std::string_view bytes, const ValueType& type);

/// The reverse, from a cell that has lost its quotes. False if it is no value of the type.
[[nodiscard]] bool parse_export_cell(std::string_view cell, const ValueType& type,
                                     std::string& bytes);

}  // namespace shoal
