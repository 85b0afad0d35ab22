#include "apps/cli/completion.hpp"

#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <array>

#include "apps/cli/flags.hpp"
#include "apps/cli/verbs.hpp"

namespace shoal::cli {
namespace {

constexpr std::array<std::string_view, 3> shell_names{"bash", "zsh", "fish"};
constexpr std::array<std::string_view, 3> shell_scripts{
    R"script(# Completion for shoal. In ~/.bashrc: source <(shoal completion bash)
_shoal() {
  local word i words=()
  # Bash splits words at = and :, so join those that touch again.
  local rest=${COMP_LINE:0:COMP_POINT}
  for ((i = 0; i <= COMP_CWORD; i++)); do
    word=${COMP_WORDS[i]}
    if ((i == 0)) || [[ $rest == [[:space:]]* ]]; then words+=(""); fi
    rest=${rest#"${rest%%[![:space:]]*}"}
    words[${#words[@]} - 1]+=${rest:0:${#word}}
    rest=${rest:${#word}}
  done
  COMPREPLY=()
  while IFS=$'\t' read -r word _; do
    if [[ $word == / ]]; then compopt -o default; else COMPREPLY+=("${word#*=}"); fi
  done < <("${1/#\~\//$HOME/}" __complete "${words[@]:1}" 2>/dev/null)
}
complete -F _shoal shoal
)script",
    R"script(#compdef shoal
# Completion for shoal. In ~/.zshrc, after compinit: source <(shoal completion zsh)
_shoal() {
  local -a found
  found=(${(f)"$("${${(Q)words[1]}/#\~\//$HOME/}" __complete "${(@)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
  if [[ $found == / ]]; then
    compset -P '*='
    _files
  else
    found=("${(@)found/$'\t'/:}")
    _describe shoal found
  fi
}
if [[ $funcstack[1] == _shoal ]]; then _shoal "$@"; else compdef _shoal shoal; fi
)script",
    R"script(# Completion for shoal. Save it as ~/.config/fish/completions/shoal.fish
function __shoal_complete
    set -l words (commandline -opc)
    set -l last (commandline -ct)
    set -l program (string replace -r '^~/' "$HOME/" -- $words[1])
    set -e words[1]
    command -q $program; and $program __complete $words "$last" 2>/dev/null
end
complete -c shoal -e
complete -c shoal -f -n 'not contains -- / (__shoal_complete)' -a '(__shoal_complete)'
)script"};

/// The placeholders in --help that stand for a path.
constexpr std::array<std::string_view, 8> path_placeholders{"FILE", "DIR",    "SOURCE", "MATRIX",
                                                            "OUT",  "BACKUP", "GRAPH",  "PART"};

std::string offer(const std::string& word, std::string_view typed, const std::string& help = "") {
  if (!word.starts_with(typed)) return "";
  return help.empty() ? word + '\n' : fmt::format("{}\t{}\n", word, help);
}

/// `prefix` is what `typed` has before the value, such as "--mode=".
std::string offer_values(const CLI::Option& option, const std::string& prefix,
                         std::string_view typed) {
  const std::string placeholder = option.get_type_name();
  std::string lines;
  if (placeholder.find('|') != std::string::npos) {
    const std::vector<std::string> choices = absl::StrSplit(placeholder, '|');
    for (const std::string& choice : choices) lines += offer(prefix + choice, typed);
    return lines;
  }
  const std::string shown = option.get_positional() ? option.get_name() : placeholder;
  const auto is_shown = [&](std::string_view path) {
    return shown.find(path) != std::string::npos;
  };
  return std::ranges::any_of(path_placeholders, is_shown) ? "/\n" : "";
}

std::string offer_flags(const CLI::App& verb, std::string_view typed) {
  std::string lines;
  for (const CLI::Option* option : options_of(verb)) {
    for (const std::string& flag : spellings_of(*option))
      lines += offer(flag, typed, option->get_description());
  }
  return lines;
}

const CLI::Option* find_flag(const CLI::App& verb, const std::string& flag) {
  for (const CLI::Option* option : options_of(verb)) {
    if (std::ranges::count(spellings_of(*option), flag) > 0) return option;
  }
  return nullptr;
}

/// What a word after `words` would be a value of, or null if only a flag fits.
const CLI::Option* next_to_fill(const CLI::App& verb, std::span<const std::string> words) {
  std::vector<const CLI::Option*> places = options_of(verb);
  std::erase_if(places, [](const CLI::Option* option) { return !option->get_positional(); });
  const CLI::Option* flag = nullptr;
  int wanted = 0;
  for (const std::string& word : words) {
    if (word.starts_with("--")) {
      flag = find_flag(verb, word);
      wanted = flag == nullptr ? 0 : flag->get_items_expected_min();
    } else if (wanted > 0 || (flag != nullptr && flag->get_allow_extra_args())) {
      --wanted;
    } else if (!places.empty() && !places[0]->get_allow_extra_args()) {
      places.erase(places.begin());
    }
  }
  if (flag != nullptr && (wanted > 0 || flag->get_allow_extra_args())) return flag;
  return places.empty() ? nullptr : places[0];
}

}  // namespace

void add_completion_verb(CLI::App& app) {
  const auto shell = std::make_shared<std::string>();
  CLI::App* verb =
      app.add_subcommand("completion", "Print a script that makes Tab complete commands");
  one_of(verb->add_option("SHELL", *shell, "The shell that will read it"), shell_names)->required();
  verb->footer(
      "In ~/.bashrc:                 source <(shoal completion bash)\n"
      "In ~/.zshrc, after compinit:  source <(shoal completion zsh)\n"
      "For fish, once:               shoal completion fish > "
      "~/.config/fish/completions/shoal.fish");
  verb->callback(
      [shell] { fmt::print("{}", shell_scripts.at(choose("The shell", *shell, shell_names))); });
}

std::string complete(const CLI::App& app, std::span<const std::string> words) {
  if (words.empty()) return "";
  const std::string& typed = words.back();
  const std::vector<const CLI::App*> verbs = verbs_of(app);
  if (words.size() == 1) {
    std::string lines;
    for (const CLI::App* verb : verbs)
      lines += offer(verb->get_name(), typed, verb->get_description());
    return typed.starts_with('-') ? offer_flags(app, typed) : lines;
  }
  const auto named = std::ranges::find(verbs, words[0], &CLI::App::get_name);
  if (named == verbs.end()) return "";
  const CLI::App& verb = **named;
  if (typed.starts_with('-')) {
    const std::size_t equals = typed.find('=');
    if (equals == std::string::npos) return offer_flags(verb, typed);
    const CLI::Option* flag = find_flag(verb, typed.substr(0, equals));
    return flag == nullptr ? "" : offer_values(*flag, typed.substr(0, equals + 1), typed);
  }
  const CLI::Option* option = next_to_fill(verb, words.subspan(1, words.size() - 2));
  return option == nullptr ? offer_flags(verb, typed) : offer_values(*option, "", typed);
}

}  // namespace shoal::cli
