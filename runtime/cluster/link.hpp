#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "runtime/cluster/known_roster.hpp"
#include "runtime/cluster/reply_times.hpp"
#include "runtime/cluster/status_codec.hpp"
#include "runtime/cluster/waiting.hpp"
#include "runtime/graph/snapshot.hpp"

namespace shoal {

/// Where a cluster's servers are.
struct ClusterMap {
  RosterPtr roster;
  std::uint64_t cluster = 0;  ///< 0 until it is known.
  ServerId nearest = 0;       ///< The server that was named first, or that is in this process.
  bool is_bound = false;      ///< That one is in this process, so it is the best replica.
  std::uint32_t leader = 0;
  /// The addresses that a client was given. With any, it keeps asking a cluster on etcd for news.
  std::vector<std::string> seeds = {};
};

/// Asks each of the addresses until one answers. If `may_be_absent`, it gives nothing at once when
/// nobody listens at any of them.
[[nodiscard]] std::optional<ClusterMap> discover(Transport& transport,
                                                 const std::vector<std::string>& addresses,
                                                 Seconds timeout, bool may_be_absent,
                                                 Control& control);

/// One handle's way to a cluster. Errors from its calls name the server. Thread-safe.
class Link {
 public:
  Link(std::shared_ptr<Transport> transport, ClusterMap map, Seconds timeout);

  /// On etcd, these change as the link hears of later rosters.
  [[nodiscard]] std::shared_ptr<const Routes> routes() const { return known_roster_->routes(); }
  [[nodiscard]] RosterPtr roster() const { return routes()->roster; }
  [[nodiscard]] ClusterLayout layout() const { return roster()->layout(); }
  [[nodiscard]] std::uint32_t leader() const { return known_roster_->leader(); }
  [[nodiscard]] std::uint32_t nearest() const;
  [[nodiscard]] ClusterMap map() const;
  void offer(const RosterPtr& roster) const { known_roster_->offer(roster); }
  /// The same roster as now, with the addresses that its members have moved to.
  void correct(const RosterPtr& roster) const { known_roster_->offer(roster, true); }
  /// Asks for a later roster, and does not wait for it.
  void refresh_roster() const;

  [[nodiscard]] Seconds timeout() const { return timeout_; }

  [[nodiscard]] std::string name(std::uint32_t rank) const;
  /// A partition's holders, best first.
  [[nodiscard]] Ranks by_preference(Ranks holders) const;
  [[nodiscard]] const std::shared_ptr<ReplyTimes>& reply_times() const { return reply_times_; }

  void join(std::uint64_t cluster) { cluster_ = cluster; }

  [[nodiscard]] Request request(const auto& fill, Columns columns = {}) const {
    const auto with_cluster = [&](wire::Request::Builder out) {
      out.setProtocol(protocol_version);
      out.setCluster(cluster_);
      fill(out);
    };
    return {Message<wire::Request>::build(with_cluster), std::move(columns)};
  }

  void send(std::uint32_t rank, Request request, std::function<void(Outcome)> done) const;

  /// These wait, for as long as the servers make progress. They try once.
  [[nodiscard]] Outcome call(std::uint32_t rank, const Request& request, Control& control) const;
  [[nodiscard]] std::vector<Outcome> call(std::span<const std::uint32_t> ranks,
                                          const Request& request, Control& control) const;
  /// A request for each rank.
  [[nodiscard]] std::vector<Outcome> call_each(std::span<const std::uint32_t> ranks,
                                               std::span<const Request> requests,
                                               Control& control) const;
  [[nodiscard]] std::vector<Outcome> call_all(const Request& request, Control& control) const;

  /// Asks every server, and again those that are not ready. Throws the first other error.
  void call_all_when_ready(const Request& request, Control& control) const;

  /// Throws, saying that `what` needs every server, unless they all serve.
  void require_all_serving(std::string_view what, Control& control) const;

  /// The leader's version or, if that is down, the highest commit that the others know of. It is
  /// never older than one that this link has seen.
  [[nodiscard]] Head head(Control& control) { return find_head(false, control); }
  /// The leader's version, for a write. leader() then names it.
  [[nodiscard]] Head head_to_write(Control& control) { return find_head(true, control); }
  /// Grows when head() finds that a server has restarted. Its directory may have been put back from
  /// an old copy, so what is known of a version may no longer hold.
  [[nodiscard]] std::uint64_t restarts() const { return restarts_; }
  void saw(std::uint64_t version);
  [[nodiscard]] std::uint64_t seen() const { return seen_; }

  /// In order of rank, including those that are down. All have the same roster.
  [[nodiscard]] std::vector<ServerStatus> statuses(Control& control) const;

  /// Sends `renewal` to every server now and from time to time, and `release` once the result is
  /// dropped.
  [[nodiscard]] std::shared_ptr<void> hold(Request renewal, Request release,
                                           std::optional<std::uint64_t> version = {});
  /// Whether something that is held names this version.
  [[nodiscard]] bool pins(std::uint64_t version) const;

  /// Ends its connections. No outcome comes after this.
  void close() { transport_->close(); }

  /// See Transport::progress.
  [[nodiscard]] std::uint64_t progress() const { return transport_->progress(); }
  void count_round() { ++rounds_; }
  [[nodiscard]] Traffic traffic() const;

 private:
  struct Pin {
    Request renewal;
    std::optional<std::uint64_t> version;
  };

  struct Pins {
    std::mutex mutex;
    std::condition_variable_any changed;
    std::list<Pin> held;
    std::atomic<bool> was_missed = false;  // Some server has not had the last renewal.
  };

  struct Answers;

  [[nodiscard]] Request status_request(const Head& known = {}) const;
  void renew(const Request& renewal) const;
  void keep_renewing(const std::stop_token& stop) const;

  // In find_head.cpp.
  /// If the server has restarted, forgets the known head and returns true. Needs `mutex_`.
  bool note_restart(const ServerStatus& status);
  [[nodiscard]] Answers ask_for_versions(const Head& known, bool needs_leader, Control& control);
  [[nodiscard]] Head find_head(bool needs_leader, Control& control);

  std::shared_ptr<Transport> transport_;
  ClusterMap map_;  // As it was at first.
  std::shared_ptr<KnownRoster> known_roster_;
  Seconds timeout_;
  std::atomic<std::uint64_t> cluster_;
  std::atomic<std::uint64_t> seen_ = 0;
  std::atomic<std::uint64_t> rounds_ = 0;
  mutable std::mutex mutex_;
  Head known_;
  std::map<ServerId, std::uint64_t> runs_;
  Ranks witnesses_;  // Those that last answered beside the leader.
  std::atomic<std::uint64_t> restarts_ = 0;
  std::shared_ptr<Pins> pins_ = std::make_shared<Pins>();
  std::shared_ptr<ReplyTimes> reply_times_ = std::make_shared<ReplyTimes>(servers_max);
  std::jthread renewer_;
};

/// Never 0.
[[nodiscard]] std::uint64_t fresh_id();

}  // namespace shoal
