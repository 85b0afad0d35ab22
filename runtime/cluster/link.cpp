#include "runtime/cluster/link.hpp"

#include <unistd.h>
#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <numeric>
#include <optional>
#include <utility>

#include "runtime/sampling/random.hpp"

namespace shoal {
namespace {

/// Names the server in an error that is about it, and not about the user's data.
Outcome naming(const std::string& server, Outcome outcome) {
  if (!outcome.error) return outcome;
  constexpr std::array of_server{Errc::wrong_cluster, Errc::version_expired, Errc::damaged,
                                 Errc::io_error,      Errc::out_of_memory,   Errc::outcome_unknown,
                                 Errc::timeout,       Errc::internal,        Errc::access_denied};
  const Errc code = outcome.error->code();
  if (outcome.may_pass() || std::ranges::find(of_server, code) != of_server.end()) {
    outcome.error = Error(code, fmt::format("{}: {}", server, outcome.error->what()));
  }
  return outcome;
}

}  // namespace

std::uint64_t fresh_id() { return std::max<std::uint64_t>(fresh_seed(), 1); }

std::optional<ClusterMap> discover(Transport& transport, const std::vector<std::string>& addresses,
                                   Seconds timeout, bool may_be_absent, Control& control) {
  const Request request{Message<wire::Request>::build([](auto out) { out.initStatus(); })};
  for (Retry retry(timeout);;) {
    std::optional<Error> failure;
    bool is_absent = may_be_absent;
    for (const std::string& address : addresses) {
      const Inbox inbox;
      transport.send(address, request, inbox.slot(0));
      std::vector<Inbox::Item> items;
      while ((items = inbox.take(wait_slice)).empty()) control.idle();
      const Outcome outcome = naming("Server " + printable(address), std::move(items[0].outcome));
      if (!outcome.may_pass()) {
        ServerStatus status = decode_status(outcome.get());
        return ClusterMap{status.layout, std::move(status.peers), status.cluster, status.rank};
      }
      if (!failure) failure = outcome.error;
      is_absent = is_absent && outcome.nobody_listens;
    }
    if (is_absent) return std::nullopt;
    if (!failure) fail(Errc::invalid_argument, "The address names no server.");
    retry.pause_or_throw(*failure, control);
  }
}

Link::Link(std::shared_ptr<Transport> transport, ClusterMap map, Seconds timeout)
    : transport_(std::move(transport)),
      map_(std::move(map)),
      timeout_(timeout),
      cluster_(map_.cluster),
      renewer_(std::bind_front(&Link::keep_renewing, this)) {}

void Link::renew(const Request& renewal) const {
  for (const std::string& peer : map_.peers) {
    transport_->send(peer, renewal, [pins = pins_](const Outcome& outcome) {
      if (outcome.may_pass()) pins->was_missed = true;
    });
  }
}

void Link::keep_renewing(const std::stop_token& stop) const {
  // A server that was away must hear of a pin before the version's grace runs out.
  constexpr std::chrono::milliseconds pause(250);
  constexpr std::chrono::seconds period(10);
  std::unique_lock lock(pins_->mutex);
  auto due = SteadyClock::now() + period;
  while (pins_->changed.wait(lock, stop, [&] { return !pins_->held.empty(); })) {
    if (pins_->changed.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); })) return;
    if (!pins_->was_missed.exchange(false) && SteadyClock::now() < due) continue;
    due = SteadyClock::now() + period;
    for (const Pin& pin : pins_->held) renew(pin.renewal);
  }
}

ClusterMap Link::map() const {
  ClusterMap map = map_;
  map.cluster = cluster_;
  return map;
}

std::string Link::name(std::uint32_t rank) const {
  return fmt::format("Server {} ({})", rank, printable(map_.peers.at(rank)));
}

std::vector<std::uint32_t> Link::holders(std::uint32_t home) const {
  std::vector<std::uint32_t> ranks(layout().replicas);
  for (std::uint32_t i = 0; i < ranks.size(); ++i) ranks[i] = layout().holder(home, i);
  const auto bound = std::ranges::find(ranks, map_.nearest);
  if (map_.is_bound && bound != ranks.end()) std::ranges::rotate(ranks, bound);
  const auto keeps_up = [&](std::uint32_t rank) { return !reply_times_->is_lagging(rank); };
  if (!keeps_up(ranks[0])) std::ranges::stable_partition(ranks, keeps_up);
  return ranks;
}

void Link::send(std::uint32_t rank, Request request, std::function<void(Outcome)> done) const {
  transport_->send(map_.peers.at(rank), std::move(request),
                   [server = name(rank), done = std::move(done)](Outcome outcome) {
                     done(naming(server, std::move(outcome)));
                   });
}

