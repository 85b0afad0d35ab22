#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>

#include "runtime/core/time.hpp"
#include "runtime/resources/scheduler.hpp"

namespace shoal {

/// A scheduler with its callers: it answers them, ends the leases that they stop renewing, and
/// keeps those of other processes in a file, so that a restart gives nothing out twice.
class LeaseManager {
 public:
  using Answer = std::function<void(Scheduler::Decision)>;
  /// Takes back the leases in `book`. With no path, it keeps none.
  LeaseManager(Scheduler scheduler, std::filesystem::path book);

  /// With no `lifetime` the holder is in this process, and is answered once it is granted or
  /// refused. Another is also answered after half a second of waiting, and may then ask again.
  void acquire(Lease lease, std::optional<Seconds> lifetime, Answer answer);

  /// Answers at once, with Errc::lease_lost if the lease has ended.
  void renew(std::uint64_t id, const Answer& answer);
  void release(std::uint64_t id);

  /// Pins are counted. While it has one, a lease outlasts its release or its expiry.
  void pin(std::uint64_t id, bool is_pinned);
  void update(const DeviceState& device);
  /// What jobs hold there counts towards their shares for the next few seconds.
  void update(PeerSurvey peer);

  /// `now` counts from when the server could first be reached.
  void pass_time(Seconds now);

  [[nodiscard]] Survey survey() const { return scheduler_.survey(); }

 private:
  struct Caller {
    std::optional<Seconds> lifetime;
    Seconds heard_at;
    Seconds asked_at = {};
    Answer answer = {};
    int pins = 0;
    bool is_released = false;
  };

  void settle();
  void count_peers();
  void read_book();
  void write_book() const;

  Scheduler scheduler_;
  std::filesystem::path book_;
  std::map<std::uint64_t, Caller> callers_;
  std::map<std::uint32_t, std::pair<Survey, Seconds>> peers_;  // By rank, with when it came.
  Seconds now_{0};
};

}  // namespace shoal
