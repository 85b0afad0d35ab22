#include "runtime/devices/device.hpp"

#include <fmt/format.h>
#include <openssl/sha.h>
#include <array>
#include <filesystem>

#include "runtime/core/log.hpp"

namespace shoal {

KernelImage KernelImage::of(Buffer bytes, std::filesystem::path file) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(bytes.as<unsigned char>().data(), bytes.size(), digest.data());
  return {std::move(bytes), std::move(file), fmt::format("{:02x}", fmt::join(digest, ""))};
}

void Device::guarded(const std::function<void(DeviceDriver&)>& use) try {
  if (!driver_) driver_ = plugin_.open(state_);
  use(*driver_);
} catch (...) {
  const Error error = current_error();
  const bool is_its_fault = error.code() == Errc::device_failed;
  driver_.reset();
  state_.image.clear();
  if (is_its_fault) state_.problem = error.what();
  report_(state_);
  if (!is_its_fault) throw;
  fail(Errc::device_failed, "Device {} failed: {}", state_.alias, error.what());
}

void Device::work(const KernelImage& image, const std::function<void(DeviceDriver&)>& use,
                  Control& control) {
  control.checkpoint();
  guarded([&](DeviceDriver& driver) {
    if (state_.image != image.sha256) {
      driver.program(image, control);
      state_.image = image.sha256;
      report_(state_);
    }
    if (use) use(driver);
  });
}

void Device::check(Control& control) {
  if (state_.problem.empty()) return;
  guarded([&](DeviceDriver& driver) { driver.diagnose(control); });
  log(LogLevel::info,
      fmt::format("Device {} passed its check, and is out of quarantine", state_.alias));
  state_.problem.clear();
  report_(state_);
}

}  // namespace shoal
