#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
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

#include "apps/cli/commands.hpp"
#include "apps/cli/local_cluster.hpp"
#include "apps/cli/script.hpp"
#include "runtime/cluster/address.hpp"
#include "runtime/formats/numbers.hpp"
#include "runtime/storage/file.hpp"

namespace shoal::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Lines = std::vector<std::string>;

// Ends a scenario that would hang. A command has its own, shorter timeout.
constexpr auto patience = 120s;

/// Why a step failed, as the lines to show under it.
struct Mismatch {
  std::string report;
};

std::string indented(const Lines& lines) {
  std::string text = lines.empty() ? "    (nothing)\n" : "";
  for (const std::string& line : lines) text += "    " + printable(line) + "\n";
  return text;
}

[[noreturn]] void mismatch(const Lines& expected, const Lines& actual) {
  throw Mismatch{"  expected:\n" + indented(expected) + "  actual:\n" + indented(actual)};
}

Lines lines_of(const std::string& text) {
  Lines lines = absl::StrSplit(text, '\n');
  if (lines.back().empty()) lines.pop_back();
  return lines;
}

Lines read_lines(const fs::path& path) { return lines_of(File(path, O_RDONLY).read_all()); }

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
    cluster_.reset();
    std::error_code ignored;
    fs::remove_all(room_, ignored);
  }

  void run(const Step& step) {
    static const std::map<std::string, int> signals{
        {"kill", SIGKILL}, {"terminate", SIGTERM}, {"pause", SIGSTOP}, {"resume", SIGCONT}};
    static const std::set<std::string> own_verbs{"file", "start",   "await", "save",
                                                 "same", "restart", "wipe",  "exited"};
    const std::string& verb = step.words[0];
    const bool is_own = signals.contains(verb) || own_verbs.contains(verb);
    const std::size_t contents = step.marked('|').size();
    if (verb == "file" ? contents < step.clauses.size()
        : is_own       ? !step.clauses.empty()
                       : contents > 0) {
      fail(Errc::bad_format,
           "Only `file` takes | lines, and only a shoal command takes = & ~ and ! lines.");
    }
    if (!is_own) return run_command(step);
    if (verb == "start") return start(step.words);
    if (step.words.size() != (verb == "await" ? 1 : 2)) {
      fail(Errc::bad_format, "`{}` takes {}.", verb,
           verb == "await" ? "no argument" : "one argument");
    }
    if (verb == "await") return await_servers();
    const std::string& argument = step.words[1];
    if (verb == "file") return write_file(argument, step.marked('|'));
    if (verb == "save" || verb == "same") return remember_or_compare(verb == "save", argument);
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
        {"$GRAPH", cluster_ ? cluster_address(cluster_->peers()) : "graph"}, {"$HERE", home_}};
    for (std::size_t rank = 0; cluster_ && rank < cluster_->peers().size(); ++rank) {
      values.emplace_back(fmt::format("$SERVER{}", rank),
                          cluster_address({cluster_->peers()[rank]}));
    }
    return absl::StrReplaceAll(text, values);
  }

  void write_file(const std::string& name, const Lines& lines) const {
    if (name.find('/') != std::string::npos) fail(Errc::bad_format, "A file's name has no slash.");
    const File file(room_ / name, O_WRONLY | O_CREAT | O_TRUNC);
    for (const std::string& line : lines) file.write(line + "\n");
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
                                              Lines(words.begin() + 2, words.end()), true);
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

  void run_command(const Step& step) {
    Lines arguments;
    for (const std::string& word : step.words) arguments.push_back(expand(word));
    fs::remove(room_ / ".errors");
    Process process(arguments, {room_, room_ / ".output", room_ / ".errors"});
    const int status = finish(process);
    output_ = read_lines(room_ / ".output");
    Lines all = output_;
    std::ranges::copy(read_lines(room_ / ".errors"), back_inserter(all));
    const auto has = [&](const std::string& text) {
      return std::ranges::any_of(
          all, [&](const std::string& line) { return line.find(text) != std::string::npos; });
    };
    const Lines codes = step.marked('!');
    if (codes.empty() && status != 0) mismatch({"success"}, all);
    for (const std::string& code : codes) {
      if (status == 0 || !has("[" + code + "]")) mismatch({"a failure with the code " + code}, all);
    }
    for (const std::string& text : step.marked('~')) {
      if (!has(expand(text))) mismatch({"a line with: " + expand(text)}, all);
    }
    if (const Lines exact = step.marked('='); !exact.empty() && exact != output_)
      mismatch(exact, output_);
    if (const Lines any = step.marked('&');
        !any.empty() &&
        std::multiset(any.begin(), any.end()) != std::multiset(output_.begin(), output_.end())) {
      mismatch(any, output_);
    }
  }

  fs::path home_;
  fs::path room_;
  std::unique_ptr<LocalCluster> cluster_;
  std::set<std::size_t> paused_;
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
  defer_stop_signals();
  std::size_t failed = 0;
  for (std::size_t i = 0; i < files.size(); ++i) {
    failed += passes(files[i], scripts[i]) ? 0 : 1;
    std::fflush(stdout);
  }
  if (failed > 0) fail(Errc::scenario_failed, "{} of {} scenarios failed.", failed, files.size());
}

}  // namespace shoal::cli
