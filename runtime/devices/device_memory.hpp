#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "runtime/core/range_set.hpp"
#include "runtime/devices/plugin.hpp"

namespace shoal {

/// What a device has to do for one run. See DeviceRequest.Launch in messages/resources.capnp.
struct KernelLaunch {
  KernelRun run;
  std::vector<std::uint64_t> drops = {};
  std::vector<DeviceRange> uploads = {};
  Columns columns = {};  ///< One for each upload.
  std::vector<std::uint64_t> arguments = {};
};

/// Tracks the buffers that runs have left on a device, so that nothing is copied to it twice. An
/// input is known by a hash of its bytes. It does no I/O.
class DeviceMemory {
 public:
  /// Makes room within `bytes_max` by dropping the buffers that were used longest ago. If the
  /// launch fails, this must be cleared.
  [[nodiscard]] KernelLaunch prepare(const KernelRun& run, std::uint64_t bytes_max);
  void clear() { *this = {}; }
  [[nodiscard]] bool empty() const { return buffers_.empty(); }

 private:
  struct Held {
    std::uint64_t bytes = 0;
    std::uint64_t last_run = 0;
    RangeSet filled = {};
  };

  Held& use(std::uint64_t id, std::uint64_t bytes);
  void pass(std::uint64_t id, const Buffer& bytes, KernelLaunch& launch);

  std::map<std::uint64_t, Held> buffers_;
  std::uint64_t bytes_ = 0;
  std::uint64_t runs_ = 0;
};

}  // namespace shoal
