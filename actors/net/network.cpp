#include "actors/net/network.hpp"

#include <capnp/rpc-twoparty.h>
#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>

#include "actors/net/channel.hpp"
#include "actors/net/event_thread.hpp"
#include "actors/net/local_servers.hpp"
#include "actors/net/peer_user.hpp"
#include "actors/net/tls.hpp"
#include "messages/gateway.capnp.h"
#include "runtime/cluster/address.hpp"
#include "runtime/core/wire.hpp"

namespace shoal {
namespace {

using Done = std::function<void(Outcome)>;

constexpr int ticks_in_silence = 8;
constexpr int ticks_before_ping = 2;

struct Counters {
  std::atomic<std::uint64_t> requests = 0;
  std::atomic<std::uint64_t> bytes_sent = 0;
  std::atomic<std::uint64_t> bytes_received = 0;
  std::atomic<std::uint64_t> progress = 0;
};

/// What the connections share. It lives on the event thread, as they do.
struct Context {
  kj::AsyncIoProvider& io;
  Seconds silence;
  bool own_user_only;
  Counters& counters;
  kj::Own<kj::TlsContext> tls;
  BufferPool pool = {};
};

/// An open connection.
struct Line {
  Line(kj::Own<kj::AsyncIoStream> stream, Context& context)
      : socket(*stream),
        channel(kj::mv(stream),
                {.message_bytes_max = reply_bytes_max,
                 .pool = context.pool,
                 .count = [&counters = context.counters](std::size_t sent, std::size_t received) {
                   counters.bytes_sent += sent;
                   counters.bytes_received += received;
                 }}) {}

  wire::Gateway::Client bootstrap() {
    capnp::MallocMessageBuilder vat;
    auto id = vat.initRoot<capnp::rpc::twoparty::VatId>();
    id.setSide(capnp::rpc::twoparty::Side::SERVER);
    return rpc.bootstrap(id).castAs<wire::Gateway>();
  }

  kj::AsyncIoStream& socket;
  Channel channel;
  capnp::TwoPartyVatNetwork network{channel, capnp::rpc::twoparty::Side::CLIENT,
                                    Channel::unlimited()};
  capnp::RpcSystem<capnp::rpc::twoparty::VatId> rpc = capnp::makeRpcClient(network);
  wire::Gateway::Client server = bootstrap();
};

/// The way to one server. It connects when there is something to send.
class Remote {
 public:
  Remote(std::string address, Context& context) : address_(std::move(address)), context_(context) {}

  void send(Request request, Done done) {
    if (verdict_ && (is_silent_ || now() < retry_at_)) return done(*verdict_);
    start(std::move(request), std::move(done));
  }

 private:
  struct Call {
    Request request;
    Done done;
  };

  /// One try at a connection, from its start to its failure.
  struct Attempt {
    explicit Attempt(TaskErrorLog& errors) : tasks(errors) {}

    kj::Own<Line> line;
    std::map<std::uint64_t, Call> calls;
    bool has_failed = false;
    bool was_accepted = false;
    bool was_answered = false;
    bool is_watched = false;
    int quiet_ticks = 0;
    std::uint64_t signs_of_life = 0;
    kj::TaskSet tasks;
  };

  [[nodiscard]] kj::TimePoint now() const { return context_.io.getTimer().now(); }

  void start(Request request, Done done) {
    if (attempt_.get() == nullptr) connect();
    Attempt& attempt = *attempt_;
    const std::uint64_t id = next_id_++;
    attempt.calls.emplace(id, Call{std::move(request), std::move(done)});
    if (attempt.line.get() != nullptr) transmit(attempt, id);
    if (!std::exchange(attempt.is_watched, true)) attempt.tasks.add(watch(attempt));
  }

