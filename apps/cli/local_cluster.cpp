#include "apps/cli/local_cluster.hpp"

#include <fmt/ranges.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>
#include <algorithm>
#include <chrono>
#include <set>

#include "runtime/cluster/address.hpp"
#include "runtime/sampling/random.hpp"

namespace shoal::cli {

LocalCluster::LocalCluster(std::filesystem::path directory, const std::vector<std::uint16_t>& ports,
                           std::vector<std::string> flags, bool logs)
    : directory_(std::move(directory)), flags_(std::move(flags)), logs_(logs) {
  for (const std::uint16_t port : ports) add(port);
}

std::filesystem::path LocalCluster::directory_of(std::size_t rank) const {
  return directory_ / std::to_string(rank);
}

std::filesystem::path LocalCluster::log_of(std::size_t rank) const {
  return directory_ / fmt::format("{}.log", rank);
}

bool LocalCluster::is_on_etcd() const {
  return std::ranges::any_of(flags_, [](const std::string& flag) {
    return flag == "--etcd" || flag.starts_with("--etcd=");
  });
}

std::size_t LocalCluster::add(std::uint16_t port) {
  peers_.push_back(Address{"127.0.0.1", port}.to_string());
  processes_.emplace_back();
  return peers_.size() - 1;
}

void LocalCluster::start(std::size_t rank, const std::vector<std::string>& own_flags) {
  std::vector<std::string> arguments{"serve", "--data", directory_of(rank)};
  if (is_on_etcd()) {
    arguments.insert(arguments.end(), {"--listen", peers_[rank]});
  } else {
    arguments.insert(arguments.end(), {"--rank", std::to_string(rank), "--peers",
                                       fmt::format("{}", fmt::join(peers_, ","))});
  }
  std::ranges::copy(flags_, back_inserter(arguments));
  std::ranges::copy(own_flags, back_inserter(arguments));
  Process::Options options;
  if (logs_) options.errors = log_of(rank);
  process(rank) = std::make_unique<Process>(own_command(std::move(arguments)), options);
}

std::vector<ServerStatus> LocalCluster::servers(std::size_t through) const {
  return Client::open({cluster_address({peers_.at(through)}), true, 1}, {std::chrono::seconds(1)})
      .servers();
}

std::string LocalCluster::lag_of(const std::vector<std::size_t>& ranks) const try {
  if (ranks.empty()) return "";
  const auto all = servers(ranks[0]);
  std::set<std::uint64_t> versions;
  const auto serves = [&](std::size_t rank) {
    return std::ranges::any_of(all, [&](const ServerStatus& server) {
      const bool is_it = server.member().address == peers_[rank] && server.is_serving();
      if (is_it) versions.insert(server.version);
      return is_it && server.member().is_active();
    });
  };
  const bool is_settled = !is_on_etcd() || (std::ranges::any_of(all, &ServerStatus::is_leader) &&
                                            all[0].roster->moving() == 0);
  return std::ranges::all_of(ranks, serves) && versions.size() == 1 && is_settled ? ""
                                                                                  : to_text(all);
} catch (const Error& error) {
  return error.describe();
}

std::vector<std::uint16_t> free_ports(std::size_t count) {
  std::set<std::uint16_t> ports;
  for (int tries = 0; ports.size() < count; ++tries) {
    if (tries == 100'000) fail(Errc::io_error, "There is no free port on loopback.");
    const auto port = static_cast<std::uint16_t>(10'000 + fresh_seed() % 20'000);
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
    const int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (bind(probe, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0)
      ports.insert(port);
    close(probe);
  }
  return {ports.begin(), ports.end()};
}

}  // namespace shoal::cli
