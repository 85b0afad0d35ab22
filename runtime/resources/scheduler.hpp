#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/core/error.hpp"
#include "runtime/resources/allocation_rules.hpp"
#include "runtime/resources/survey.hpp"

namespace shoal {

/// Grants one server's resources to jobs by dominant-resource fairness (Ghodsi et al., 2011). It
/// has no clock and does no I/O.
///
/// The job with the smallest share of the cluster goes first, and the older request if shares are
/// equal. A request that does not fit reserves what it lacks, so later ones pass it only with what
/// it cannot use. As long as every lease ends, then, none waits for ever.
class Scheduler {
 public:
  static constexpr std::size_t leases_max = 1024;

  struct Decision {
    Lease lease;
    std::optional<Error> refusal = {};
  };

  /// Each of `device_kinds` is a resource too, of which there are as many as update() tells.
  Scheduler(ResourceVector total, CapacityVector capacity, std::vector<std::string> device_kinds,
            AllocationRules rules = {});

  /// Normalises and queues a request, or takes back a lease that is granted already.
  void add(Lease lease);

  /// Ends a lease or a request. An unknown id is ignored.
  void release(std::uint64_t id);

  /// Adds a device, or changes its image and its problem. One with a problem is in quarantine.
  void update(const DeviceState& device);

  /// What jobs hold on the other servers.
  void set_elsewhere(JobShares shares) { elsewhere_ = std::move(shares); }

  /// Grants what it can, and refuses what could never fit. Call it after any change.
  [[nodiscard]] std::vector<Decision> settle();

  [[nodiscard]] const Lease* find(std::uint64_t id) const;
  [[nodiscard]] Survey survey() const;

 private:
  using Devices = std::vector<const DeviceState*>;

  [[nodiscard]] std::optional<Error> refusal_of(const Lease& lease) const;
  [[nodiscard]] const Lease* holder_of(const std::string& alias) const;

  /// Moves the lease's devices, or as many as there are, out of `free`. False if there are too few.
  bool take_devices(const Lease& lease, Devices& free, std::vector<std::string>& taken) const;
  [[nodiscard]] Lease* grant_next();

  ResourceVector total_;
  CapacityVector share_;
  ResourceVector capacity_;
  AllocationRules rules_;
  JobShares elsewhere_;
  std::vector<std::string> device_kinds_;
  std::vector<Lease> leases_;         // In order of arrival.
  std::vector<DeviceState> devices_;  // In order of discovery.
  std::vector<std::size_t> turns_;    // Their places, least recently released first.
};

}  // namespace shoal
