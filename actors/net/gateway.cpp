#include "actors/net/gateway.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <list>
#include <set>
#include <string>

#include "actors/net/caller.hpp"
#include "actors/net/denial.hpp"
#include "actors/net/hosts.hpp"
#include "actors/net/peer_user.hpp"
#include "actors/net/tls.hpp"
#include "runtime/core/fork.hpp"
#include "runtime/core/log.hpp"
#include "runtime/core/throttle.hpp"

namespace shoal {
namespace {

kj::AutoCloseFd listen_at(const Address& address) {
  const AddressList found = resolve(address);
  kj::AutoCloseFd port(socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  setsockopt(port, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  // Connections inherit these two. With the first, they end if their client's host has gone.
  setsockopt(port, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
  setsockopt(port, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  if (bind(port, found->ai_addr, found->ai_addrlen) != 0 || listen(port, SOMAXCONN) != 0) {
    const std::string cause = std::generic_category().message(errno);
    fail(Errc::io_error, "Cannot listen on {}: {}. Stop what is there, or choose another address.",
         address.to_string(), cause);
  }
  return port;
}

/// Local sockets that listen. A forked child closes its copies, which would keep their names taken.
struct LocalPorts {
  static void note(int port, bool is_open) {
    const std::scoped_lock lock(fork_safe_mutex<LocalPorts>());
    static auto* const ports = new std::set<int>;
    [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] {
      for (const int open : *ports) close(open);
      ports->clear();
    });
    if (is_open)
      ports->insert(port);
    else
      ports->erase(port);
  }
};

kj::AutoCloseFd listen_locally(const std::string& address) {
  sockaddr_un place{AF_UNIX, {}};
  const std::size_t bytes =
      address.copy(&place.sun_path[1], sizeof place.sun_path - 1, local_scheme.size());
  kj::AutoCloseFd port(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (bind(port, reinterpret_cast<const sockaddr*>(&place),
           static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + bytes)) != 0 ||
      listen(port, SOMAXCONN) != 0) {
    fail(Errc::locked,
         "Cannot listen for workers: {}. Another process may run a job of this name on this graph.",
         std::generic_category().message(errno));
  }
  return port;
}

/// The log, the segments and the peers need some too. A new descriptor is the lowest free one.
bool leaves_spare_descriptors(int newest) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlim_t spare = std::min<rlim_t>(limit.rlim_cur / 4, 128);
  return static_cast<rlim_t>(newest) + spare < limit.rlim_cur;
}

/// Logs why connections were dropped, at most once a second, so that a flood of bad ones does not
/// flood the log. Thread-safe.
class DropLog {
 public:
  void note(const std::string& reason) {
    if (throttle_.take()) log(LogLevel::warning, "Dropped a connection: " + reason);
  }

 private:
  Throttle throttle_;
};

/// A thread that serves some of the connections.
class ConnectionThread {
 public:
  ConnectionThread(const GatewayOptions& options, Service& service,
                   const std::shared_ptr<GatewayLoad>& load, DropLog& drops)
      : drops_(drops), thread_([&](kj::AsyncIoContext& io, const auto& mailbox) {
          auto resident = std::make_shared<Resident>(
              *io.lowLevelProvider,
              GatewayState{service, io.provider->getTimer(), mailbox, request_bytes_max, load},
              make_tls(options.credentials));
          resident_ = resident.get();
          return resident;
        }) {}

  [[nodiscard]] std::size_t connections() const { return connections_; }

  void take(kj::AutoCloseFd socket) {
    ++connections_;
    thread_.post([this, socket = std::make_shared<kj::AutoCloseFd>(kj::mv(socket))] {
      resident_->tasks.add(
          kj::evalNow([&] {
            return serve(resident_->io.wrapSocketFd(kj::mv(*socket)));
          }).catch_([this](const kj::Exception& error) {
              drops_.note(reason_of(error));
            }).attach(kj::defer([this] { --connections_; })));
    });
  }

 private:
  struct Resident {
    Resident(kj::LowLevelAsyncIoProvider& provider, GatewayState state,
             kj::Own<kj::TlsContext> context)
        : io(provider), gateway(std::move(state)), tls(kj::mv(context)) {}

    kj::LowLevelAsyncIoProvider& io;
    GatewayState gateway;
    kj::Own<kj::TlsContext> tls;
    TaskErrorLog errors;
    kj::TaskSet tasks{errors};
  };

  kj::Promise<void> serve(kj::Own<kj::AsyncIoStream> stream) {
    GatewayState& gateway = resident_->gateway;
    auto opened = resident_->tls.get() == nullptr
                      ? kj::Promise<kj::Own<kj::AsyncIoStream>>(kj::mv(stream))
                      : gateway.timer.timeoutAfter(Caller::greeting_seconds * kj::SECONDS,
                                                   resident_->tls->wrapServer(kj::mv(stream)));
    return opened.then([&gateway](kj::Own<kj::AsyncIoStream> secure) {
      const auto caller = std::make_shared<Caller>(kj::mv(secure), gateway);
      return caller->serve().attach(kj::cp(caller));
    });
  }

  DropLog& drops_;
  std::atomic<std::size_t> connections_ = 0;
  Resident* resident_ = nullptr;
  EventThread thread_;
};

/// Accepts connections, and gives each to the thread that has the fewest.
class Gateway {
 public:
  Gateway(const GatewayOptions& options, Service& service, kj::AsyncIoContext& io,
          const std::shared_ptr<EventThread::Mailbox>& mailbox)
      : connections_max_(options.connections_max),
        own_user_only_(options.own_user_only),
        timer_(io.provider->getTimer()),
        mailbox_(mailbox),
        is_local_(!options.local_address.empty()),
        socket_(is_local_ ? listen_locally(options.local_address) : listen_at(options.address)),
        port_(io.lowLevelProvider->wrapListenSocketFd(socket_.get())) {
    const auto load = std::make_shared<GatewayLoad>();
    while (threads_.size() < options.threads) threads_.emplace_back(options, service, load, drops_);
    if (is_local_) LocalPorts::note(socket_, true);
    tasks_.add(accept());
  }
  Gateway(const Gateway&) = delete;
  Gateway& operator=(const Gateway&) = delete;
  // Closing is not enough: a forked child shares the socket, and would keep the port.
  ~Gateway() {
    shutdown(socket_, SHUT_RDWR);
    if (is_local_) LocalPorts::note(socket_, false);
  }

 private:
  /// Counted apart, so that other users cannot use up this user's connections.
  static constexpr std::size_t denied_max = 64;

  kj::Promise<void> accept() {
    // It throws at once if the process has no descriptor left.
    return kj::evalNow([this] { return port_->accept(); })
        .then(
            [this](kj::Own<kj::AsyncIoStream> stream) {
              if (const auto denial =
                      own_user_only_ ? deny_other_user(peer_user(*stream)) : std::nullopt) {
                if (denied_ < denied_max) tasks_.add(turn_away(kj::mv(stream), *denial));
              } else if (connections() < connections_max_) {
                hand_over(*stream);
              } else {
                drops_.note(
                    fmt::format("it would be one more than the limit of {}", connections_max_));
              }
              return accept();
            },
            [this](const kj::Exception& error) {
              drops_.note(reason_of(error));
              return timer_.afterDelay(100 * kj::MILLISECONDS).then([this] { return accept(); });
            });
  }

  [[nodiscard]] std::size_t connections() const {
    std::size_t count = 0;
    for (const ConnectionThread& thread : threads_) count += thread.connections();
    return count;
  }

  void hand_over(const kj::AsyncIoStream& stream) {
    kj::AutoCloseFd socket(fcntl(stream.getFd().orDefault(-1), F_DUPFD_CLOEXEC, 0));
    if (socket.get() < 0 || !leaves_spare_descriptors(socket.get()))
      return drops_.note("the server is short of file descriptors. Raise `ulimit -n`");
    std::ranges::min_element(threads_, {}, &ConnectionThread::connections)->take(kj::mv(socket));
  }

  kj::Promise<void> turn_away(kj::Own<kj::AsyncIoStream> stream, const Error& error) {
    ++denied_;
    // Only a request is logged, so that a probe of the port is not.
    const auto on_request = [this, reason = error.describe()] { drops_.note(reason); };
    return deny(kj::mv(stream), error, on_request, timer_, mailbox_)
        .catch_([](const kj::Exception&) {})
        .attach(kj::defer([this] { --denied_; }));
  }

  std::size_t connections_max_;
  bool own_user_only_;
  std::size_t denied_ = 0;
  kj::Timer& timer_;
  std::shared_ptr<EventThread::Mailbox> mailbox_;
  DropLog drops_;
  std::list<ConnectionThread> threads_;
  bool is_local_;
  kj::AutoCloseFd socket_;
  kj::Own<kj::ConnectionReceiver> port_;
  TaskErrorLog errors_;
  kj::TaskSet tasks_{errors_};
};

}  // namespace

std::shared_ptr<void> open_gateway(const GatewayOptions& options, Service& service) {
  return std::make_shared<EventThread>([&](kj::AsyncIoContext& io, const auto& mailbox) {
    return std::make_shared<Gateway>(options, service, io, mailbox);
  });
}

}  // namespace shoal
