#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/resources/resource_vector.hpp"

namespace shoal {

// What a server has and who holds it. messages/resources.capnp describes the fields.

struct Lease {
  std::uint64_t id = 0;
  std::string job = {};
  std::string holder = {};
  ResourceVector need = {};
  std::string image = {};               ///< It prefers devices that hold this.
  std::vector<std::string> among = {};  ///< If set, it takes no other devices.

  bool is_granted = false;
  std::vector<std::string> devices = {};
};

struct DeviceState {
  std::string kind;  ///< The resource that it is one of.
  std::string alias;
  std::string name = {};
  std::optional<std::int64_t> major = {};
  std::optional<std::int64_t> minor = {};
  std::string image = {};
  std::string job = {};
  std::string problem = {};

  [[nodiscard]] std::string condition() const {
    return !problem.empty() ? "quarantined" : job.empty() ? "free" : "held";
  }
  [[nodiscard]] std::string describe() const {
    return condition() + (!problem.empty() ? ": " + problem : job.empty() ? "" : " by " + job);
  }
};

struct JobProgress {
  std::string name;
  std::string state = "running";
  std::uint64_t iterations = 0;
  std::uint64_t iterations_done = 0;
  std::uint64_t running = 0;
  std::uint64_t retries = 0;
};

struct Survey {
  ResourceVector total = {};
  ResourceVector capacity = {};
  std::vector<Lease> leases = {};
  std::vector<DeviceState> devices = {};
  std::vector<JobProgress> jobs = {};
  std::string problem = {};  ///< Why the server did not answer.
  std::uint32_t rank = 0;

  /// Whether it has leases or requests of more than one job.
  [[nodiscard]] bool is_contended() const {
    return std::ranges::any_of(leases,
                               [&](const Lease& each) { return each.job != leases[0].job; });
  }

  [[nodiscard]] ResourceVector held() const {
    ResourceVector sum;
    for (const Lease& lease : leases) {
      if (lease.is_granted) sum += lease.need;
    }
    return sum;
  }
};

/// What each job holds of some servers.
struct JobShares {
  ResourceVector capacity = {};
  std::map<std::string, ResourceVector> held = {};

  void add(const ResourceVector& server_capacity, const std::vector<Lease>& leases) {
    capacity += server_capacity;
    for (const Lease& lease : leases) {
      if (lease.is_granted) held[lease.job] += lease.need;
    }
  }

  /// See ResourceVector::shares_of. The first is the job's dominant share.
  [[nodiscard]] std::vector<double> of(const std::string& job) const {
    return (held.contains(job) ? held.at(job) : ResourceVector()).shares_of(capacity);
  }
};

/// What a scheduler is told of another server.
struct PeerSurvey {
  std::uint32_t rank = 0;
  Survey survey = {};
};

}  // namespace shoal
