#pragma once

#include <cstdint>
#include <string>

#include "runtime/cluster/calls.hpp"
#include "runtime/core/array.hpp"

namespace shoal {

enum class Norm : std::uint8_t { gcn, mean, sum };
enum class DeviceChoice : std::uint8_t { cpu, faster, opencl, fpga };

/// One task of a hop. messages/jobs.capnp describes the fields.
struct HopTask {
  std::string job;
  std::uint64_t version = 0;
  std::uint32_t edge_type = 0;
  std::uint64_t table = 0;
  std::int32_t feature = -1;
  std::uint32_t width = 0;
  DType dtype = DType::float32;
  Norm norm = Norm::gcn;
  DeviceChoice device = DeviceChoice::cpu;

  [[nodiscard]] std::size_t row_bytes() const {
    return table == 0 ? sizeof(std::uint64_t) : width * size_of(dtype);
  }

  void write(wire::HopTask::Builder out) const;
  [[nodiscard]] static HopTask read(wire::HopTask::Reader in);
};

}  // namespace shoal
