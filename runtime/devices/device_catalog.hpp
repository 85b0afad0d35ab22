#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/devices/plugin.hpp"

namespace shoal {

/// The plugins that the settings call for, and the files that their devices are programmed with.
/// Thread-safe.
class DeviceCatalog {
 public:
  /// Checks the settings, and runs no tool.
  explicit DeviceCatalog(Settings settings);

  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const std::vector<std::unique_ptr<DevicePlugin>>& plugins() const {
    return plugins_;
  }
  [[nodiscard]] std::vector<std::string> kinds() const;

  /// If the settings name any kinds, only those have devices, and a failure to find them is an
  /// error. Otherwise every likely plugin looks, and a failure is a warning.
  [[nodiscard]] std::vector<DeviceFacts> discover(const DevicePlugin& plugin,
                                                  Control& control) const;

  /// The kind's `kernel` file, or else `source` for a kind that can compile it.
  [[nodiscard]] KernelImage kernel(const std::string& kind, std::string_view source);

  /// The file ID.aocx among the kind's `bitstreams`, in any letter case.
  [[nodiscard]] KernelImage bitstream(const std::string& kind, const std::string& id);

 private:
  struct Cached {
    std::filesystem::file_time_type changed_at;
    KernelImage image;
  };

  [[nodiscard]] KernelImage read_image(const std::filesystem::path& file);

  Settings settings_;
  std::vector<std::unique_ptr<DevicePlugin>> plugins_;
  std::mutex mutex_;
  std::map<std::filesystem::path, Cached> images_;
};

}  // namespace shoal
