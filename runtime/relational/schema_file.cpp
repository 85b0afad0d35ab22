#include "runtime/relational/schema_file.hpp"

#include <absl/strings/ascii.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <toml++/toml.h>

#include <sstream>

#include "runtime/core/error.hpp"
#include "runtime/core/file.hpp"
#include "runtime/core/nearest_name.hpp"

namespace shoal {
namespace {

constexpr std::int64_t schema_file_format = 1;

class SchemaFileReader {
 public:
  explicit SchemaFileReader(const std::filesystem::path& path) : name_(printable(path.string())) {}

  [[nodiscard]] std::vector<TablePlan> read(const std::string& text) const try {
    const toml::table file = toml::parse(text);
    std::vector<TablePlan> plans;
    for (const auto& [key, node] : file) {
      if (key == "format") {
        if (node.value<std::int64_t>() != schema_file_format)
          refuse(node, "This release reads format 1. Upgrade Shoal.");
        continue;
      }
      if (key != "tables") refuse(node, "Write each table under [tables.NAME].");
      for (const auto& [name, table] : section(node)) plans.push_back(read_plan(name, *table));
    }
    if (plans.empty()) fail(Errc::invalid_argument, "{} has no [tables.NAME]. Add one.", name_);
    return plans;
  } catch (const toml::parse_error& error) {
    fail(Errc::invalid_argument, "{}:{}: This is not TOML. {}.", name_, error.source().begin.line,
         printable(error.description()));
  }

 private:
  using Entries = std::vector<std::pair<std::string, const toml::node*>>;

  [[noreturn]] void refuse(const toml::node& node, std::string_view cause) const {
    fail(Errc::invalid_argument, "{}:{}: {}", name_, node.source().begin.line, cause);
  }

  /// In the order of the file.
  [[nodiscard]] Entries section(const toml::node& node) const {
    if (!node.is_table()) refuse(node, "This is a section, not a value.");
    Entries entries;
    for (const auto& [key, value] : *node.as_table()) entries.emplace_back(key.str(), &value);
    std::ranges::stable_sort(entries, {},
                             [](const auto& entry) { return entry.second->source().begin.line; });
    return entries;
  }

  [[nodiscard]] std::string text(const toml::node& node) const {
    if (!node.is_string()) refuse(node, "This is a name, in quotes.");
    return node.as_string()->get();
  }

  [[nodiscard]] std::vector<std::string> key(const toml::node& node) const {
    if (!node.is_array())
      return text(node).empty() ? std::vector<std::string>() : std::vector{text(node)};
    std::vector<std::string> columns;
    for (const toml::node& column : *node.as_array()) columns.push_back(text(column));
    return columns;
  }

  [[nodiscard]] TablePlan read_plan(const std::string& name, const toml::node& table) const {
    TablePlan plan{name};
    for (const auto& [setting, node] : section(table)) {
      if (setting == "key") {
        plan.key = key(*node);
      } else if (setting == "time") {
        plan.time = text(*node);
      } else if (setting == "links") {
        for (const auto& [column, parent] : section(*node))
          plan.links.push_back({column, text(*parent)});
      } else if (setting == "kinds") {
        for (const auto& [column, kind] : section(*node))
          plan.kinds.emplace_back(column, text(*kind));
      } else {
        const std::vector<std::string> settings{"key", "time", "links", "kinds"};
        refuse(*node, fmt::format("A table has key, time, links and kinds, but no {}.{}",
                                  quote(setting), did_you_mean(setting, settings)));
      }
    }
    return plan;
  }

  std::string name_;
};

std::string toml_string(const std::string& text) {
  std::ostringstream out;
  out << toml::toml_formatter(toml::value<std::string>(text),
                              printable(text) == text ? toml::format_flags::allow_unicode_strings
                                                      : toml::format_flags::none);
  return out.str();
}

std::string toml_key(const std::string& name) {
  const auto is_bare = [](unsigned char c) { return absl::ascii_isalnum(c) || c == '_'; };
  return !name.empty() && std::ranges::all_of(name, is_bare) ? name : toml_string(name);
}

}  // namespace

std::vector<TablePlan> read_schema_file(const std::filesystem::path& path) {
  return SchemaFileReader(path).read(File(path, O_RDONLY).read_all());
}

std::string schema_file_text(std::span<const TableReport> tables) {
  std::string text = fmt::format(
      "# This was a dry run, and changed nothing. Save this text, edit it, and pass it as\n"
      "# --schema. Only the tables that it lists are then loaded.\nformat = {}\n",
      schema_file_format);
  for (const TableReport& table : tables) {
    const TablePlan& plan = table.plan;
    const std::string section = "tables." + toml_key(plan.name);
    const auto comment = [&](std::string_view lead, const std::vector<std::string>& lines) {
      for (const std::string& line : lines) text += fmt::format("# {}{}\n", lead, printable(line));
    };
    text += fmt::format("\n[{}]\n", section);
    comment("", {table.summary.substr(0, table.summary.find('\n'))});
    comment("", table.counts);
    comment("Warning: ", table.warnings);
    comment("", table.doubts);
    std::vector<std::string> key = plan.key.value_or(std::vector<std::string>());
    for (std::string& column : key) column = toml_string(column);
    text += key.size() == 1 ? "key = " + key[0] + "\n"
                            : fmt::format("key = [{}]\n", fmt::join(key, ", "));
    const std::string time = plan.time.value_or("");
    if (!time.empty()) text += fmt::format("time = {}\n", toml_string(time));
    for (const auto& [column, parent] : plan.links)
      text += fmt::format("links.{} = {}\n", toml_key(column), toml_string(parent));
    for (const auto& [column, kind] : plan.kinds)
      text += fmt::format("kinds.{} = {}\n", toml_key(column), toml_string(kind));
  }
  text.pop_back();
  return text;
}

}  // namespace shoal
