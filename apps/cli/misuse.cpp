#include "apps/cli/misuse.hpp"

#include <fmt/core.h>

#include "apps/cli/verbs.hpp"
#include "runtime/core/nearest_name.hpp"
#include "runtime/core/text.hpp"

namespace shoal::cli {

std::string describe_misuse(const CLI::App& app, const CLI::ParseError& error) {
  const std::vector<std::string> before_verb = app.remaining();
  std::vector<std::string> known;
  if (!before_verb.empty() && !before_verb[0].starts_with('-')) {
    for (const CLI::App* verb : verbs_of(app)) known.push_back(verb->get_name());
    return fmt::format("There is no command {}.{}", quote(before_verb[0]),
                       did_you_mean(before_verb[0], known));
  }
  const auto given = app.get_subcommands();
  const CLI::App& verb = given.empty() || !before_verb.empty() ? app : *given[0];
  for (const std::string& word : verb.remaining()) {
    if (!word.starts_with("--") || word == "--") continue;
    const std::string flag = word.substr(0, word.find('='));
    for (const CLI::Option* option : options_of(verb))
      std::ranges::move(spellings_of(*option), back_inserter(known));
    return fmt::format("`shoal{}` has no flag {}.{}", &verb == &app ? "" : " " + verb.get_name(),
                       quote(flag), did_you_mean(flag, known));
  }
  return printable(error.what());
}

}  // namespace shoal::cli
