#pragma once

#include <optional>
#include <string>

#include "runtime/graph/schema.hpp"

// One value of a feature as text: its numbers in C order with spaces between, or the string itself.

namespace shoal {

/// "true" or "false", in lower, upper or title case.
[[nodiscard]] std::optional<bool> parse_boolean(std::string_view text);

/// Replaces `bytes` with the packed value. False if the text has the wrong number of elements, or
/// one that the dtype cannot hold.
[[nodiscard]] bool parse_feature_text(std::string_view text, const ValueType& type,
                                      std::string& bytes, bool decimal_comma = false);

/// The shortest text that parses back to the same value.
[[nodiscard]] std::string format_feature_text(std::string_view bytes, const ValueType& type);

/// From "x=float32[3,4]" or "label=int64".
[[nodiscard]] Feature parse_declaration(std::string_view text);

}  // namespace shoal
