#include "apps/cli/settings.hpp"

#include <fcntl.h>
#include <toml++/toml.h>
#include <algorithm>

#include "runtime/core/error.hpp"
#include "runtime/core/text.hpp"
#include "runtime/storage/file.hpp"

namespace shoal::cli {

Settings read_settings(const std::filesystem::path& path) try {
  Settings settings;
  for (const auto& entry : toml::parse(File(path, O_RDONLY).read_all())) {
    std::string name(entry.first.str());
    std::ranges::replace(name, '_', '-');
    std::vector<std::string>& values = settings[name];
    const auto add = [&](const toml::node& node) {
      if (const auto* text = node.as_string()) return values.push_back(text->get());
      if (const auto* number = node.as_integer())
        return values.push_back(std::to_string(number->get()));
      if (const auto* flag = node.as_boolean())
        return values.push_back(flag->get() ? "true" : "false");
      fail(Errc::invalid_argument,
           "{}:{}: {} must be text, a whole number, true or false. Settings have no [section].",
           printable(path.string()), node.source().begin.line, quote(name));
    };
    if (const auto* list = entry.second.as_array()) {
      std::for_each(list->begin(), list->end(), add);
    } else {
      add(entry.second);
    }
  }
  return settings;
} catch (const toml::parse_error& error) {
  fail(Errc::invalid_argument, "{}:{}: This is not TOML. {}.", printable(path.string()),
       error.source().begin.line, printable(error.description()));
}

}  // namespace shoal::cli
