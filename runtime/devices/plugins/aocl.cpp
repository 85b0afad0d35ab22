#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/numbers.hpp"
#include "runtime/core/text.hpp"
#include "runtime/devices/fpga_discovery.hpp"
#include "runtime/devices/opencl_driver.hpp"

namespace shoal {
namespace {

struct AoclSettings {
  std::string tool;
  Seconds diagnose_limit;
  Seconds program_limit;
  std::string platform;
  OpenClDriver::Limits limits;

  [[nodiscard]] bool has_tool() const {
    return tool != "aocl" || !Tool::find_on_path(tool).empty();
  }
};

/// `aocl` programs the board, and kernels run on it through Intel's OpenCL driver, where aclN is
/// device N.
class AoclDriver final : public DeviceDriver {
 public:
  AoclDriver(AoclSettings settings, std::string alias)
      : settings_(std::move(settings)), alias_(std::move(alias)) {}

  void diagnose(Control& control) override {
    // A board from a static list may have no tool at all, so only a verdict counts against it.
    if (!settings_.has_tool()) return;
    const Tool::Result result =
        Tool::run({settings_.tool, "diagnose", alias_}, settings_.diagnose_limit, control);
    if (result.output.find("DIAGNOSTIC_FAILED") != std::string::npos)
      fail(Errc::device_failed, "It fails `aocl diagnose`.");
  }

  void program(const KernelImage& image, Control& control) override {
    if (image.file.empty()) fail(Errc::invalid_argument, "An FPGA needs a compiled kernel.");
    runner_.reset();
    const Tool::Result result = Tool::run({settings_.tool, "program", alias_, image.file},
                                          settings_.program_limit, control);
    if (result.status != 0) {
      constexpr std::size_t shown_bytes = 60;
      fail(Errc::device_failed, "`aocl program` ended with status {}, after {}.", result.status,
           quote(result.output.substr(result.output.size() -
                                      std::min(result.output.size(), shown_bytes))));
    }
    image_ = image;
  }

  std::uint64_t buffer_bytes_max(Control& control) override {
    return runner(control).buffer_bytes_max(control);
  }
  Buffer run(const KernelRun& run, Control& control) override {
    return runner(control).run(run, control);
  }
  void free_memory(Control& control) override {
    if (runner_) runner_->free_memory(control);
  }

 private:
  OpenClDriver& runner(Control& control) {
    if (runner_) return *runner_;
    const auto place =
        parse_integer<std::size_t>(alias_.substr(alias_.find_last_not_of("0123456789") + 1));
    runner_ =
        std::make_unique<OpenClDriver>(settings_.platform, place.value_or(0), settings_.limits);
    runner_->program(image_, control);
    return *runner_;
  }

  AoclSettings settings_;
  std::string alias_;
  KernelImage image_;
  std::unique_ptr<OpenClDriver> runner_;
};

class AoclPlugin final : public DevicePlugin {
 public:
  explicit AoclPlugin(const Settings& settings) : settings_(settings) {
    constexpr std::array<std::string_view, 16> names{"available-devices",
                                                     "device-discovery-script",
                                                     "allowed-fpga-devices",
                                                     "path-to-discovery-executables",
                                                     "vendor-plugin.class",
                                                     "yarn-site",
                                                     "device-directory",
                                                     "discovery-timeout",
                                                     "program-timeout",
                                                     "platform",
                                                     "kernel",
                                                     "bitstreams",
                                                     "memory",
                                                     "call-timeout",
                                                     "quarantine",
                                                     "check-interval"};
    settings.allow_only("fpga", names);
    if (const auto vendor = settings.text("fpga", "vendor-plugin.class");
        vendor && !vendor->ends_with("IntelFpgaOpenclPlugin")) {
      fail(Errc::unsupported, "{} is {}, but Shoal has a plugin for Intel's boards only.",
           settings.place("fpga", "vendor-plugin.class"), quote(*vendor));
    }
    own_.tool = aocl_path(settings);
    own_.diagnose_limit = settings.seconds("fpga", "discovery-timeout", 10);
    own_.program_limit = settings.seconds("fpga", "program-timeout", 120);
    own_.platform = settings.text("fpga", "platform").value_or("Intel(R) FPGA SDK");
    own_.limits = OpenClDriver::Limits::read(settings, "fpga");
  }

  [[nodiscard]] std::string kind() const override { return "fpga"; }
  [[nodiscard]] bool is_likely() const override { return own_.has_tool(); }

  [[nodiscard]] std::vector<DeviceFacts> discover(Control& control) const override {
    const std::vector<DeviceState> boards = discover_fpgas(settings_, control);
    std::vector<DeviceFacts> devices(boards.size());
    std::ranges::transform(boards, devices.begin(),
                           [](const DeviceState& board) { return DeviceFacts{board}; });
    return devices;
  }

  [[nodiscard]] std::unique_ptr<DeviceDriver> open(const DeviceState& device) const override {
    return std::make_unique<AoclDriver>(own_, device.alias);
  }

 private:
  Settings settings_;
  AoclSettings own_;
};

}  // namespace

std::unique_ptr<DevicePlugin> make_aocl_plugin(const Settings& settings) {
  return std::make_unique<AoclPlugin>(settings);
}

}  // namespace shoal
