#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "actors/actor_host.hpp"
#include "actors/job_interfaces.hpp"
#include "runtime/cluster/link.hpp"
#include "runtime/jobs/server_resources.hpp"

namespace shoal {

/// A server's scheduler actor and device actors.
class ResourceHost final : public ServerResources {
 public:
  /// `book` is where leases outlive a restart, if anywhere.
  ResourceHost(ActorHost& actors, const Settings& settings, const std::filesystem::path& book);

  DeviceCatalog& catalog() override { return *catalog_; }
  Survey survey() override;
  std::vector<DeviceFacts> devices(const std::string& kind, Control& control) override;
  Lease acquire(Lease lease, std::optional<Seconds> lifetime, Control& control) override;
  void release(std::uint64_t lease) override;
  void pin(std::uint64_t lease, bool is_pinned) override;
  void work_on(const std::string& alias, const KernelImage& image,
               const std::function<void(DeviceDriver&)>& use, Control& control) override;
  void with_core(const std::function<void()>& work) override;

  /// For a client's renewal or release. It never blocks.
  void hand(JobCall call) const { tell(scheduler_, std::move(call)); }

  /// Lets leases expire, and has the devices checked when they are due.
  void pass_time(Seconds now);

  /// If jobs compete here, tells the scheduler what they hold on the other servers.
  void ask_peers(const Link& peers);
  void free_device_memory();

  /// Ends the actors. No other call may be under way, or follow.
  void close();

 private:
  struct Found {
    DeviceFacts facts;
    DeviceActor actor;
    Seconds quarantine;
    Seconds check_interval;
    std::shared_ptr<std::atomic<bool>> is_faulty;
    Seconds due_at = Seconds::max();
    std::future<void> check = {};
  };

  void change(std::uint64_t lease, const auto& fill) const;
  void check(const DeviceState& device, const DeviceActor& actor, bool is_faulty);
  void start_device(const DevicePlugin& plugin, const DeviceFacts& facts);

  ActorHost& actors_;
  std::shared_ptr<DeviceCatalog> catalog_;
  SchedulerActor scheduler_;
  std::shared_ptr<Control> checks_ = std::make_shared<Control>();
  std::vector<std::future<DeviceAnswer>> freeing_;  // Only the clock's thread uses it.
  Control freeing_control_{checks_};
  std::mutex discovering_;  // Guards the next, and is held while tools run.
  std::set<const DevicePlugin*> discovered_;
  std::mutex mutex_;
  std::deque<Found> found_;
};

}  // namespace shoal
