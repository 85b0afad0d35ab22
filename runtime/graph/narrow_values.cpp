#include "runtime/graph/narrow_values.hpp"

#include "runtime/core/bfloat16.hpp"
#include "runtime/core/int8_rows.hpp"

namespace shoal {

std::string_view exported_row(const Feature& feature, std::string_view stored, std::string& room) {
  if (feature.is_coded()) {
    Categories::Code code = 0;
    std::memcpy(&code, stored.data(), sizeof code);
    return feature.categories[code];
  }
  if (!is_narrow(feature)) return stored;
  const std::size_t width = feature.type.width();
  room.resize(width * sizeof(float));
  if (feature.is_int8) {
    row_widener(DType::float32, width)(stored.data(), width, room.data());
  } else {
    round_to_floats(stored, DType::bfloat16, reinterpret_cast<std::byte*>(room.data()),
                    DType::float32);
  }
  return room;
}

bool store_row(const Feature& feature, std::span<const float> values, char* row) {
  if (feature.is_int8) return quantize_row(values, row);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const BFloat16 value(values[i]);
    std::memcpy(row + i * sizeof value, &value, sizeof value);
  }
  return true;
}

}  // namespace shoal
