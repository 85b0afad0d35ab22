#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "messages/resources.capnp.h"
#include "runtime/devices/device_memory.hpp"
#include "runtime/devices/tool.hpp"

namespace shoal {

/// An OpenCL device, through a shoal-opencl process of its own. Whatever the driver does there, the
/// worst that happens here is an error.
class OpenClDriver final : public DeviceDriver {
 public:
  struct Found {
    std::uint32_t platform = 0;
    std::uint32_t device = 0;
    std::string platform_name;
    std::string name;
    bool is_cpu = false;
    std::uint64_t buffer_bytes_max = 0;
  };

  struct Limits {
    Seconds call{120};
    std::uint64_t memory_bytes = ~std::uint64_t{0};

    /// From `call-timeout` and `memory` in a section.
    [[nodiscard]] static Limits read(const Settings& settings, const std::string& section);
  };

  /// The `place`th device among those whose platform has `platform` in its name.
  OpenClDriver(std::string platform, std::size_t place, Limits limits)
      : platform_(std::move(platform)), place_(place), limits_(limits) {}

  /// None on a machine with no driver.
  [[nodiscard]] std::vector<Found> list(Control& control);

  void diagnose(Control& control) override;
  void program(const KernelImage& image, Control& control) override;
  [[nodiscard]] std::uint64_t buffer_bytes_max(Control& control) override;
  [[nodiscard]] Buffer run(const KernelRun& run, Control& control) override;
  void free_memory(Control& control) override;

  /// The loaded program, as the driver saves it.
  [[nodiscard]] Buffer binary(Control& control);

 private:
  using Describe = std::function<void(wire::DeviceRequest::Builder)>;

  [[nodiscard]] const Found& own(Control& control);
  Packet<wire::DeviceReply> exchange(const Describe& fill, Columns columns, Control& control);
  Columns call(const Describe& fill, Columns columns, Control& control);

  std::string platform_;
  std::size_t place_;
  Limits limits_;
  std::unique_ptr<Tool> helper_;
  std::optional<Found> own_;
  DeviceMemory memory_;
};

}  // namespace shoal
