#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "runtime/devices/plugin.hpp"

namespace shoal {

/// The OpenCL C that device_sums runs. Compile it beforehand for a device that has no compiler.
[[nodiscard]] std::string_view aggregation_source();

/// Weighted sums of a table's rows, as RowSums, but by their numbers.
struct DeviceSums {
  Buffer table;
  std::uint64_t table_id = 0;  ///< The device keeps the table for later calls with the same id.
  std::size_t width = 0;
  std::span<const std::uint32_t> ends = {};
  std::span<const std::uint32_t> rows = {};
  std::span<const float> scales = {};
  float* out = nullptr;
  DeviceRange next = {};  ///< If it has an id, the sums are this part of that table.
};

/// Cuts the table, the sums and even one sum's terms into tiles that fit the device.
void sum_on_device(const DeviceSums& sums, DeviceDriver& device, Control& control);

}  // namespace shoal
