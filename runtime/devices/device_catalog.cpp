#include "runtime/devices/device_catalog.hpp"

#include <fcntl.h>
#include <algorithm>
#include <set>

#include "runtime/core/file.hpp"
#include "runtime/core/log.hpp"
#include "runtime/core/text.hpp"

namespace shoal {

#define SHOAL_PLUGIN(make) std::unique_ptr<DevicePlugin> make(const Settings& settings);
#include "device_plugins.inc"
#undef SHOAL_PLUGIN

DeviceCatalog::DeviceCatalog(Settings settings) : settings_(std::move(settings)) {
#define SHOAL_PLUGIN(make) plugins_.push_back(make(settings_));
#include "device_plugins.inc"
#undef SHOAL_PLUGIN
  const std::vector<std::string> names = kinds();
  std::vector<std::string_view> sections(names.begin(), names.end());
  std::ranges::copy(Settings::amount_sections, back_inserter(sections));
  settings_.allow_sections(sections);
}

std::vector<std::string> DeviceCatalog::kinds() const {
  std::set<std::string> names;
  for (const auto& plugin : plugins_) names.insert(plugin->kind());
  return {names.begin(), names.end()};
}

std::vector<DeviceFacts> DeviceCatalog::discover(const DevicePlugin& plugin,
                                                 Control& control) const {
  if (settings_.names_devices())
    return settings_.has(plugin.kind()) ? plugin.discover(control) : std::vector<DeviceFacts>();
  try {
    if (plugin.is_likely()) return plugin.discover(control);
  } catch (const Error& error) {
    if (error.code() == Errc::cancelled) throw;
    log(LogLevel::warning,
        fmt::format("Found no devices of kind {}. {}", plugin.kind(), error.what()));
  }
  return {};
}

KernelImage DeviceCatalog::read_image(const std::filesystem::path& file) {
  constexpr std::size_t cached_max = 4;
  const File opened(file, O_RDONLY);
  const auto changed_at = last_write_time(file);
  const std::scoped_lock lock(mutex_);
  const auto known = images_.find(file);
  if (known != images_.end() && known->second.changed_at == changed_at &&
      known->second.image.bytes.size() == opened.size()) {
    return known->second.image;
  }
  if (images_.size() == cached_max) images_.clear();
  KernelImage image = KernelImage::of(Buffer::copy_of(opened.read_all()), file);
  images_[file] = {changed_at, image};
  return image;
}

KernelImage DeviceCatalog::kernel(const std::string& kind, std::string_view source) {
  if (const auto file = settings_.path(kind, "kernel"); !file.empty()) return read_image(file);
  if (kind == "fpga") {
    fail(Errc::invalid_argument,
         "An FPGA needs a compiled kernel. Compile what `shoal devices --kernel-source` prints, "
         "and name the file in {}.",
         settings_.place(kind, "kernel"));
  }
  return KernelImage::of(Buffer::copy_of(source));
}

KernelImage DeviceCatalog::bitstream(const std::string& kind, const std::string& id) {
  if (const auto folder = settings_.path(kind, "bitstreams"); !folder.empty()) {
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
      if (lowercase(entry.path().filename().string()) == lowercase(id) + ".aocx")
        return read_image(entry.path());
    }
  }
  fail(Errc::not_found, "There is no bitstream {}. Put its .aocx file in the folder that {} names.",
       quote(id), settings_.place(kind, "bitstreams"));
}

}  // namespace shoal