std::vector<Outcome> Link::call(std::span<const std::uint32_t> ranks, const Request& request,
                                Control& control) const {
  const Inbox inbox;
  std::map<std::size_t, std::uint32_t> awaited;
  for (std::size_t i = 0; i < ranks.size(); ++i)
    send(awaited[i] = ranks[i], request, inbox.slot(i));
  std::vector<Outcome> outcomes(ranks.size());
  std::uint64_t progress = transport_->progress();
  for (StallTimer stall(timeout_ * timeout_share); !awaited.empty() && !stall.has_expired(progress);
       control.idle()) {
    for (auto& [i, outcome] : inbox.take(wait_slice)) {
      outcomes[i] = std::move(outcome);
      awaited.erase(i);
    }
    const std::uint64_t now = transport_->progress();
    if (std::exchange(progress, now) != now) control.checkpoint();
  }
  for (const auto& [i, rank] : awaited) {
    outcomes[i].error =
        Error(Errc::timeout, fmt::format("{} is up, but has made no progress. Check its disk and "
                                         "memory, or raise the timeout.",
                                         name(rank)));
  }
  return outcomes;
}

Outcome Link::call(std::uint32_t rank, const Request& request, Control& control) const {
  return std::move(call({&rank, 1}, request, control)[0]);
}

std::vector<Outcome> Link::call_all(const Request& request, Control& control) const {
  return call(layout().ranks(), request, control);
}

void Link::call_all_when_ready(const Request& request, Control& control) const {
  std::vector<std::uint32_t> ranks = layout().ranks();
  for (Retry retry(timeout_); !ranks.empty();) {
    const auto outcomes = call(ranks, request, control);
    std::vector<std::uint32_t> behind;
    for (std::size_t i = 0; i < ranks.size(); ++i) {
      const auto& error = outcomes[i].error;
      if (!error) continue;
      if (error->code() != Errc::not_ready || !retry.pause(*error, control)) throw Error(*error);
      behind.push_back(ranks[i]);
    }
    ranks = std::move(behind);
  }
}

void Link::require_all_serving(std::string_view what, Control& control) const {
  // A moment's patience covers a server that has just come back.
  for (Retry retry(Seconds(1));;) {
    const auto servers = statuses(control);
    // Only another write shows whether rank 0 can write again.
    const auto bad = std::ranges::find_if(servers, [](const ServerStatus& server) {
      return !server.is_serving() ||
             (!server.problem.empty() && server.rank != ClusterLayout::sequencer);
    });
    if (bad == servers.end()) return;
    const bool is_behind = bad->problem.empty();
    const Error error(is_behind ? Errc::not_ready : Errc::unavailable,
                      fmt::format("{} {} needs every server.",
                                  is_behind ? fmt::format("{} is {}.", name(bad->rank), bad->state)
                                            : bad->problem,
                                  what));
    retry.pause_or_throw(error, control);
  }
}

void Link::saw(std::uint64_t version) {
  for (std::uint64_t seen = seen_; seen < version && !seen_.compare_exchange_weak(seen, version);) {
  }
}

Head Link::head(Control& control) { return find_head(false, control); }
Head Link::head_to_write(Control& control) { return find_head(true, control); }

bool Link::note_restart(const ServerStatus& status) {
  const std::uint64_t before = std::exchange(runs_.at(status.rank), status.run);
  if (before == 0 || before == status.run) return false;
  ++restarts_;
  known_ = {};
  return true;
}

Head Link::find_head(bool needs_sequencer, Control& control) {
  for (Retry retry(timeout_);;) {
    std::unique_lock lock(mutex_);
    Head head = known_;
    lock.unlock();
    std::uint64_t least = seen_;
    const Request ask = request([&](wire::Request::Builder out) {
      auto status = out.initStatus();
      if (head.schema) status.setKnownVersion(head.version);
    });
    std::optional<ServerStatus> best;
    std::optional<Error> failure;
    const auto consider = [&](const Outcome& outcome) {
      if (outcome.error) {
        if (!failure) failure = outcome.error;
        return;
      }
      ServerStatus status = decode_status(outcome.reply);
      if (status.rank != ClusterLayout::sequencer) least = std::max(least, status.commit);
      if (status.is_serving()) {
        if (!best || status.version > best->version) best = std::move(status);
      } else if (!failure) {
        failure = Error(Errc::not_ready,
                        fmt::format("{} is {}, and may be waiting for another server. `shoal info` "
                                    "shows them all.",
                                    name(status.rank), status.state));
      }
    };
    consider(call(ClusterLayout::sequencer, ask, control));
    if (!best && !needs_sequencer) {
      std::vector<std::uint32_t> others(layout().servers - 1);
      std::iota(others.begin(), others.end(), 1);
      std::ranges::for_each(call(others, ask, control), consider);
    }
    if (best && best->version >= least) {
      lock.lock();
      if (note_restart(*best) && !best->schema) continue;
      head = {best->version, best->schema ? best->schema : head.schema};
      if (cluster_ == 0) join(best->cluster);
      saw(head.version);
      return known_ = head;
    }
    const Error error = failure.value_or(
        Error(Errc::not_ready,
              fmt::format("No server has reached version {}, which this handle has seen.", least)));
    retry.pause_or_throw(error, control);
  }
}

