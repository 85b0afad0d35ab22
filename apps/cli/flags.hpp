#pragma once

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "apps/cli/commands.hpp"
#include "runtime/core/numbers.hpp"
#include "runtime/core/text.hpp"

namespace shoal::cli {

// What the verbs' flags have in common.

inline void add_cluster_flags(CLI::App& verb, GraphArguments& arguments) {
  const char* const cluster = "On a cluster";
  verb.add_option("--timeout", arguments.timeout, "Seconds without progress before it fails (30)")
      ->group(cluster);
  verb.add_option("--tls", arguments.tls, "The client's certificates (SHOAL_TLS)")
      ->type_name("DIR")
      ->group(cluster);
  verb.add_flag("--forward", arguments.forward, "Have one server gather each answer")
      ->group(cluster);
}

/// A verb whose first argument is the graph. Its callback owns the arguments.
template <class Arguments>
std::pair<CLI::App*, Arguments*> add_verb(CLI::App& app, const std::string& name,
                                          const std::string& help, void (*run)(const Arguments&)) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App* verb = app.add_subcommand(name, help);
  verb->add_option("GRAPH", arguments->graph, "A directory, or a cluster's shoal://HOST:PORT")
      ->required();
  add_cluster_flags(*verb, *arguments);
  verb->callback([arguments, run] { run(*arguments); });
  return {verb, arguments.get()};
}

/// Unlike CLI11's own conversion, it refuses a negative number and reads 010 as ten.
CLI::Option* add_count(CLI::App& verb, const std::string& flag, auto& count,
                       const std::string& help) {
  const auto set = [flag, &count](const std::string& text) {
    const auto number = parse_integer<std::uint64_t>(text);
    const std::uint64_t value = number.value_or(0);
    count = static_cast<std::remove_reference_t<decltype(count)>>(value);
    if (!number || count != value)
      throw CLI::ValidationError(flag + " takes a whole number from 0, not " + text);
  };
  return verb.add_option_function<std::string>(flag, set, help)->type_name("N");
}

/// Refuses any other value, and shows these in the help, where completion finds them.
inline CLI::Option* one_of(CLI::Option* option, std::span<const std::string_view> names) {
  const auto check = [flag = option->get_name(),
                      own = std::vector(names.begin(), names.end())](const std::string& value) {
    std::ignore = choose(flag, value, own);
    return std::string();
  };
  return option->type_name(fmt::format("{}", fmt::join(names, "|")))->check(check);
}

inline CLI::Option* one_of(CLI::Option* option, std::initializer_list<std::string_view> names) {
  return one_of(option, std::span(names));
}

inline void add_header_flag(CLI::App& verb, std::optional<bool>& header) {
  verb.add_flag_function(
      "--header,!--no-header", [&header](std::int64_t given) { header = given > 0; },
      "Whether the first row names the columns");
}

void add_graph_verbs(CLI::App& app);
void add_job_verbs(CLI::App& app);
void add_cluster_verbs(CLI::App& app);

}  // namespace shoal::cli
