#pragma once

#include <functional>
#include <string>

#include "runtime/replication/coordinator.hpp"

namespace shoal {

/// Posts JSON to a path of etcd's v3 gateway, and returns the answer. Throws Errc::unavailable.
using EtcdPost = std::function<std::string(const std::string& path, const std::string& body)>;

/// One cluster's keys in etcd, which messages/replication.capnp lists, and one server's lease on
/// them. Any call may throw. One thread uses it at a time.
class EtcdKeys {
 public:
  EtcdKeys(EtcdPost post, const std::string& cluster_name);

  [[nodiscard]] const std::string& prefix() const { return prefix_; }
  /// How long its keys outlast it. etcd may give more than was asked for.
  [[nodiscard]] Seconds lease_time() const { return lease_time_; }

  /// Renews its lease, or takes a new one.
  void renew_lease();
  /// Removes its registration and its claim at once.
  void revoke_lease();

  /// False if another lease has that server's key.
  [[nodiscard]] bool enroll(const Registration& server);

  /// It transfers the keys only if one has changed.
  [[nodiscard]] const EtcdState& read();

  /// Carries out a step that was decided on the last read, unless something has come between.
  void take(const Coordinator::Step& step);

 private:
  EtcdPost post_;
  std::string prefix_;
  std::string lease_;  // etcd writes 64-bit numbers as text.
  Seconds lease_time_{0};
  std::optional<Registration> enrolled_;

  EtcdState state_;
  std::int64_t read_at_ = 0;  // The revision of etcd.
  std::int64_t keys_read_ = -1;
  std::int64_t roster_written_at_ = 0;
  std::int64_t term_written_at_ = 0;
};

}  // namespace shoal
