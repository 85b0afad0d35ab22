#pragma once

#include <array>
#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "runtime/resources/resource_vector.hpp"

namespace shoal {

/// A configuration file: Shoal's TOML, or YARN's yarn-site.xml. A setting has a section, which is
/// empty at the top level, and a name. A list is its items with commas between.
class Settings {
 public:
  using Section = std::map<std::string, std::string>;

  /// The sections whose names are those of resources, and whose values are amounts.
  static constexpr std::array<std::string_view, 4> amount_sections{
      "resources", "minimum-allocation", "maximum-allocation", "increment-allocation"};

  /// An empty path gives no settings.
  [[nodiscard]] static Settings read(const std::filesystem::path& path);

  [[nodiscard]] bool has(const std::string& section) const { return sections_.contains(section); }
  [[nodiscard]] Section section(const std::string& name) const {
    return has(name) ? sections_.at(name) : Section();
  }

  [[nodiscard]] ResourceVector amounts(const std::string& section_name) const;

  /// Whether there is a section for any kind of device.
  [[nodiscard]] bool names_devices() const;

  [[nodiscard]] std::optional<std::string> text(const std::string& section,
                                                const std::string& name) const;

  /// Relative to the file's folder. Empty if it is missing or blank.
  [[nodiscard]] std::filesystem::path path(const std::string& section,
                                           const std::string& name) const;

  [[nodiscard]] std::chrono::duration<double> seconds(const std::string& section,
                                                      const std::string& name,
                                                      double otherwise) const;

  void set(const std::string& section, const std::string& name, std::string value) {
    sections_[section][name] = std::move(value);
  }

  /// Refuses any other name in a section of a TOML file.
  void allow_only(const std::string& section, std::span<const std::string_view> names) const;
  void allow_sections(std::span<const std::string_view> names) const;

  /// Such as "shoal.toml: fpga.kernel", for messages.
  [[nodiscard]] std::string place(const std::string& section, const std::string& name) const;

 private:
  void read_toml(const std::string& text);
  void read_yarn_site(const std::filesystem::path& path);

  std::filesystem::path path_;
  bool is_toml_ = false;
  std::map<std::string, Section> sections_;
};

}  // namespace shoal
