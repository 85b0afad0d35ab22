#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/numbers.hpp"
#include "runtime/devices/opencl_driver.hpp"

namespace shoal {
namespace {

constexpr std::string_view alias_prefix = "opencl";

class OpenClPlugin final : public DevicePlugin {
 public:
  explicit OpenClPlugin(const Settings& settings)
      : platform_(settings.text("opencl", "platform").value_or("")),
        limits_(OpenClDriver::Limits::read(settings, "opencl")) {
    constexpr std::array<std::string_view, 7> names{"platform",      "kernel",       "bitstreams",
                                                    "memory",        "call-timeout", "quarantine",
                                                    "check-interval"};
    settings.allow_only("opencl", names);
  }

  [[nodiscard]] std::string kind() const override { return "opencl"; }
  [[nodiscard]] bool is_likely() const override { return true; }

  [[nodiscard]] std::vector<DeviceFacts> discover(Control& control) const override {
    std::vector<DeviceFacts> devices;
    const auto found = OpenClDriver(platform_, 0, limits_).list(control);
    for (std::size_t place = 0; place < found.size(); ++place) {
      // Those are the FPGA plugin's, and one board must not be leased under two names.
      if (platform_.empty() && found[place].platform_name.find("FPGA") != std::string::npos)
        continue;
      devices.push_back({{kind(), fmt::format("{}{}", alias_prefix, place), found[place].name},
                         found[place].is_cpu});
    }
    return devices;
  }

  [[nodiscard]] std::unique_ptr<DeviceDriver> open(const DeviceState& device) const override {
    const auto place = parse_integer<std::size_t>(device.alias.substr(alias_prefix.size()));
    return std::make_unique<OpenClDriver>(platform_, place.value_or(0), limits_);
  }

 private:
  std::string platform_;
  OpenClDriver::Limits limits_;
};

}  // namespace

std::unique_ptr<DevicePlugin> make_opencl_plugin(const Settings& settings) {
  return std::make_unique<OpenClPlugin>(settings);
}

}  // namespace shoal
