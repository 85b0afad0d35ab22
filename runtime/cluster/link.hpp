#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "runtime/cluster/reply_times.hpp"
#include "runtime/cluster/status_codec.hpp"
#include "runtime/cluster/waiting.hpp"
#include "runtime/graph/snapshot.hpp"

namespace shoal {

/// Where a cluster's servers are.
struct ClusterMap {
  ClusterLayout layout;
  std::vector<std::string> peers;
  std::uint64_t cluster = 0;  ///< 0 until it is known.
  std::uint32_t nearest = 0;  ///< The server that was named first, or that is in this process.
  bool is_bound = false;      ///< That one is in this process, so it is the best replica.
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

  [[nodiscard]] const ClusterLayout& layout() const { return map_.layout; }
  [[nodiscard]] ClusterMap map() const;
  [[nodiscard]] Seconds timeout() const { return timeout_; }

  [[nodiscard]] std::string name(std::uint32_t rank) const;
  /// The holders of the partitions that are at home on a rank, best first.
  [[nodiscard]] std::vector<std::uint32_t> holders(std::uint32_t home) const;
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
  [[nodiscard]] std::vector<Outcome> call_all(const Request& request, Control& control) const;

  /// Asks every server, and again those that are not ready. Throws the first other error.
  void call_all_when_ready(const Request& request, Control& control) const;

  /// Throws, saying that `what` needs every server, unless they all serve.
  void require_all_serving(std::string_view what, Control& control) const;

  /// Rank 0's version or, if that is down, the highest commit that the others know of. It is never
  /// older than one that this link has seen.
  [[nodiscard]] Head head(Control& control);
  /// Rank 0's version, for a write.
  [[nodiscard]] Head head_to_write(Control& control);
  /// Grows when head() finds that a server has restarted. Its directory may have been put back from
  /// an old copy, so what is known of a version may no longer hold.
  [[nodiscard]] std::uint64_t restarts() const { return restarts_; }
  void saw(std::uint64_t version);
  [[nodiscard]] std::uint64_t seen() const { return seen_; }

  /// By rank, including those that are down.
  [[nodiscard]] std::vector<ServerStatus> statuses(Control& control) const;

  /// Has every server that is up compact the newest version, which it returns. Once all have, none
  /// needs the log before it, and they erase that.
  std::uint64_t compact_all(Control& control);

  /// Asks every server to stop, and waits until none listens. Returns how many it stopped.
  std::size_t stop_servers(Control& control) const;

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

  void renew(const Request& renewal) const;
  void keep_renewing(const std::stop_token& stop) const;

  /// If the server has restarted, forgets the known head and returns true. Needs `mutex_`.
  bool note_restart(const ServerStatus& status);
  [[nodiscard]] Head find_head(bool needs_sequencer, Control& control);

  std::shared_ptr<Transport> transport_;
  ClusterMap map_;
  Seconds timeout_;
  std::atomic<std::uint64_t> cluster_;
  std::atomic<std::uint64_t> seen_ = 0;
  std::atomic<std::uint64_t> rounds_ = 0;
  std::mutex mutex_;
  Head known_;
  std::vector<std::uint64_t> runs_ = std::vector<std::uint64_t>(map_.layout.servers);
  std::atomic<std::uint64_t> restarts_ = 0;
  std::shared_ptr<Pins> pins_ = std::make_shared<Pins>();
  std::shared_ptr<ReplyTimes> reply_times_ = std::make_shared<ReplyTimes>(map_.layout.servers);
  std::jthread renewer_;
};

/// Never 0.
[[nodiscard]] std::uint64_t fresh_id();

}  // namespace shoal