  void connect() {
    attempt_ = kj::heap<Attempt>(errors_);
    Attempt& attempt = *attempt_;
    using Stream = kj::Own<kj::AsyncIoStream>;
    attempt.tasks.add(
        kj::evalNow([&] { return context_.io.getNetwork().parseAddress(address_); })
            .then([](kj::Own<kj::NetworkAddress> address) {
              return address->connect().attach(kj::mv(address));
            })
            .then([this, &attempt](Stream stream) -> kj::Promise<Stream> {
              if (address_.starts_with(local_scheme) && deny_other_user(peer_user(*stream)))
                KJ_FAIL_REQUIRE("it belongs to another user");
              if (context_.tls.get() != nullptr) {
                attempt.was_accepted = true;
                return context_.tls->wrapClient(kj::mv(stream), certified_name);
              }
              const auto denial = distrust_server(listening_user(*stream));
              attempt.was_accepted = !denial;
              if (!denial) return kj::mv(stream);
              give_up(attempt, *denial);
              return kj::NEVER_DONE;
            })
            .then([this, &attempt](Stream stream) {
              attempt.line = kj::heap<Line>(kj::mv(stream), context_);
              for (const auto& [id, call] : attempt.calls) transmit(attempt, id);
              return attempt.line->network.onDisconnect();
            })
            .then(
                [this, &attempt] { lose(attempt, "it closed the connection"); },
                [this, &attempt](const kj::Exception& error) { lose(attempt, reason_of(error)); }));
  }

  void transmit(Attempt& attempt, std::uint64_t id) {
    const Request& request = attempt.calls.at(id).request;
    std::size_t words = request.message.bytes().size() / sizeof(capnp::word) + 16;
    for (const Buffer& column : request.columns) words += column.size() / sizeof(capnp::word) + 2;
    auto call = attempt.line->server.callRequest(capnp::MessageSize{words, 0});
    request.message.read([&](wire::Request::Reader in) { call.setRequest(in); });
    auto columns = call.initColumns(list_size(request.columns));
    for (unsigned i = 0; i < columns.size(); ++i)
      columns.set(i, to_data(request.columns[i].chars()));
    ++context_.counters.requests;
    attempt.tasks.add(
        call.send()
            .then([this, &attempt, id](capnp::Response<wire::Gateway::CallResults>&& response) {
              if (attempt.has_failed) return;
              // No sooner, because a connection has no owner until it has been accepted.
              if (context_.own_user_only && !attempt.was_answered && !check_user(attempt)) return;
              Reply reply{Message<wire::Reply>::copy_of(response.getReply())};
              reply.columns = attempt.line->channel.share(response.getColumns());
              Outcome outcome = Outcome::of(std::move(reply));
              attempt.was_answered = true;
              is_silent_ = false;
              verdict_.reset();
              attempt.calls.extract(id).mapped().done(std::move(outcome));
            })
            .catch_(
                [this, &attempt](const kj::Exception& error) { lose(attempt, reason_of(error)); }));
  }

  /// Another user may have taken the port of a peer that is down.
  bool check_user(Attempt& attempt) {
    const PeerUser peer = peer_user(attempt.line->socket);
    const auto denial = deny_other_user(peer);
    // A peer that answered and then died has no owner either, and may come back.
    if (denial) give_up(attempt, peer.uid ? *denial : Error(Errc::unavailable, denial->what()));
    return !denial;
  }

  /// Counts ticks, not time, so that a process that was suspended blames nobody.
  kj::Promise<void> watch(Attempt& attempt) {
    const auto tick = static_cast<std::int64_t>(context_.silence.count() * 1e6 / ticks_in_silence);
    return context_.io.getTimer()
        .afterDelay(tick * kj::MICROSECONDS)
        .then([this, &attempt]() -> kj::Promise<void> {
          const std::uint64_t signs =
              attempt.line.get() != nullptr ? attempt.line->channel.signs_of_life() : 0;
          const bool is_quiet = std::exchange(attempt.signs_of_life, signs) == signs;
          attempt.quiet_ticks = is_quiet && !attempt.calls.empty() ? attempt.quiet_ticks + 1 : 0;
          if (attempt.quiet_ticks == ticks_in_silence) fall_silent(attempt);
          if (attempt.has_failed || attempt.calls.empty()) {
            attempt.is_watched = false;
            return kj::READY_NOW;
          }
          // Also on a busy line, because the answer tells how a long call is getting on.
          if (++ticks_ % ticks_before_ping == 0) ping();
          return watch(attempt);
        });
  }

  void ping() {
    start({Message<wire::Request>::build([](auto out) { out.setPing(); })},
          [this](const Outcome& outcome) {
            if (outcome.error) return;
            const auto progress =
                outcome.reply.message.read([](auto in) { return in.getProgress(); });
            if (std::exchange(progress_, progress) != progress) ++context_.counters.progress;
          });
  }

  void fall_silent(Attempt& attempt) {
    give_up(
        attempt,
        {Errc::unavailable,
         fmt::format("It has not answered for {:.2g} s. It may be paused, overloaded or cut off.",
                     context_.silence.count())});
    is_silent_ = true;
    ping();  // Calls fail at once until one of these is answered, or refused.
  }

