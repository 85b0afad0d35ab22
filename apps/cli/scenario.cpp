#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <fmt/ranges.h>
#include <algorithm>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include <thread>
#include "apps/cli/commands.hpp"
#include "apps/cli/scenario_servers.hpp"
#include "runtime/cluster/address.hpp"
#include "runtime/core/file.hpp"
#include "runtime/core/numbers.hpp"

namespace shoal::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

class Scenario {
 public:
  explicit Scenario(const fs::path& script) : home_(fs::absolute(script).parent_path()) {
    std::string pattern = fs::temp_directory_path() / "shoal-scenario-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) fail_with_errno("create", pattern);
    room_ = pattern;
  }
  Scenario(const Scenario&) = delete;
  Scenario& operator=(const Scenario&) = delete;
  ~Scenario() {
    background_.clear();
    servers_.stop();
    std::error_code ignored;
    fs::remove_all(room_, ignored);
  }

  void run(const Step& step) {
    static const std::map<std::string, int> signals{
        {"kill", SIGKILL}, {"terminate", SIGTERM}, {"pause", SIGSTOP}, {"resume", SIGCONT}};
    static const std::set<std::string> own_verbs{"file",       "start",    "await", "save",
                                                 "same",       "restart",  "wipe",  "exited",
                                                 "background", "truncate", "join"};
    const std::string& verb = step.words[0];
    const bool is_own = signals.contains(verb) || own_verbs.contains(verb);
    const std::size_t contents = step.marked('|').size();
    if (verb == "file" ? contents < step.clauses.size()
        : is_own       ? !step.clauses.empty()
                       : contents > 0) {
      fail(Errc::bad_format,
           "Only `file` takes | lines, and only a shoal command takes = & ~ and ! lines.");
    }
    if (verb == "until") return repeat(step);
    if (verb == "finish" && step.words.size() == 2) return finish_command(step, step.words[1]);
    if (verb == "drain" && step.words.size() == 2) return drain(step);
    if (step.words == Lines{"start", "etcd"}) return servers_.start_etcd(room_ / ".etcd");
    if (!is_own) return run_command(step, step.words);
    if (verb == "start") return servers_.start(room_ / ".servers", expand_all(step.words));
    if (verb == "background") return start_in_background(step.words);
    const bool is_bare = verb == "await" || verb == "join";
    if (step.words.size() != (is_bare ? 1 : 2))
      fail(Errc::bad_format, "`{}` takes {}.", verb, is_bare ? "no argument" : "one argument");
    if (verb == "join") return servers_.join();
    if (verb == "await") return servers_.await();
    const std::string& argument = step.words[1];
    if (verb == "file") return write_file(argument, step.marked('|'));
    if (verb == "save" || verb == "same") return remember_or_compare(verb == "save", argument);
    if (verb == "truncate")
      return fs::resize_file(file_named(argument), file_size(file_named(argument)) / 2);
    if (background_.contains(argument) && signals.contains(verb))
      return background_.at(argument)->signal(signals.at(verb));
    servers_.control(verb, argument, signals.contains(verb) ? signals.at(verb) : 0);
  }

  [[nodiscard]] std::string logs() const { return servers_.logs(); }

 private:
  [[nodiscard]] std::string expand(const std::string& text) const {
    const Lines peers = servers_.peers();
    std::vector<std::pair<std::string, std::string>> values{
        {"$GRAPH", peers.empty() ? "graph" : cluster_address(peers)},
        {"$ETCD", servers_.etcd_url()},
        {"$HERE", home_},
        {"$ROOM", room_}};
    for (std::size_t rank = 0; rank < peers.size(); ++rank)
      values.emplace_back(fmt::format("$SERVER{}", rank), cluster_address({peers[rank]}));
    return absl::StrReplaceAll(text, values);
  }

  [[nodiscard]] Lines expand_all(std::span<const std::string> words) const {
    Lines expanded(words.size());
    std::ranges::transform(words, expanded.begin(),
                           [&](const std::string& word) { return expand(word); });
    return expanded;
  }

  [[nodiscard]] fs::path file_named(const std::string& name) const {
    if (name.find('/') != std::string::npos) fail(Errc::bad_format, "A file's name has no slash.");
    return room_ / name;
  }

