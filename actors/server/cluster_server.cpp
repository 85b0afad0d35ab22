#include "actors/server/cluster_server.hpp"

#include <chrono>
#include <future>
#include <optional>
#include <thread>

#include "actors/net/gateway.hpp"
#include "actors/net/hosts.hpp"
#include "actors/net/local_servers.hpp"
#include "actors/net/metrics_endpoint.hpp"
#include "actors/net/network.hpp"
#include "actors/server/dispatcher.hpp"
#include "runtime/core/fork.hpp"
#include "runtime/core/machine.hpp"
#include "runtime/replication/replica.hpp"

namespace shoal {
namespace {

ClusterMap map_of(const ClusterServerOptions& options) {
  ClusterMap map{{}, parse_addresses(options.peers), 0, options.rank, true};
  map.layout = {static_cast<std::uint32_t>(map.peers.size()), options.replicas, options.partitions};
  map.layout.check();
  if (options.rank >= map.layout.servers) {
    fail(Errc::invalid_argument, "There is no rank {} among {} peers. Ranks count from 0.",
         options.rank, map.layout.servers);
  }
  if (std::set(map.peers.begin(), map.peers.end()).size() < map.peers.size()) {
    fail(Errc::invalid_argument,
         "The list of peers has an address twice. Give each server its own.");
  }
  if (options.directory.empty())
    fail(Errc::invalid_argument, "The server's directory has an empty name.");
  return map;
}

/// Debian's /etc/hosts gives the machine's own name a loopback address.
void require_reachable(const Address& own, const ClusterServerOptions& options,
                       const ClusterMap& map) {
  const std::string host = loopback_host(own);
  // Whoever spells out loopback in --listen means it, and may have a proxy in front.
  const bool is_meant = !options.listen.empty() && (own.host == host || own.host == "localhost");
  if (host.empty() || is_meant) return;
  for (std::uint32_t rank = 0; rank < map.layout.servers; ++rank) {
    if (rank == options.rank || is_this_machine(Address::parse(map.peers[rank]))) continue;
    fail(Errc::invalid_argument,
         "{} means the loopback address {} here, so the peer {} could not reach this server. Pass "
         "--listen 0.0.0.0:{}, or put the machine's network address in --peers or /etc/hosts.",
         own.host, host, map.peers[rank], own.port);
  }
}

GatewayOptions gateway_for(const ClusterServerOptions& options, const ClusterMap& map) {
  GatewayOptions gateway{
      Address::parse(options.listen.empty() ? map.peers[options.rank] : options.listen),
      {},
      options.connections_max,
      options.tls.empty() && !options.insecure && !options.allow_other_users};
  // One thread sends a few gigabytes a second, which is what about four cores can gather.
  gateway.threads = std::clamp<std::size_t>(
      (options.threads == 0 ? available_cores() : options.threads) / 4, 2, 8);
  require_reachable(gateway.address, options, map);
  if (!options.tls.empty()) gateway.credentials = Credentials::read(options.tls, "server");
  if (gateway.credentials || options.insecure) return gateway;
  auto addresses = map.peers;
  addresses.push_back(gateway.address.to_string());
  for (const std::string& address : addresses) {
    if (is_loopback(Address::parse(address))) continue;
    fail(Errc::invalid_argument,
         "{} is not a loopback address, so others could read and change the graph. Pass --tls with "
         "a directory from `shoal certs`, or --insecure on a network that you trust.",
         address);
  }
  return gateway;
}

}  // namespace

class ClusterServer::Running {
 public:
  explicit Running(const ClusterServerOptions& options) {
    const ClusterMap map = map_of(options);
    const GatewayOptions gateway = gateway_for(options, map);
    auto peers = map.peers;
    std::rotate(peers.begin(), peers.begin() + options.rank, peers.end());
    address_ = cluster_address(peers);
    const auto network = make_network({.credentials = gateway.credentials,
                                       .is_server = true,
                                       .own_user_only = gateway.own_user_only});
    constexpr Seconds peer_timeout(60);
    dispatcher_ =
        std::make_unique<Dispatcher>(options, std::make_shared<Link>(network, map, peer_timeout));
    server_ = dispatcher_->server();
    if (!options.metrics.empty())
      metrics_ = open_metrics_endpoint(Address::parse(options.metrics),
                                       [this] { return dispatcher_->vitals(); });
    gateway_ = open_gateway(gateway, *dispatcher_);
    binding_ = bind_local_server(map.peers[options.rank], *dispatcher_);
    server_->log(LogLevel::info,
                 fmt::format("Listening on {} {}, with {}, in {}", gateway.address.to_string(),
                             gateway.credentials     ? "with mutual TLS"
                             : gateway.own_user_only ? "without TLS, for this user only"
                                                     : "without TLS, for any user",
                             map.layout.to_string(), printable(options.directory.string())));

    dispatcher_->jobs().start_clock();
    supervisor_ = std::jthread([this] { supervise(); });
  }
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() { close(); }

  [[nodiscard]] const std::string& address() const { return address_; }

  void close() const {
    if (getpid() != process_) return;
    server_->request_stop();
    stopped_.wait();
  }

  void wait(const Observer& observer) const {
    if (getpid() != process_) fail(Errc::forked, "The server stayed in the parent process.");
    while (stopped_.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready)
      observer.poll();
    if (const auto& failure = stopped_.get()) throw Error(*failure);
  }

 private:
  void supervise() {
    do {
      dispatcher_->tick();
    } while (!server_->await_stop(std::chrono::milliseconds(1000 / Replica::ticks_per_second)));
    const std::optional<Error> failure = server_->failure();
    if (failure) server_->log(LogLevel::error, "Stopping: " + failure->describe());
    metrics_.reset();
    dispatcher_->close();
    binding_.reset();
    gateway_.reset();
    dispatcher_.reset();
    server_->log(LogLevel::info, "Stopped");
    ended_.set_value(failure);
  }

  pid_t process_ = getpid();
  std::string address_;
  std::unique_ptr<Dispatcher> dispatcher_;
  std::shared_ptr<ServerContext> server_;
  std::shared_ptr<void> metrics_;
  std::shared_ptr<void> gateway_;
  std::shared_ptr<void> binding_;
  std::promise<std::optional<Error>> ended_;
  std::shared_future<std::optional<Error>> stopped_ = ended_.get_future();
  std::jthread supervisor_;
};

ClusterServer::ClusterServer(const ClusterServerOptions& options) {
  try {
    running_ = make_fork_safe<Running>(options);
  } catch (...) {
    throw current_error();
  }
}

ClusterServer::~ClusterServer() = default;

const std::string& ClusterServer::address() const { return running_->address(); }
void ClusterServer::wait(const Observer& observer) const { running_->wait(observer); }
void ClusterServer::close() { running_->close(); }

}  // namespace shoal