  void lose(Attempt& attempt, std::string_view cause) {
    if (attempt.has_failed) return;
    is_silent_ = false;
    if (!attempt.was_accepted) {
      give_up(attempt, {Errc::unavailable, fmt::format("It cannot be reached: {}.", cause)}, true);
    } else if (attempt.was_answered) {
      give_up(attempt, {Errc::unavailable, "The connection to it was lost."});
      verdict_.reset();  // It may be back already.
    } else {
      give_up(attempt,
              {Errc::refused,
               fmt::format("It closed the connection without answering. {}, or it is not a "
                           "Shoal server, or it has too many connections.",
                           context_.tls.get() == nullptr
                               ? "It may need a TLS certificate (--tls, or SHOAL_TLS)"
                               : "It may not use TLS, or its certificate and ours may not be from "
                                 "one authority")});
    }
  }

  void give_up(Attempt& attempt, const Error& error, bool nobody_listens = false) {
    attempt.has_failed = true;
    verdict_ = {{}, error, false, nobody_listens};
    retry_at_ = now() + 20 * kj::MILLISECONDS;
    for (const auto& [id, call] : std::exchange(attempt.calls, {}))
      call.done({{}, error, attempt.was_accepted, nobody_listens});
    // Not now: one of its own tasks is running.
    discards_.add(kj::evalLater([spent = kj::mv(attempt_)] {}));
  }

  std::string address_;
  Context& context_;
  std::optional<Outcome> verdict_;  // The last failure, while it still stands.
  kj::TimePoint retry_at_ = kj::origin<kj::TimePoint>();
  bool is_silent_ = false;
  std::uint64_t next_id_ = 0;
  std::uint64_t ticks_ = 0;
  std::uint64_t progress_ = 0;
  TaskErrorLog errors_;
  kj::Own<Attempt> attempt_;
  kj::TaskSet discards_{errors_};
};

class Network final : public Transport {
 public:
  explicit Network(NetworkOptions options)
      : options_(std::move(options)), thread_([this](kj::AsyncIoContext& io, const auto&) {
          auto resident = std::make_shared<Resident>(Context{*io.provider, options_.silence,
                                                             options_.own_user_only, counters_,
                                                             make_tls(options_.credentials)});
          resident_ = resident.get();
          return resident;
        }) {}

  void send(const std::string& address, Request request, Done done) override {
    std::size_t bytes = request.message.bytes().size();
    for (const Buffer& column : request.columns) bytes += column.size();
    if (bytes + mebibyte / 16 > request_bytes_max) {
      const auto text = fmt::format("A request to a server has at most {}. Split the call.",
                                    format_bytes(request_bytes_max));
      return done({{}, Error(Errc::limit_exceeded, text), false});
    }
    const auto hand_over = [&](Service& service) {
      service.handle(request, [done](Reply reply) { done(Outcome::of(std::move(reply))); }, {});
    };
    if (with_local_server(address, hand_over)) {
      const std::scoped_lock lock(mutex_);
      bound_.insert(address);
      return;
    }
    thread_.post([this, address, request = std::move(request), done = std::move(done)] {
      resident_->remotes.try_emplace(address, address, resident_->context)
          .first->second.send(request, done);
    });
  }

  [[nodiscard]] std::uint64_t progress() const override {
    std::uint64_t progress = counters_.progress;
    const std::scoped_lock lock(mutex_);
    for (const std::string& address : bound_) {
      // What a server relays is this very figure, so counting it would never let a wait stall.
      with_local_server(
          address, [&](Service& service) { progress += service.progress(!options_.is_server); });
    }
    return progress;
  }

  [[nodiscard]] Traffic traffic() const override {
    return {counters_.requests, counters_.bytes_sent, counters_.bytes_received};
  }

  void close() override { thread_.stop(); }

 private:
  struct Resident {
    explicit Resident(Context shared) : context(std::move(shared)) {}

    Context context;
    std::map<std::string, Remote> remotes;
  };

  NetworkOptions options_;
  Counters counters_;
  mutable std::mutex mutex_;
  std::set<std::string> bound_;
  Resident* resident_ = nullptr;
  EventThread thread_;
};

}  // namespace

std::shared_ptr<Transport> make_network(NetworkOptions options) {
  return std::make_shared<Network>(std::move(options));
}

}  // namespace shoal