std::vector<ServerStatus> Link::statuses(Control& control) const {
  std::vector<ServerStatus> all;
  for (const Outcome& outcome : call_all(request([](auto out) { out.initStatus(); }), control)) {
    if (!outcome.error) {
      ServerStatus& up = all.emplace_back(decode_status(outcome.reply));
      if (!up.problem.empty()) up.problem = fmt::format("{}: {}", name(up.rank), up.problem);
      continue;
    }
    ServerStatus down{0, static_cast<std::uint32_t>(all.size()), layout(), map_.peers, "down"};
    down.problem = outcome.error->what();
    all.push_back(std::move(down));
  }
  return all;
}

std::uint64_t Link::compact_all(Control& control) {
  const std::uint64_t version = head(control).version;
  for (Retry retry(timeout_);;) {
    const auto servers = statuses(control);
    const auto behind = std::ranges::find_if(servers, [&](const ServerStatus& server) {
      return !server.is_down() && server.version < version;
    });
    if (behind == servers.end()) break;
    if (!behind->problem.empty()) fail(Errc::io_error, "{}", behind->problem);
    retry.pause_or_throw({Errc::not_ready, fmt::format("{} has not reached version {}.",
                                                       name(behind->rank), version)},
                         control);
  }
  const auto outcomes = call_all(request([](auto out) { out.setCompact(); }), control);
  for (std::uint32_t rank = 0; rank < outcomes.size(); ++rank) {
    if (outcomes[rank].get().message.read([](auto in) { return in.getVersion(); }) < version)
      fail(Errc::not_ready, "{} had not reached version {}. Compact again.", name(rank), version);
  }
  call_all_when_ready(request([&](auto out) { out.setEraseLog(version); }), control);
  return version;
}

std::size_t Link::stop_servers(Control& control) const {
  const Request stop = request([](auto out) { out.setStop(); });
  const auto first = call_all(stop, control);
  // A server closes its port only once it has let go of its directory.
  for (std::uint32_t rank = 0; rank < layout().servers; ++rank) {
    Retry retry(timeout_);
    for (Outcome outcome = first[rank]; !outcome.nobody_listens;
         outcome = call(rank, stop, control)) {
      const bool is_stopping = outcome.reply.message.is_set() ? !outcome.error || outcome.may_pass()
                                                              : !first[rank].error;
      const Error error = is_stopping || !outcome.error
                              ? Error(Errc::not_ready, name(rank) + " has not stopped.")
                              : *outcome.error;
      retry.pause_or_throw(error, control);
    }
  }
  return static_cast<std::size_t>(std::ranges::count(first, false, &Outcome::nobody_listens));
}

std::shared_ptr<void> Link::hold(Request renewal, Request release,
                                 std::optional<std::uint64_t> version) {
  const std::scoped_lock lock(pins_->mutex);
  renew(renewal);
  const auto entry = pins_->held.insert(pins_->held.end(), {std::move(renewal), version});
  pins_->changed.notify_one();
  return {nullptr, [pins = pins_, entry, transport = transport_, peers = map_.peers,
                    release = std::move(release), process = getpid()](void*) {
            if (getpid() != process) return;  // The pin is the parent's.
            const std::scoped_lock guard(pins->mutex);
            pins->held.erase(entry);
            for (const std::string& peer : peers)
              transport->send(peer, release, [](const Outcome&) {});
          }};
}

bool Link::pins(std::uint64_t version) const {
  const std::scoped_lock lock(pins_->mutex);
  return std::ranges::find(pins_->held, std::optional(version), &Pin::version) != pins_->held.end();
}

Traffic Link::traffic() const {
  Traffic traffic = transport_->traffic();
  traffic.rounds = rounds_;
  return traffic;
}

}  // namespace shoal
