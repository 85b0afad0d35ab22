#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "runtime/core/time.hpp"
#include "runtime/devices/device_catalog.hpp"

namespace shoal {

/// A server's scheduler and devices, as its workers reach them. Calls block, and are thread-safe.
class ServerResources {
 public:
  virtual ~ServerResources() = default;

  [[nodiscard]] virtual DeviceCatalog& catalog() = 0;
  [[nodiscard]] virtual Survey survey() = 0;

  /// Looks for the devices of a kind, unless it has found them before.
  virtual std::vector<DeviceFacts> devices(const std::string& kind, Control& control) = 0;

  /// See LeaseManager::acquire. A refusal is thrown.
  virtual Lease acquire(Lease lease, std::optional<Seconds> lifetime, Control& control) = 0;
  virtual void release(std::uint64_t lease) = 0;
  virtual void pin(std::uint64_t lease, bool is_pinned) = 0;

  /// Programs the device unless it holds the image, and calls any `use`. The caller has leased it.
  virtual void work_on(const std::string& alias, const KernelImage& image,
                       const std::function<void(DeviceDriver&)>& use, Control& control) = 0;

  /// The clock by which a device and the CPU are compared.
  [[nodiscard]] virtual Seconds now() {
    return std::chrono::steady_clock::now().time_since_epoch();
  }

  /// Runs heavy work within the server's budget of cores.
  virtual void with_core(const std::function<void()>& work) = 0;
};

}  // namespace shoal
