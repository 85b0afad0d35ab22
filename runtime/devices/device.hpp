#pragma once

#include <functional>
#include <memory>

#include "runtime/devices/plugin.hpp"

namespace shoal {

/// One device, and what it is known to hold. After any failure nothing is trusted: the driver is
/// dropped, and the device stays in quarantine until it passes a check.
class Device {
 public:
  /// `report` is told of each change of image or health, before the call that made it returns.
  Device(const DevicePlugin& plugin, DeviceState state,
         std::function<void(const DeviceState&)> report)
      : plugin_(plugin), state_(std::move(state)), report_(std::move(report)) {}

  /// Programs it unless it holds the image, and then calls any `use`. Only Errc::device_failed is
  /// the device's fault.
  void work(const KernelImage& image, const std::function<void(DeviceDriver&)>& use,
            Control& control);

  /// Lets it out of quarantine if it passes its diagnosis.
  void check(Control& control);

 private:
  void guarded(const std::function<void(DeviceDriver&)>& use);

  const DevicePlugin& plugin_;
  DeviceState state_;
  std::function<void(const DeviceState&)> report_;
  std::unique_ptr<DeviceDriver> driver_;
};

}  // namespace shoal
