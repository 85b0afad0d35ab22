#include "actors/server/cluster_server.hpp"

#include <chrono>
#include <future>
#include <optional>
#include <thread>

#include "actors/net/local_servers.hpp"
#include "actors/net/metrics_endpoint.hpp"
#include "actors/net/network.hpp"
#include "actors/server/dispatcher.hpp"
#include "actors/server/server_plan.hpp"
#include "runtime/core/fork.hpp"
#include "runtime/etcd/etcd_member.hpp"

namespace shoal {

class ClusterServer::Running {
 public:
  explicit Running(const ClusterServerOptions& options) {
    ServerPlan plan(options);
    const GatewayOptions& gateway = plan.gateway;
    auto peers = plan.etcd ? std::vector{plan.member.address} : plan.roster->addresses();
    if (!plan.etcd) std::rotate(peers.begin(), peers.begin() + options.rank, peers.end());
    address_ = cluster_address(peers);
    const auto network = make_network({.credentials = gateway.credentials,
                                       .is_server = true,
                                       .own_user_only = gateway.own_user_only});
    constexpr Seconds peer_timeout(60);
    const ClusterMap map{plan.roster, 0, plan.store->identity().id, true};
    dispatcher_ =
        std::make_unique<Dispatcher>(options, std::make_shared<Link>(network, map, peer_timeout),
                                     std::move(plan.store), plan.member);
    server_ = dispatcher_->server();
    if (!options.metrics.empty())
      metrics_ = open_metrics_endpoint(
          Address::parse(options.metrics), [this] { return dispatcher_->vitals(); },
          [this] { return server_->status(0); });
    gateway_ = open_gateway(gateway, *dispatcher_);
    binding_ = bind_local_server(plan.member.address, *dispatcher_);
    server_->log(LogLevel::info,
                 fmt::format("Listening on {} {}, {}, in {}", gateway.address.to_string(),
                             gateway.credentials     ? "with mutual TLS"
                             : gateway.own_user_only ? "without TLS, for this user only"
                                                     : "without TLS, for any user",
                             plan.etcd ? "for the cluster " + quote(options.name)
                                       : "with " + plan.roster->layout().to_string(),
                             printable(options.directory.string())));

    if (plan.etcd) member_.emplace(std::move(*plan.etcd), options, server_, dispatcher_->waker());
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
    member_.reset();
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
  std::optional<EtcdMember> member_;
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
