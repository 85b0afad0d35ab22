#include "runtime/resources/scheduler.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "runtime/core/text.hpp"

namespace shoal {
namespace {

bool may_take(const Lease& lease, const std::string& kind, const DeviceState& device) {
  return device.kind == kind &&
         (lease.among.empty() || std::ranges::count(lease.among, device.alias) > 0);
}

}  // namespace

Scheduler::Scheduler(ResourceVector total, CapacityVector capacity,
                     std::vector<std::string> device_kinds, AllocationRules rules)
    : total_(std::move(total)),
      share_(std::move(capacity)),
      rules_(std::move(rules)),
      device_kinds_(std::move(device_kinds)) {
  for (const std::string& kind : device_kinds_) {
    if (total_[kind] != 0)
      fail(Errc::invalid_argument,
           "Devices are found, not counted under [resources]. Remove {} there.", quote(kind));
    total_.set(kind, 0);
  }
  share_.check_names(total_);
  capacity_ = share_.of(total_);
}

void Scheduler::add(Lease lease) {
  if (leases_.size() == leases_max)
    fail(Errc::not_ready, "It has {} leases and requests, which is its limit.", leases_max);
  for (const std::string& alias : lease.devices) {
    if (holder_of(alias) != nullptr)
      fail(Errc::conflict, "Device {} is already assigned to others.", quote(alias));
  }
  if (!lease.is_granted) lease.need = rules_.normalize(lease.need);
  leases_.push_back(std::move(lease));
}

void Scheduler::release(std::uint64_t id) {
  const auto lease = std::ranges::find(leases_, id, &Lease::id);
  if (lease == leases_.end()) return;
  std::ranges::stable_partition(turns_, [&](std::size_t i) {
    return std::ranges::count(lease->devices, devices_[i].alias) == 0;
  });
  leases_.erase(lease);
}

void Scheduler::update(const DeviceState& device) {
  if (const auto known = std::ranges::find(devices_, device.alias, &DeviceState::alias);
      known != devices_.end()) {
    *known = device;
    return;
  }
  turns_.push_back(devices_.size());
  devices_.push_back(device);
  total_.add(device.kind, 1);
  capacity_ = share_.of(total_);
}

const Lease* Scheduler::find(std::uint64_t id) const {
  const auto lease = std::ranges::find(leases_, id, &Lease::id);
  return lease == leases_.end() ? nullptr : &*lease;
}

const Lease* Scheduler::holder_of(const std::string& alias) const {
  const auto lease = std::ranges::find_if(
      leases_, [&](const Lease& each) { return std::ranges::count(each.devices, alias) > 0; });
  return lease == leases_.end() ? nullptr : &*lease;
}

std::optional<Error> Scheduler::refusal_of(const Lease& lease) const {
  for (const auto& [name, amount] : lease.need.amounts()) {
    if (amount <= capacity_[name]) continue;
    const auto only = [&name = name](const ResourceVector& all) {
      return all.only(name).to_string();
    };
    return Error(Errc::insufficient_resources,
                 fmt::format("A task needs {}, which can never fit: {}.", only(lease.need),
                             total_[name] == 0
                                 ? fmt::format("the server has none, only {}", total_.to_string())
                                 : fmt::format("the server has {}, and its capacity for jobs is {}",
                                               only(total_), only(capacity_))));
  }
  for (const std::string& kind : device_kinds_) {
    if (lease.need[kind] != std::floor(lease.need[kind])) {
      return Error(Errc::invalid_argument,
                   fmt::format("Devices are leased whole, so a task cannot need {}={}.", kind,
                               lease.need[kind]));
    }
    double usable = 0;
    std::string problems;
    for (const DeviceState& device : devices_) {
      if (!may_take(lease, kind, device)) continue;
      usable += device.problem.empty() ? 1 : 0;
      if (!device.problem.empty())
        problems += fmt::format(" {} is in quarantine: {}", device.alias, device.problem);
    }
    if (usable < lease.need[kind])
      return Error(Errc::device_failed,
                   fmt::format("Too few devices of kind {} work.{}", kind, problems));
  }
  return std::nullopt;
}

bool Scheduler::take_devices(const Lease& lease, Devices& free,
                             std::vector<std::string>& taken) const {
  bool has_enough = true;
  for (const std::string& kind : device_kinds_) {
    const std::size_t wanted = taken.size() + static_cast<std::size_t>(lease.need[kind]);
    for (const bool needs_image : {true, false}) {
      std::erase_if(free, [&](const DeviceState* device) {
        const bool takes = taken.size() < wanted && may_take(lease, kind, *device) &&
                           (!needs_image || (!lease.image.empty() && device->image == lease.image));
        if (takes) taken.push_back(device->alias);
        return takes;
      });
    }
    has_enough = has_enough && taken.size() == wanted;
  }
  return has_enough;
}

Lease* Scheduler::grant_next() {
  std::map<std::string, Lease*> oldest;
  ResourceVector available = capacity_;
  for (Lease& lease : leases_) {
    if (lease.is_granted) {
      available -= lease.need;
    } else {
      oldest.emplace(lease.job, &lease);
    }
  }
  if (oldest.empty()) return nullptr;
  JobShares cluster = elsewhere_;
  cluster.add(capacity_, leases_);
  std::set<std::pair<std::vector<double>, Lease*>> by_share;  // Addresses are in order of arrival.
  for (const auto& [job, lease] : oldest) by_share.emplace(cluster.of(job), lease);
  Devices free;
  for (const std::size_t i : turns_) {
    if (devices_[i].problem.empty() && holder_of(devices_[i].alias) == nullptr)
      free.push_back(&devices_[i]);
  }
  for (const auto& [shares, lease] : by_share) {
    ResourceVector devices;
    for (const std::string& kind : device_kinds_) devices.set(kind, lease->need[kind]);
    std::vector<std::string> taken;
    const bool are_free = take_devices(*lease, free, taken);
    // Waiting for one device in particular keeps nobody from the others.
    if (!are_free && !lease->among.empty()) continue;
    const bool has_devices = are_free && devices.fits_in(available);
    if (has_devices && lease->need.fits_in(available)) {
      lease->is_granted = true;
      lease->devices = std::move(taken);
      return lease;
    }
    // A device may be held for hours, and cores should not stand idle meanwhile.
    available -= has_devices ? lease->need : devices;
  }
  return nullptr;
}

std::vector<Scheduler::Decision> Scheduler::settle() {
  std::vector<Decision> decisions;
  std::erase_if(leases_, [&](const Lease& lease) {
    auto refusal = lease.is_granted ? std::nullopt : refusal_of(lease);
    if (refusal) decisions.push_back({lease, refusal});
    return refusal.has_value();
  });
  while (const Lease* lease = grant_next()) decisions.push_back({*lease});
  return decisions;
}

Survey Scheduler::survey() const {
  Survey survey{total_, capacity_, leases_, devices_};
  for (DeviceState& device : survey.devices) {
    if (const Lease* holder = holder_of(device.alias)) device.job = holder->job;
  }
  return survey;
}

}  // namespace shoal
