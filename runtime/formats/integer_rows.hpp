#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace shoal {

/// The fast path for the commonest large file. Removes rows from the front of `text` while each is
/// `width` cells of 1 to 16 digits with no leading zero, one `separator` between them and LF or
/// CRLF after. Writes their values to `cells` until that is full, and returns how many rows.
/// Anything else, and the last few bytes, it leaves for the general reader.
std::size_t take_integer_rows(std::string_view& text, char separator, std::size_t width,
                              std::span<std::uint64_t> cells);

}  // namespace shoal