  void write_file(const std::string& name, const Lines& lines) const {
    const File file(file_named(name), O_WRONLY | O_CREAT | O_TRUNC);
    for (const std::string& line : lines) file.write(line + "\n");
    if (!lines.empty() && lines[0].starts_with("#!"))
      permissions(file.path(), fs::perms::owner_exec, fs::perm_options::add);
  }

  void remember_or_compare(bool remembers, const std::string& name) {
    if (remembers) saved_[name] = output_;
    if (!saved_.contains(name)) fail(Errc::bad_format, "Nothing was saved as {}.", quote(name));
    if (saved_[name] != output_) mismatch(saved_[name], output_);
  }

  /// The command in the foreground has an empty name.
  void launch(const std::string& name, std::span<const std::string> words) {
    const fs::path errors = file_named(".errors-" + name);
    fs::remove(errors);
    const Lines command = own_command(expand_all(words.subspan(words[0] == "shoal" ? 1 : 0)));
    background_[name] = std::make_unique<Process>(
        command, Process::Options{room_, file_named(".output-" + name), errors});
  }

  void finish_command(const Step& step, const std::string& name) {
    const auto command = background_.extract(name);
    if (!command) fail(Errc::bad_format, "Nothing runs in the background as {}.", quote(name));
    const int status = finish(*command.mapped());
    output_ = read_lines(file_named(".output-" + name));
    const Lines errors = read_lines(file_named(".errors-" + name));
    check_expectations(step, {status, output_, errors},
                       [&](const std::string& text) { return expand(text); });
  }

  void run_command(const Step& step, std::span<const std::string> words) {
    launch("", words);
    finish_command(step, "");
  }

  void drain(const Step& step) {
    const std::size_t rank = servers_.rank_of(step.words[1]);
    run_command(step, Lines{"drain", "$GRAPH", servers_.peers()[rank]});
    if (step.marked('!').empty() && servers_.is_running(rank))
      servers_.control("exited", std::to_string(rank), 0);
  }

  void start_in_background(const Lines& words) {
    if (words.size() < 3 || words[1].empty() || looks_numeric(words[1]) ||
        background_.contains(words[1])) {
      fail(Errc::bad_format, "`background` takes a new name that is not a number, and a command.");
    }
    launch(words[1], std::span(words).subspan(2));
  }

  void repeat(const Step& step) {
    if (step.words.size() < 2) fail(Errc::bad_format, "`until` takes a command.");
    Mismatch last;
    const bool holds = eventually([&] {
      try {
        run_command(step, std::span(step.words).subspan(1));
        return true;
      } catch (const Mismatch& failure) {
        last = failure;
        std::this_thread::sleep_for(20ms);
        return false;
      }
    });
    if (!holds) throw Mismatch(last);
  }

  fs::path home_;
  fs::path room_;
  ScenarioServers servers_;
  std::map<std::string, std::unique_ptr<Process>> background_;
  Lines output_;
  std::map<std::string, Lines> saved_;
};

bool passes(const fs::path& path, const std::vector<Step>& steps) {
  Scenario scenario(path);
  for (const Step& step : steps) {
    std::string report;
    try {
      scenario.run(step);
      continue;
    } catch (const Mismatch& failure) {
      report = failure.report;
    } catch (const std::exception&) {
      const Error error = current_error();
      if (error.code() == Errc::cancelled) throw;
      report = fmt::format("  {}\n", error.describe());
    }
    fmt::print("FAILED {}:{}: {}\n{}{}", printable(path.string()), step.line, printable(step.text),
               report, scenario.logs());
    return false;
  }
  fmt::print("Passed {}\n", printable(path.string()));
  return true;
}

}  // namespace

void scenario(const std::vector<fs::path>& files) {
  std::vector<std::vector<Step>> scripts(files.size());
  std::ranges::transform(files, scripts.begin(), read_script);
  catch_stop_signals();
  std::size_t failed = 0;
  for (std::size_t i = 0; i < files.size(); ++i) {
    failed += passes(files[i], scripts[i]) ? 0 : 1;
    std::fflush(stdout);
  }
  if (failed > 0) fail(Errc::scenario_failed, "{} of {} scenarios failed.", failed, files.size());
}

}  // namespace shoal::cli
