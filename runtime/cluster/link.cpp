#include "runtime/cluster/link.hpp"

#include <unistd.h>
#include <algorithm>
#include <array>
#include <chrono>
#include <map>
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
        const ServerStatus status = decode_status(outcome.get());
        expect_of_reply(status.roster != nullptr);
        return ClusterMap{
            status.roster, status.cluster, status.id, false, status.is_leader ? status.rank : 0,
            addresses};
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
      known_roster_(std::make_shared<KnownRoster>(map_.roster, map_.leader)),
      timeout_(timeout),
      cluster_(map_.cluster),
      renewer_(std::bind_front(&Link::keep_renewing, this)) {}

void Link::renew(const Request& renewal) const {
  const RosterPtr all = roster();
  for (const Member& member : all->members) {
    transport_->send(member.address, renewal, [pins = pins_](const Outcome& outcome) {
      if (outcome.may_pass()) pins->was_missed = true;
    });
  }
}

void Link::keep_renewing(const std::stop_token& stop) const {
  // A server that was away must hear of a pin before the version's grace runs out.
  constexpr std::chrono::milliseconds pause(250);
  constexpr std::chrono::seconds period(10);
  constexpr std::uint64_t pauses_between_refreshes = 4;
  const bool follows_roster = !map_.roster->is_fixed() && !map_.seeds.empty();
  std::unique_lock lock(pins_->mutex);
  auto due = SteadyClock::now() + period;
  RosterPtr pinned_on = map_.roster;
  for (std::uint64_t pauses = 1;
       pins_->changed.wait(lock, stop, [&] { return follows_roster || !pins_->held.empty(); });
       ++pauses) {
    if (pins_->changed.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); })) return;
    // An idle handle must not find that all the servers that it knows have left.
    if (follows_roster && pauses % pauses_between_refreshes == 0) refresh_roster();
    const RosterPtr before = std::exchange(pinned_on, roster());
    const bool has_grown = pinned_on != before && pinned_on->has_newcomer_since(*before);
    if (!pins_->was_missed.exchange(false) && !has_grown && SteadyClock::now() < due) continue;
    due = SteadyClock::now() + period;
    for (const Pin& pin : pins_->held) renew(pin.renewal);
  }
}

Request Link::status_request(const Head& known) const {
  return request([&](wire::Request::Builder out) {
    auto status = out.initStatus();
    status.setKnownRoster(roster()->revision.number);
    if (known.schema) status.setKnownVersion(known.version);
  });
}

void Link::refresh_roster() const {
  if (map_.roster->is_fixed()) return;
  std::unique_lock lock(mutex_);
  const Head known = known_;
  lock.unlock();
  known_roster_->refresh(*transport_, status_request(known), map_.seeds);
}

ClusterMap Link::map() const {
  return {roster(), cluster_, map_.nearest, map_.is_bound, leader(), map_.seeds};
}

std::uint32_t Link::nearest() const {
  const RosterPtr all = roster();
  const Member* member = all->find(map_.nearest);
  return member != nullptr ? member->rank : leader();
}

std::string Link::name(std::uint32_t rank) const {
  const RosterPtr all = roster();
  const Member* member = all->at_rank(rank);
  return member != nullptr ? fmt::format("Server {} ({})", rank, printable(member->address))
                           : fmt::format("Server {}", rank);
}

Ranks Link::by_preference(Ranks holders) const {
  const auto bound = map_.is_bound ? std::ranges::find(holders, nearest()) : holders.end();
  if (bound != holders.end()) std::ranges::rotate(holders, bound);
  const auto keeps_up = [&](std::uint32_t rank) { return !reply_times_->is_lagging(rank); };
  if (!keeps_up(holders.at(0))) std::ranges::stable_partition(holders, keeps_up);
  return holders;
}

void Link::send(std::uint32_t rank, Request request, std::function<void(Outcome)> done) const {
  const RosterPtr all = roster();
  const Member* member = all->at_rank(rank);
  if (member == nullptr)
    return done({{}, Error(Errc::unavailable, name(rank) + " has left the cluster."), false, true});
  transport_->send(member->address, std::move(request),
                   [server = name(rank), done = std::move(done)](Outcome outcome) {
                     done(naming(server, std::move(outcome)));
                   });
}

std::vector<Outcome> Link::call(std::span<const std::uint32_t> ranks, const Request& request,
                                Control& control) const {
  return call_each(ranks, std::vector(ranks.size(), request), control);
}

std::vector<Outcome> Link::call_each(std::span<const std::uint32_t> ranks,
                                     std::span<const Request> requests, Control& control) const {
  const Inbox inbox;
  std::map<std::size_t, std::uint32_t> awaited;
  for (std::size_t i = 0; i < ranks.size(); ++i)
    send(awaited[i] = ranks[i], requests[i], inbox.slot(i));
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
  return call(roster()->ranks(), request, control);
}

void Link::call_all_when_ready(const Request& request, Control& control) const {
  Ranks ranks = roster()->ranks();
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
    // Only another write shows whether the leader can write again.
    const auto bad = std::ranges::find_if(servers, [](const ServerStatus& server) {
      return !server.is_serving() || (!server.problem.empty() && !server.is_leader);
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

std::vector<ServerStatus> Link::statuses(Control& control) const {
  const RosterPtr asked = roster();
  const std::vector<Outcome> outcomes = call(asked->ranks(), status_request(), control);
  std::vector<ServerStatus> all;
  for (const Member& member : asked->members) {
    const Outcome& outcome = outcomes[all.size()];
    ServerStatus status = outcome.error ? ServerStatus() : decode_status(outcome.reply);
    offer(status.roster);
    if (status.id != member.id) {
      status = {.state = "down", .id = member.id};
      status.problem = outcome.error ? outcome.error->what()
                                     : name(member.rank) + ": Another server has its address now.";
    } else if (!status.problem.empty()) {
      status.problem = fmt::format("{}: {}", name(member.rank), status.problem);
    }
    status.rank = member.rank;
    all.push_back(std::move(status));
  }
  const RosterPtr latest = roster();
  if (latest->members != asked->members) return statuses(control);
  for (ServerStatus& status : all) {
    const auto is_later = [&](const ServerStatus& other) { return other.term > status.term; };
    status.is_leader =
        status.is_leader && (latest->is_fixed() || std::ranges::none_of(all, is_later));
    if (status.is_leader) known_roster_->set_leader(status.rank);
    status.roster = latest;
  }
  return all;
}

std::shared_ptr<void> Link::hold(Request renewal, Request release,
                                 std::optional<std::uint64_t> version) {
  const std::scoped_lock lock(pins_->mutex);
  renew(renewal);
  const auto entry = pins_->held.insert(pins_->held.end(), {std::move(renewal), version});
  pins_->changed.notify_one();
  return {nullptr, [pins = pins_, entry, transport = transport_, known = known_roster_,
                    release = std::move(release), process = getpid()](void*) {
            if (getpid() != process) return;  // The pin is the parent's.
            const std::scoped_lock guard(pins->mutex);
            pins->held.erase(entry);
            const RosterPtr all = known->routes()->roster;
            for (const Member& member : all->members)
              transport->send(member.address, release, [](const Outcome&) {});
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
