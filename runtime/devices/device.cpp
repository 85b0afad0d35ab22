#include "runtime/devices/device.hpp"

#include <fmt/format.h>
#include <openssl/sha.h>
#include <array>
#include <filesystem>

#include "messages/resources.codec.h"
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

Packet<wire::DeviceReply> Device::answer(wire::DeviceRequest::Reader request,
                                         const Columns& columns, Control& control) {
  control.checkpoint();
  Columns output;
  std::uint64_t bytes_max = 0;
  if (request.isProgram()) {
    program({columns.at(0), to_string(request.getImageFile()), request.getImageSha256()}, control);
  } else if (request.isRun()) {
    auto run = read_as<KernelRun>(request.getRun());
    run.resident = columns.at(0);
    run.inputs = {columns.begin() + 1, columns.end()};
    guarded([&](DeviceDriver& driver) { output = {driver.run(run, control)}; });
  } else if (request.isBufferBytesMax()) {
    guarded([&](DeviceDriver& driver) { bytes_max = driver.buffer_bytes_max(control); });
  } else if (request.isFreeMemory()) {
    if (driver_) guarded([&](DeviceDriver& driver) { driver.free_memory(control); });
  } else {
    check(control);
  }
  return {Message<wire::DeviceReply>::build([&](auto out) { out.setBufferBytesMax(bytes_max); }),
          std::move(output)};
}

void Device::program(const KernelImage& image, Control& control) {
  if (state_.image == image.sha256) return;
  guarded([&](DeviceDriver& driver) { driver.program(image, control); });
  state_.image = image.sha256;
  report_(state_);
}

void Device::check(Control& control) {
  guarded([&](DeviceDriver& driver) { driver.diagnose(control); });
  if (state_.image.empty()) driver_.reset();  // An open driver takes some of the device's memory.
  if (state_.problem.empty()) return;
  log(LogLevel::info,
      fmt::format("Device {} passed its check, and is out of quarantine", state_.alias));
  state_.problem.clear();
  report_(state_);
}

void DeviceProxy::diagnose(Control& control) {
  exchange_({Message<wire::DeviceRequest>::build([](auto out) { out.setDiagnose(); })}, control);
}

void DeviceProxy::program(const KernelImage& image, Control& control) {
  const auto fill = [&](wire::DeviceRequest::Builder out) {
    out.setProgram(!image.file.empty());
    out.setImageFile(image.file.string());
    out.setImageSha256(image.sha256);
  };
  exchange_({Message<wire::DeviceRequest>::build(fill), {image.bytes}}, control);
}

std::uint64_t DeviceProxy::buffer_bytes_max(Control& control) {
  const auto request =
      Message<wire::DeviceRequest>::build([](auto out) { out.setBufferBytesMax(); });
  return exchange_({request}, control).message.read([](auto in) { return in.getBufferBytesMax(); });
}

Buffer DeviceProxy::run(const KernelRun& run, Control& control) {
  const auto fill = [&](wire::DeviceRequest::Builder out) { write_fields(run, out.initRun()); };
  Columns columns = run.inputs;
  columns.insert(columns.begin(), run.resident);
  return exchange_({Message<wire::DeviceRequest>::build(fill), std::move(columns)}, control)
      .columns.at(0);
}

}  // namespace shoal
