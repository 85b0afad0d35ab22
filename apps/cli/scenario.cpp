#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <fmt/ranges.h>
#include <algorithm>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <thread>
#include "apps/cli/commands.hpp"
#include "apps/cli/expectations.hpp"
#include "apps/cli/local_cluster.hpp"
#include "runtime/cluster/address.hpp"
#include "runtime/formats/numbers.hpp"
#include "runtime/storage/file.hpp"

namespace shoal::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// Ends a scenario that would hang. A command has its own, shorter timeout.
constexpr auto patience = 120s;

/// Polls `is_done` for as long as a scenario waits for anything.
bool eventually(const auto& is_done) {
  for (const auto deadline = std::chrono::steady_clock::now() + patience; !is_done();) {
    if (was_signalled()) fail(Errc::cancelled, "The scenario was interrupted.");
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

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
    cluster_.reset();
    std::error_code ignored;
    fs::remove_all(room_, ignored);
  }

  void run(const Step& step) {
    static const std::map<std::string, int> signals{
        {"kill", SIGKILL}, {"terminate", SIGTERM}, {"pause", SIGSTOP}, {"resume", SIGCONT}};
    static const std::set<std::string> own_verbs{"file",       "start",   "await", "save",
                                                 "same",       "restart", "wipe",  "exited",
                                                 "background", "truncate"};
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
    if (!is_own) return run_command(step, step.words);
    if (verb == "start") return start(step.words);
    if (verb == "background") return start_in_background(step.words);
    if (step.words.size() != (verb == "await" ? 1 : 2)) {
      fail(Errc::bad_format, "`{}` takes {}.", verb,
           verb == "await" ? "no argument" : "one argument");
    }
    if (verb == "await") return await_servers();
    const std::string& argument = step.words[1];
    if (verb == "file") return write_file(argument, step.marked('|'));
    if (verb == "save" || verb == "same") return remember_or_compare(verb == "save", argument);
    if (verb == "truncate")
      return fs::resize_file(file_named(argument), file_size(file_named(argument)) / 2);
    if (background_.contains(argument) && signals.contains(verb))
      return background_.at(argument)->signal(signals.at(verb));
    control_server(verb, rank_of(argument), signals.contains(verb) ? signals.at(verb) : 0);
  }

  /// The end of each server's log.
  [[nodiscard]] std::string logs() const {
    constexpr std::size_t lines_max = 8;
    std::string text;
    for (std::size_t rank = 0; cluster_ && rank < cluster_->peers().size(); ++rank) {
      if (!exists(cluster_->log_of(rank))) continue;
      Lines lines = read_lines(cluster_->log_of(rank));
      lines.erase(lines.begin(),
                  lines.end() - static_cast<std::ptrdiff_t>(std::min(lines.size(), lines_max)));
      text += fmt::format("  log of server {}:\n{}", rank, indented(lines));
    }
    return text;
  }

 private:
  [[nodiscard]] LocalCluster& cluster() const {
    if (!cluster_) fail(Errc::bad_format, "There are no servers yet. Write `start 3` first.");
    return *cluster_;
  }

  [[nodiscard]] std::size_t rank_of(const std::string& text) const {
    const auto rank = parse_integer<std::uint32_t>(text);
    if (!rank || *rank >= cluster().peers().size())
      fail(Errc::bad_format, "There is no server {}.", quote(text));
    return *rank;
  }

  [[nodiscard]] std::string expand(const std::string& text) const {
    std::vector<std::pair<std::string, std::string>> values{
        {"$GRAPH", cluster_ ? cluster_address(cluster_->peers()) : "graph"},
        {"$HERE", home_},
        {"$ROOM", room_}};
    for (std::size_t rank = 0; cluster_ && rank < cluster_->peers().size(); ++rank) {
      values.emplace_back(fmt::format("$SERVER{}", rank),
                          cluster_address({cluster_->peers()[rank]}));
    }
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

  void start(const Lines& words) {
    constexpr std::uint32_t servers_max = 64;
    const std::uint32_t servers =
        words.size() < 2 ? 0 : parse_integer<std::uint32_t>(words[1]).value_or(0);
    if (cluster_ || servers == 0 || servers > servers_max) {
      fail(Errc::bad_format,
           "`start` comes once, with 1 to {} servers and then any flags of `shoal serve`.",
           servers_max);
    }
    fs::create_directory(room_ / ".servers");
    cluster_ = std::make_unique<LocalCluster>(room_ / ".servers", free_ports(servers),
                                              expand_all(std::span(words).subspan(2)), true);
    for (std::size_t rank = 0; rank < servers; ++rank) cluster_->start(rank);
    await_servers();
  }

  void await_servers() const {
    std::vector<std::size_t> ranks;
    for (std::size_t rank = 0; rank < cluster().peers().size(); ++rank) {
      if (cluster_->process(rank) && !paused_.contains(rank)) ranks.push_back(rank);
    }
    std::string lag;
    const bool is_ready = eventually([&] {
      for (const std::size_t rank : ranks) {
        if (const auto status = cluster_->process(rank)->wait(4ms)) {
          mismatch({fmt::format("server {} to serve", rank)},
                   {fmt::format("it ended with status {}", *status)});
        }
      }
      return (lag = cluster_->lag_of(ranks)).empty();
    });
    if (!is_ready) mismatch({"every running server to serve one version"}, lines_of(lag));
  }

  void control_server(const std::string& verb, std::size_t rank, int signal) {
    auto& process = cluster_->process(rank);
    const bool needs_it_down = verb == "restart" || verb == "wipe";
    if (needs_it_down == (process != nullptr)) {
      fail(Errc::bad_format, "Server {} is {}.", rank,
           process ? "running. Kill or terminate it first" : "not running");
    }
    if (verb == "restart") return cluster_->start(rank);
    if (verb == "wipe") return void(fs::remove_all(cluster_->directory_of(rank)));
    process->signal(signal);
    if (signal == SIGSTOP) return void(paused_.insert(rank));
    paused_.erase(rank);
    process->signal(SIGCONT);
    if (signal == SIGCONT) return;
    const int status = finish(*process);
    process.reset();
    if (signal != SIGKILL && status != 0)
      mismatch({"a clean exit"}, {fmt::format("status {}", status)});
  }

  static int finish(Process& process) {
    std::optional<int> status;
    if (!eventually([&] { return (status = process.wait(50ms)).has_value(); })) {
      mismatch({"it to end"}, {fmt::format("it still runs after {} s", patience.count())});
    }
    return status.value_or(0);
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
  std::unique_ptr<LocalCluster> cluster_;
  std::set<std::size_t> paused_;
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
    } catch (const Error& error) {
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
