#include <sys/resource.h>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <numeric>
#include <thread>
#include <vector>

#include "apps/cli/connection.hpp"
#include "apps/cli/local_cluster.hpp"
#include "runtime/cluster/certificates.hpp"
#include "runtime/core/log.hpp"

namespace shoal::cli {
namespace {

using namespace std::chrono_literals;

/// How many are still running. Reports each one that has ended badly, and remembers that in
/// `failed`.
std::size_t reap(LocalCluster& cluster, bool& failed) {
  std::size_t running = 0;
  for (std::size_t rank = 0; rank < cluster.peers().size(); ++rank) {
    auto& process = cluster.process(rank);
    if (!process) continue;
    const auto status = process->wait(0ms);
    running += status ? 0 : 1;
    if (status) process.reset();
    if (status.value_or(0) == 0) continue;
    log(LogLevel::error, fmt::format("Server {} ended with status {}", rank, status.value_or(0)));
    failed = true;
  }
  return running;
}

}  // namespace

void serve(const ClusterServerOptions& options) {
  catch_stop_signals();
  log_for_operators();
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;  // The usual 1,024 is less than the limit on connections.
  setrlimit(RLIMIT_NOFILE, &files);
  ClusterServer server(options);
  server.wait({[&] {
    if (was_signalled()) server.close();
  }});
}

void up(const UpArguments& arguments) {
  const ClusterServerOptions& each = arguments.server;
  ClusterLayout{arguments.servers, each.replicas, each.partitions}.check();
  if (arguments.port == 0 || arguments.port + arguments.servers - 1 > 65535 ||
      each.directory.empty()) {
    fail(Errc::invalid_argument, "Name a directory, and ports from 1 to 65535.");
  }
  if (exists(each.directory / "manifest")) {
    fail(Errc::wrong_cluster,
         "{} holds a graph. Name a new directory, which gets one for each server.",
         printable(each.directory.string()));
  }
  catch_stop_signals();
  log_for_operators();
  std::vector<std::uint16_t> ports(arguments.servers);
  std::iota(ports.begin(), ports.end(), arguments.port);
  LocalCluster cluster(each.directory, ports, arguments.server_flags, false);
  std::vector<std::size_t> ranks;
  for (std::size_t rank = 0; rank < ports.size(); ++rank) {
    std::vector<std::string> own_flags;
    if (arguments.metrics_port != 0)
      own_flags = {"--metrics", fmt::format("127.0.0.1:{}", arguments.metrics_port + rank)};
    cluster.start(ranks.emplace_back(rank), own_flags);
    log(LogLevel::info, fmt::format("Server {} is process {}", rank, cluster.process(rank)->id()));
  }
  bool failed = false;
  bool serves = false;
  for (std::size_t running = 0; (running = reap(cluster, failed)) > 0;) {
    if (was_signalled() || (!serves && running < ranks.size())) {
      for (const std::size_t rank : ranks) {
        if (cluster.process(rank)) cluster.process(rank)->signal(SIGTERM);
      }
    } else if (!serves && cluster.lag_of(ranks).empty() && reap(cluster, failed) == ranks.size()) {
      serves = true;
      fmt::print("{}\n", cluster_address(cluster.peers()));
      std::fflush(stdout);
    }
    std::this_thread::sleep_for(serves ? 100ms : 20ms);
  }
  if (failed) fail(Errc::unavailable, "A server failed. Its log above says why.");
}

void stop(const GraphArguments& arguments) {
  if (!names_cluster(arguments.graph)) {
    fail(Errc::invalid_argument, "{} is not a cluster's shoal:// address.", quote(arguments.graph));
  }
  const std::size_t stopped =
      Client::stop_servers({arguments.graph, false, 1, arguments.tls},
                           {std::chrono::duration<double>(arguments.timeout)});
  fmt::print("{}\n", stopped == 0 ? "No server is running there."
                                  : fmt::format("Stopped {} of the cluster's servers.", stopped));
}

void drain(const DrainArguments& arguments) {
  Client::drain_server({arguments.graph, false, 1, arguments.tls}, arguments.server,
                       {std::chrono::duration<double>(arguments.timeout)});
  fmt::print("{} holds nothing, and has left the cluster.\n", printable(arguments.server));
}

void certs(const std::filesystem::path& directory, int days) {
  make_certificates(directory, days);
  fmt::print(
      "Made certificates for {} days in {}.\n"
      "A server needs ca.pem, server.pem and server.key: pass their directory as --tls.\n"
      "A client needs ca.pem, client.pem and client.key: pass theirs as --tls, tls= or "
      "SHOAL_TLS.\n",
      days, printable(directory.string()));
}

}  // namespace shoal::cli
