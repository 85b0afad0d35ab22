#include "runtime/devices/opencl_driver.hpp"

#include <dlfcn.h>
#include <link.h>
#include <algorithm>
#include <filesystem>
#include <span>
#include <string_view>
#include <utility>

#include "messages/resources.codec.h"
#include "runtime/core/frames.hpp"
#include "runtime/core/numbers.hpp"
#include "runtime/core/text.hpp"

namespace shoal {
namespace {

/// Beside the program or the Python module that holds this code.
std::filesystem::path helper_path() {
  Dl_info symbol{};
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<const void*>(&helper_path), &symbol, reinterpret_cast<void**>(&object),
          RTLD_DL_LINKMAP);
  const bool is_program = object == nullptr || object->l_name[0] == '\0';
  return std::filesystem::canonical(is_program ? "/proc/self/exe" : object->l_name).parent_path() /
         "shoal-opencl";
}

}  // namespace

OpenClDriver::Limits OpenClDriver::Limits::read(const Settings& settings,
                                                const std::string& section) {
  Limits limits;
  limits.call = settings.seconds(section, "call-timeout", limits.call.count());
  if (const auto memory = settings.text(section, "memory"))
    limits.memory_bytes = parse_byte_size(*memory);
  return limits;
}

Packet<wire::DeviceReply> OpenClDriver::exchange(const Describe& fill, Columns columns,
                                                 Control& control) {
  if (!helper_) helper_ = std::make_unique<Tool>(std::vector<std::string>{helper_path()});
  helper_->allow(limits_.call);
  const Packet<wire::DeviceRequest> request{Message<wire::DeviceRequest>::build(std::cref(fill)),
                                            std::move(columns)};
  send_frame(request, [&](std::string_view bytes) { helper_->send(bytes, control); });
  auto reply = receive_frame<wire::DeviceReply>(
      [&](std::span<char> into) { helper_->receive(into, control); });
  const std::string error = reply.message.read([](auto in) { return to_string(in.getError()); });
  if (!error.empty()) fail(Errc::device_failed, "{}.", printable(error));
  return reply;
}

Columns OpenClDriver::call(const Describe& fill, Columns columns, Control& control) {
  const Found& device = own(control);
  const auto addressed = [&](wire::DeviceRequest::Builder out) {
    out.setPlatform(device.platform);
    out.setDevice(device.device);
    fill(out);
  };
  return exchange(addressed, std::move(columns), control).columns;
}

std::vector<OpenClDriver::Found> OpenClDriver::list(Control& control) {
  auto found = exchange([](auto out) { out.setList(); }, {}, control)
                   .message.read([](wire::DeviceReply::Reader in) {
                     return read_as<std::vector<Found>>(in.getDevices());
                   });
  for (Found& device : found) device.name = printable(device.name);
  std::erase_if(found, [&](const Found& device) {
    return device.platform_name.find(platform_) == std::string::npos;
  });
  return found;
}

const OpenClDriver::Found& OpenClDriver::own(Control& control) {
  if (own_) return *own_;
  const std::vector<Found> found = list(control);
  if (place_ >= found.size()) {
    fail(Errc::device_failed,
         "OpenCL lists {} devices on platforms with {} in their names, and this is number {}. "
         "Check the driver.",
         found.size(), quote(platform_), place_);
  }
  return own_.emplace(found[place_]);
}

void OpenClDriver::diagnose(Control& control) {
  call([](auto out) { out.setDiagnose(); }, {}, control);
}

void OpenClDriver::program(const KernelImage& image, Control& control) {
  call([&](auto out) { out.setProgram(!image.file.empty()); }, {image.bytes}, control);
}

Buffer OpenClDriver::binary(Control& control) {
  return call([](auto out) { out.setBinary(); }, {}, control).at(0);
}

std::uint64_t OpenClDriver::buffer_bytes_max(Control& control) {
  return std::min(own(control).buffer_bytes_max, limits_.memory_bytes / 5);
}

Buffer OpenClDriver::run(const KernelRun& run, Control& control) {
  const KernelLaunch launch = memory_.prepare(run, 5 * buffer_bytes_max(control));
  const auto fill = [&](wire::DeviceRequest::Builder out) {
    write_fields(launch, out.initLaunch());
  };
  Buffer output = call(fill, launch.columns, control).at(0);
  if (output.size() != run.output_bytes)
    fail(Errc::device_failed, "The kernel's output has the wrong size.");
  return output;
}

void OpenClDriver::free_memory(Control& control) {
  if (memory_.empty()) return;
  memory_.clear();
  call([](auto out) { out.setFreeMemory(); }, {}, control);
}

}  // namespace shoal
