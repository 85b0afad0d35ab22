#include "runtime/resources/settings.hpp"

#include <absl/strings/ascii.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <toml++/toml.h>
#include <algorithm>
#include <cstdint>
#include <pugixml.hpp>
#include <tuple>
#include <vector>

#include "runtime/core/error.hpp"
#include "runtime/core/file.hpp"
#include "runtime/core/numbers.hpp"
#include "runtime/core/text.hpp"

namespace shoal {
namespace {

constexpr std::string_view yarn_plugins = "yarn.nodemanager.resource-plugins";
constexpr std::string_view yarn_fpga = "yarn.nodemanager.resource-plugins.fpga.";
constexpr std::string_view yarn_amount = "yarn.nodemanager.resource-type.";

bool holds_amounts(std::string_view section) {
  return std::ranges::count(Settings::amount_sections, section) > 0;
}

/// The resource that a property of YARN's sets such a rule for, or nothing.
std::string resource_of_rule(std::string_view property, std::string_view rule) {
  constexpr std::string_view types = "yarn.resource-types.";
  if (property == fmt::format("yarn.scheduler.{}-mb", rule)) return memory_resource;
  if (property == fmt::format("yarn.scheduler.{}-vcores", rule)) return vcores_resource;
  if (!property.starts_with(types)) return "";
  property.remove_prefix(types.size());
  if (!property.ends_with(fmt::format(".{}", rule))) return "";
  return std::string(property.substr(0, property.size() - rule.size() - 1));
}

std::string read_text(const std::filesystem::path& path) {
  constexpr std::uint64_t bytes_max = std::uint64_t{4} << 20;
  const File file(path, O_RDONLY);
  if (file.size() > bytes_max)
    fail(Errc::limit_exceeded, "{} is over 4 MiB, too much for settings.",
         printable(path.string()));
  return file.read_all();
}

std::optional<std::string> scalar_text(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* number = node.as_integer()) return std::to_string(number->get());
  if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
  if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
  return std::nullopt;
}

std::optional<std::string> value_text(const toml::node& node) {
  const auto* list = node.as_array();
  if (list == nullptr) return scalar_text(node);
  std::vector<std::string> items;
  for (const toml::node& item : *list) {
    const auto text = scalar_text(item);
    if (!text) return std::nullopt;
    items.push_back(*text);
  }
  return fmt::format("{}", fmt::join(items, ","));
}

}  // namespace

Settings Settings::read(const std::filesystem::path& path) {
  Settings settings;
  if (path.empty()) return settings;
  settings.path_ = path;
  const std::string text = read_text(path);
  const std::size_t first =
      text.find_first_not_of(std::string_view("\xEF\xBB\xBF\xFF\xFE \t\r\n\0", 10));
  if (first != std::string::npos && text[first] == '<') {
    settings.read_yarn_site(path);
    return settings;
  }
  settings.read_toml(text);
  if (const auto site = settings.path("fpga", "yarn-site"); !site.empty())
    settings.read_yarn_site(site);
  return settings;
}

void Settings::read_toml(const std::string& text) try {
  is_toml_ = true;
  const auto keep = [&](const std::string& section, std::string name, const toml::node& node) {
    if (!holds_amounts(section)) std::ranges::replace(name, '_', '-');
    const auto value = value_text(node);
    if (!value) {
      fail(Errc::invalid_argument,
           "{}:{}: {} must be text, a number, true or false, or a list of those.",
           printable(path_.string()), node.source().begin.line, quote(name));
    }
    set(section, name, *value);
  };
  for (const auto& entry : toml::parse(text)) {
    const std::string name(entry.first.str());
    if (const auto* table = entry.second.as_table()) {
      sections_[name];
      for (const auto& inner : *table) keep(name, std::string(inner.first.str()), inner.second);
    } else {
      keep("", name, entry.second);
    }
  }
} catch (const toml::parse_error& error) {
  fail(Errc::invalid_argument, "{}:{}: This is not TOML. {}.", printable(path_.string()),
       error.source().begin.line, printable(error.description()));
}

