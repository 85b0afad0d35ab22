#pragma once

#include <string>
#include <string_view>

#include "runtime/graph/schema.hpp"

// Features that are bfloat16, or stored as int8. NumPy's files have neither, so they leave a graph
// as float32, which loses nothing.

namespace shoal {

[[nodiscard]] inline bool is_narrow(const Feature& feature) {
  return feature.is_int8 || feature.type.dtype == DType::bfloat16;
}

/// The type of a feature's values in an export or a restore.
[[nodiscard]] inline ValueType exported_type(const Feature& feature) {
  return is_narrow(feature) ? ValueType{DType::float32, feature.type.shape} : feature.type;
}

/// A stored row in the exported type. The result may lie in `room`.
[[nodiscard]] std::string_view exported_row(const Feature& feature, std::string_view stored,
                                            std::string& room);

/// Writes floats as a narrow feature stores them. False if it is int8, and one is not finite.
[[nodiscard]] bool store_row(const Feature& feature, std::span<const float> values, char* row);

}  // namespace shoal
