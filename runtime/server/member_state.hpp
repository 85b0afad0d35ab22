#pragma once

#include <condition_variable>
#include <map>
#include <mutex>

#include "runtime/replication/coordinator.hpp"

namespace shoal {

/// What passes between a server's replica and its thread for etcd, neither of which ever waits for
/// the other. Thread-safe.
class MemberState {
 public:
  /// From the replica. A change wakes whoever is in await_report().
  void set_report(ReplicaReport report);
  /// It has the drains that were lately asked for.
  [[nodiscard]] ReplicaReport report() const;
  /// Waits for a change since the last call, or for a stop.
  void await_report(Seconds patience, const std::stop_token& stop);

  /// Its client asks again until the roster shows it, so this is soon forgotten.
  void request_drain(ServerId id);

  /// From etcd. Only the latest is kept.
  void set_news(EtcdState news);
  [[nodiscard]] std::optional<EtcdState> take_news();

  struct Health {
    std::string etcd_problem = {};
    std::optional<std::size_t> missing_replicas = {};
  };

  void set_health(Health health);
  [[nodiscard]] Health health() const;

 private:
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  bool has_changed_ = false;
  ReplicaReport report_;
  std::map<ServerId, SteadyClock::time_point> drains_;
  std::optional<EtcdState> news_;
  Health health_;
};

}  // namespace shoal