void Settings::read_yarn_site(const std::filesystem::path& path) {
  const std::string text = read_text(path);
  pugi::xml_document document;
  const pugi::xml_parse_result parsed = document.load_buffer(text.data(), text.size());
  const pugi::xml_node root = document.child("configuration");
  if (!parsed || !root) {
    fail(Errc::invalid_argument, "{}:{}: This is not a yarn-site.xml. {}.",
         printable(path.string()),
         1 + std::ranges::count(text.substr(0, static_cast<std::size_t>(parsed.offset)), '\n'),
         parsed ? "It has no <configuration>" : parsed.description());
  }
  Settings site;
  for (const pugi::xml_node property : root.children("property")) {
    const auto field = [&](const char* name) {
      return std::string(absl::StripAsciiWhitespace(
          property.attribute(name).as_string(property.child_value(name))));
    };
    const std::string name = field("name");
    const std::string value = field("value");
    if (name == yarn_plugins && value.find("yarn.io/fpga") != std::string::npos)
      site.sections_["fpga"];
    if (name.starts_with(yarn_fpga)) site.set("fpga", name.substr(yarn_fpga.size()), value);
    if (name.starts_with(yarn_amount) && !name.ends_with("yarn.io/fpga"))
      site.set("resources", name.substr(yarn_amount.size()), value);
    if (value == "-1") continue;  // YARN's word for "detect it".
    for (const std::string_view rule : std::span(amount_sections).subspan(1)) {
      if (const std::string resource = resource_of_rule(name, rule); !resource.empty())
        site.set(std::string(rule), resource, value);
    }
    if (name == "yarn.nodemanager.resource.memory-mb") site.set("resources", "memory", value);
    if (name == "yarn.nodemanager.resource.cpu-vcores") site.set("resources", "vcores", value);
  }
  for (auto& [name, section] : site.sections_) sections_[name].merge(section);
}

ResourceVector Settings::amounts(const std::string& section_name) const {
  ResourceVector found;
  for (const auto& [name, amount] : section(section_name)) {
    try {
      const std::string resource = resource_named(name);
      found.set(resource, parse_amount(resource, amount));
    } catch (const Error& error) {
      fail(error.code(), "{}: {}", place(section_name, name), error.what());
    }
  }
  return found;
}

bool Settings::names_devices() const {
  return std::ranges::any_of(sections_, [](const auto& entry) {
    return !entry.first.empty() && !holds_amounts(entry.first);
  });
}

std::optional<std::string> Settings::text(const std::string& section,
                                          const std::string& name) const {
  if (!has(section) || !sections_.at(section).contains(name)) return std::nullopt;
  return sections_.at(section).at(name);
}

std::filesystem::path Settings::path(const std::string& section, const std::string& name) const {
  const std::string value(absl::StripAsciiWhitespace(text(section, name).value_or("")));
  return value.empty() ? "" : absolute(path_.parent_path() / value);
}

std::chrono::duration<double> Settings::seconds(const std::string& section, const std::string& name,
                                                double otherwise) const {
  const auto value = text(section, name);
  const double number = value ? parse_real(*value).value_or(0) : otherwise;
  if (!(number > 0 && number < 1e6)) {
    fail(Errc::invalid_argument, "{} is a number of seconds above 0, not {}.", place(section, name),
         quote(value.value_or("")));
  }
  return std::chrono::duration<double>(number);
}

void Settings::allow_only(const std::string& section_name,
                          std::span<const std::string_view> names) const {
  if (!is_toml_) return;
  for (const auto& [name, value] : section(section_name)) {
    std::ignore = choose(
        fmt::format("{}: a setting in [{}]", printable(path_.string()), section_name), name, names);
  }
}

void Settings::allow_sections(std::span<const std::string_view> names) const {
  for (const auto& [name, section] : sections_) {
    if (!name.empty())
      std::ignore = choose(printable(path_.string()) + ": a [section]", name, names);
  }
}

std::string Settings::place(const std::string& section, const std::string& name) const {
  const std::string prefix = !is_toml_ && section == "fpga" ? std::string(yarn_fpga)
                             : section.empty()              ? ""
                                                            : section + ".";
  return printable(
      fmt::format("{}{}{}{}", path_.string(), path_.empty() ? "" : ": ", prefix, name));
}

}  // namespace shoal
