#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "runtime/core/control.hpp"
#include "runtime/core/packet.hpp"
#include "runtime/resources/settings.hpp"
#include "runtime/resources/survey.hpp"

namespace shoal {

// A vendor's devices. To add one, write devices/plugins/NAME.cpp with
//
//   std::unique_ptr<DevicePlugin> make_NAME_plugin(const Settings& settings);
//
// Every call has a time limit, and keeps the vendor's own code in a child process.

struct DeviceFacts {
  DeviceState state;
  bool is_cpu = false;  ///< It runs on the cores that the CPU path would use.
};

/// What a device is programmed with.
struct KernelImage {
  Buffer bytes;
  std::filesystem::path file = {};  ///< Empty for source text.
  std::string sha256 = {};

  [[nodiscard]] static KernelImage of(Buffer bytes, std::filesystem::path file = {});
};

/// A place in a buffer on a device.
struct DeviceRange {
  std::uint64_t id = 0;
  std::uint64_t buffer_bytes = 0;
  std::uint64_t offset = 0;
};

/// One run of a kernel. Its arguments are `resident`, each of `inputs`, the output, and `scalars`.
/// A driver may ignore `resident_id` and `next`, which only spare it copies.
struct KernelRun {
  std::string kernel;
  Buffer resident;
  std::uint64_t resident_id = 0;  ///< Unless it is 0, the same id always has the same bytes.
  Columns inputs = {};
  std::uint64_t output_bytes = 0;
  std::vector<std::uint32_t> scalars = {};
  std::vector<std::uint64_t> work_items = {};
  DeviceRange next = {};  ///< If it has an id, the output is this part of a later `resident`.
};

/// One device. One thread uses it, and drops it after any failure.
class DeviceDriver {
 public:
  virtual ~DeviceDriver() = default;

  /// Throws unless the device works.
  virtual void diagnose(Control& control) = 0;
  virtual void program(const KernelImage& image, Control& control) = 0;

  /// The size of the largest argument, such that five of them fit on the device.
  [[nodiscard]] virtual std::uint64_t buffer_bytes_max(Control& control) = 0;
  [[nodiscard]] virtual Buffer run(const KernelRun& run, Control& control) = 0;

  /// Drops whatever runs have left on the device.
  virtual void free_memory(Control& /*control*/) {}
};

class DevicePlugin {
 public:
  virtual ~DevicePlugin() = default;

  /// The resource that its devices count as, and its section of the settings.
  [[nodiscard]] virtual std::string kind() const = 0;

  /// Whether to look for its devices when the settings name none.
  [[nodiscard]] virtual bool is_likely() const = 0;
  [[nodiscard]] virtual std::vector<DeviceFacts> discover(Control& control) const = 0;
  [[nodiscard]] virtual std::unique_ptr<DeviceDriver> open(const DeviceState& device) const = 0;
};

}  // namespace shoal
