#pragma once

#include <functional>
#include <memory>

#include "messages/resources.capnp.h"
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

  /// Only Errc::device_failed is the device's fault. A diagnosis starts or ends its quarantine.
  [[nodiscard]] Packet<wire::DeviceReply> answer(wire::DeviceRequest::Reader request,
                                                 const Columns& columns, Control& control);

 private:
  void guarded(const std::function<void(DeviceDriver&)>& use);
  void program(const KernelImage& image, Control& control);
  void check(Control& control);

  const DevicePlugin& plugin_;
  DeviceState state_;
  std::function<void(const DeviceState&)> report_;
  std::unique_ptr<DeviceDriver> driver_;
};

/// A Device on another thread, as a driver: each call becomes a request.
class DeviceProxy final : public DeviceDriver {
 public:
  using Exchange = std::function<Packet<wire::DeviceReply>(Packet<wire::DeviceRequest>, Control&)>;

  explicit DeviceProxy(Exchange exchange) : exchange_(std::move(exchange)) {}

  void diagnose(Control& control) override;
  void program(const KernelImage& image, Control& control) override;
  [[nodiscard]] std::uint64_t buffer_bytes_max(Control& control) override;
  [[nodiscard]] Buffer run(const KernelRun& run, Control& control) override;

 private:
  Exchange exchange_;
};

}  // namespace shoal
