#include "apps/cli/scenario_servers.hpp"

#include <algorithm>
#include <csignal>

#include "runtime/core/numbers.hpp"

namespace shoal::cli {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

int finish(Process& process) {
  std::optional<int> status;
  if (!eventually([&] { return (status = process.wait(50ms)).has_value(); })) {
    mismatch({"it to end"}, {fmt::format("it still runs after {} s", patience.count())});
  }
  return status.value_or(0);
}

namespace {

void require_fitting_verb(const std::string& verb, const std::string& name, bool is_running) {
  if ((verb == "restart" || verb == "wipe") == is_running) {
    fail(Errc::bad_format, "{} is {}.", name,
         is_running ? "running. Kill or terminate it first" : "not running");
  }
}

/// Unless the signal pauses or resumes it, waits for its end and returns its status.
std::optional<int> send_signal(std::unique_ptr<Process>& process, int signal) {
  process->signal(signal);
  if (signal == SIGSTOP || signal == SIGCONT) return std::nullopt;
  process->signal(SIGCONT);
  const int status = finish(*process);
  process.reset();
  return status;
}

}  // namespace

LocalCluster& ScenarioServers::cluster() const {
  if (!cluster_) fail(Errc::bad_format, "There are no servers yet. Write `start 3` first.");
  return *cluster_;
}

std::vector<std::size_t> ScenarioServers::running() const {
  std::vector<std::size_t> ranks;
  for (std::size_t rank = 0; rank < cluster().peers().size(); ++rank) {
    if (cluster_->process(rank) && !paused_.contains(rank)) ranks.push_back(rank);
  }
  return ranks;
}

std::size_t ScenarioServers::find_leader() const {
  await();
  for (const ServerStatus& server : cluster_->servers(running().at(0))) {
    const Lines& all = cluster_->peers();
    if (server.is_leader) return std::ranges::find(all, server.member().address) - all.begin();
  }
  mismatch({"a leader"}, {"there is none"});
}

std::size_t ScenarioServers::rank_of(const std::string& text) {
  if (text == "leader") return former_leader_.emplace(find_leader());
  if (text == "former-leader" && former_leader_) return *former_leader_;
  const auto rank = parse_integer<std::uint32_t>(text);
  if (!rank || *rank >= cluster().peers().size())
    fail(Errc::bad_format, "There is no server {}.", quote(text));
  return *rank;
}

void ScenarioServers::start(const std::filesystem::path& directory, const Lines& words) {
  constexpr std::uint32_t started_max = 64;
  const std::uint32_t servers =
      words.size() < 2 ? 0 : parse_integer<std::uint32_t>(words[1]).value_or(0);
  if (cluster_ || servers == 0 || servers > started_max) {
    fail(Errc::bad_format,
         "`start` comes once, with 1 to {} servers and then any flags of `shoal serve`.",
         started_max);
  }
  fs::create_directory(directory);
  cluster_ = std::make_unique<LocalCluster>(directory, free_ports(servers),
                                            Lines(words.begin() + 2, words.end()), true);
  for (std::size_t rank = 0; rank < servers; ++rank) cluster_->start(rank);
  await();
}

void ScenarioServers::join() {
  if (!cluster().is_on_etcd()) fail(Errc::bad_format, "`join` needs servers that are on etcd.");
  std::uint16_t port = 0;
  const auto is_taken = [&] {
    return contains(etcd_ports_, port) || contains(peers(), fmt::format("127.0.0.1:{}", port));
  };
  while (port == 0 || is_taken()) port = free_ports(1)[0];
  cluster_->start(cluster_->add(port));
}

std::string ScenarioServers::etcd_url() const {
  return etcd_ports_.empty() ? "" : fmt::format("http://127.0.0.1:{}", etcd_ports_[0]);
}

void ScenarioServers::start_etcd(const fs::path& directory) {
  if (!etcd_ports_.empty()) fail(Errc::bad_format, "`start etcd` comes once.");
  etcd_directory_ = directory;
  etcd_ports_ = free_ports(2);
  run_etcd();
}

void ScenarioServers::run_etcd() {
  const std::string peer = fmt::format("http://127.0.0.1:{}", etcd_ports_[1]);
  Process::Options options;
  options.errors = etcd_directory_.string() + ".log";
  etcd_ = std::make_unique<Process>(
      Lines{"/usr/bin/env", "etcd", "--data-dir", etcd_directory_, "--listen-client-urls",
            etcd_url(), "--advertise-client-urls", etcd_url(), "--listen-peer-urls", peer,
            "--initial-advertise-peer-urls", peer, "--initial-cluster", "default=" + peer},
      options);
  if (const auto status = etcd_->wait(200ms))
    mismatch({"etcd to run. Debian's package is etcd-server"}, {fmt::format("status {}", *status)});
}

void ScenarioServers::control_etcd(const std::string& verb, int signal) {
  if (etcd_ports_.empty())
    fail(Errc::bad_format, "There is no etcd yet. Write `start etcd` first.");
  require_fitting_verb(verb, "etcd", etcd_ != nullptr);
  if (verb == "restart") return run_etcd();
  if (verb == "wipe") return void(fs::remove_all(etcd_directory_));
  send_signal(etcd_, signal);
}

void ScenarioServers::await() const {
  const std::vector<std::size_t> ranks = running();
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

void ScenarioServers::control(const std::string& verb, const std::string& server, int signal) {
  if (server == "etcd") return control_etcd(verb, signal);
  const std::size_t rank = rank_of(server);
  auto& process = cluster_->process(rank);
  require_fitting_verb(verb, fmt::format("Server {}", rank), process != nullptr);
  if (verb == "restart") return cluster_->start(rank);
  if (verb == "wipe") return void(fs::remove_all(cluster_->directory_of(rank)));
  paused_.erase(rank);
  if (signal == SIGSTOP) paused_.insert(rank);
  const int status = send_signal(process, signal).value_or(0);
  if (signal != SIGKILL && status != 0)
    mismatch({"a clean exit"}, {fmt::format("status {}", status)});
}

std::string ScenarioServers::logs() const {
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

}  // namespace shoal::cli
