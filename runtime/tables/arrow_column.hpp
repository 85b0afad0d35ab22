#pragma once

#include <memory>
#include <string_view>

#include "runtime/tables/arrow_slots.hpp"
#include "runtime/tables/table_source.hpp"

namespace shoal {

/// Where some rows of Arrow data came from.
struct ArrowOrigin {
  std::string_view table;
  std::string_view column;
  std::uint64_t first_row = 0;
  std::shared_ptr<const void> memory;  ///< Keeps the buffers alive.
};

/// Some slots of an Arrow array as a column, which shares its memory where the layouts agree.
/// Dictionaries are looked up, lists of one length give a shape, and decimals become int64 or
/// float64. Throws, naming the type or the row, for what no feature can hold unchanged.
/// With no slots it reads only the schema, and `array` may be all zeros.
[[nodiscard]] ArrayColumn read_arrow_column(const ArrowSchema& schema, const ArrowArray& array,
                                            ArrowSlots slots, const ArrowOrigin& origin);

/// The value of `key` in the schema's metadata, or nothing.
[[nodiscard]] std::string_view arrow_metadata(const ArrowSchema& schema, std::string_view key);

}  // namespace shoal
