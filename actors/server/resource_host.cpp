#include "actors/server/resource_host.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "actors/device.hpp"
#include "actors/scheduler.hpp"
#include "runtime/core/log.hpp"
#include "runtime/core/stall.hpp"
#include "runtime/core/text.hpp"
#include "runtime/jobs/job_link.hpp"
#include "runtime/resources/detection.hpp"

namespace shoal {

ResourceHost::ResourceHost(ActorHost& actors, const Settings& settings,
                           const std::filesystem::path& book)
    : actors_(actors), catalog_(std::make_shared<DeviceCatalog>(settings)) {
  const auto capacity = CapacityVector::parse(settings.text("", "job-capacity").value_or("100%"));
  Scheduler scheduler(total_resources(settings, actors.threads()), capacity, catalog_->kinds(),
                      AllocationRules::read(settings));
  scheduler_ =
      spawn_scheduler(actors.system(), std::make_shared<LeaseManager>(std::move(scheduler), book));
}

void ResourceHost::close() {
  checks_->cancel();
  for (const auto& answer : freeing_) answer.wait();
  for (const Found& device : found_) {
    if (device.check.valid()) device.check.wait();
    dismiss(device.actor);
  }
  found_.clear();
  std::ignore = survey();  // The book is then up to date.
  dismiss(scheduler_);
}

void ResourceHost::change(std::uint64_t lease, const auto& fill) const {
  tell(scheduler_, Envelope<wire::ChangeLease>{Message<wire::ChangeLease>::build([&](auto out) {
         out.setId(lease);
         fill(out);
       })});
}

Survey ResourceHost::survey() {
  const Envelope<wire::SurveyRequest> request{empty_message<wire::SurveyRequest>()};
  return read_as<Survey>(ask<Envelope<wire::Survey>>(scheduler_, request).get().message);
}

Lease ResourceHost::acquire(Lease lease, std::optional<Seconds> lifetime, Control& control) {
  const Envelope<wire::AcquireLease> request{Message<wire::AcquireLease>::build([&](auto out) {
    write_fields(lease, out);
    out.setSeconds(lifetime.value_or(Seconds(0)).count());
  })};
  auto grant = ask<Envelope<wire::Grant>>(scheduler_, request);
  // Every lease ends or is renewed in bounded time, so waiting for one counts as progress.
  while (grant.wait_for(wait_slice) != std::future_status::ready) control.checkpoint();
  grant.get().message.read([&](auto in) { read_fields(in, lease, {}); });
  return lease;
}

void ResourceHost::release(std::uint64_t lease) {
  change(lease, [](auto out) { out.setRelease(); });
}

void ResourceHost::pin(std::uint64_t lease, bool is_pinned) {
  change(lease, [&](auto out) { out.setPin(is_pinned); });
}

void ResourceHost::start_device(const DevicePlugin& plugin, const DeviceFacts& facts) {
  const Seconds quarantine = catalog_->settings().seconds(facts.state.kind, "quarantine", 30);
  const Seconds check_interval =
      catalog_->settings().seconds(facts.state.kind, "check-interval", 300);
  const auto is_faulty = std::make_shared<std::atomic<bool>>();
  // The catalog comes along because it owns the plugin.
  const auto report = [scheduler = scheduler_, catalog = catalog_,
                       is_faulty](const DeviceState& state) {
    if (!is_faulty->exchange(!state.problem.empty()) && !state.problem.empty()) {
      log(LogLevel::info,
          fmt::format("Device {} is in quarantine: {}", state.alias, state.problem));
    }
    tell(scheduler, envelope<wire::Survey::Device>(state));
  };
  auto actor =
      spawn_device(actors_.system(), std::make_shared<Device>(plugin, facts.state, report));
  const std::scoped_lock lock(mutex_);
  if (std::ranges::any_of(found_, [&](const Found& other) {
        return other.facts.state.alias == facts.state.alias;
      })) {
    fail(Errc::invalid_argument, "Two devices are called {}. Rename one.",
         quote(facts.state.alias));
  }
  found_.push_back({facts, std::move(actor), quarantine, check_interval, is_faulty});
  report(facts.state);
}

std::vector<DeviceFacts> ResourceHost::devices(const std::string& kind, Control& control) {
  const std::scoped_lock discovering(discovering_);
  for (const auto& plugin : catalog_->plugins()) {
    if (plugin->kind() != kind || discovered_.contains(plugin.get())) continue;
    const std::vector<DeviceFacts> all = catalog_->discover(*plugin, control);
    discovered_.insert(plugin.get());
    for (const DeviceFacts& facts : all) start_device(*plugin, facts);
  }
  const std::scoped_lock lock(mutex_);
  std::vector<DeviceFacts> devices;
  for (const Found& device : found_) {
    if (device.facts.state.kind == kind) devices.push_back(device.facts);
  }
  return devices;
}

void ResourceHost::work_on(const std::string& alias, const KernelImage& image,
                           const std::function<void(DeviceDriver&)>& use, Control& control) {
  std::unique_lock lock(mutex_);
  const auto device =
      std::ranges::find(found_, alias, [](const Found& each) { return each.facts.state.alias; });
  if (device == found_.end())
    fail(Errc::device_failed, "Device {} is no longer among the allowed devices.", quote(alias));
  DeviceProxy driver = proxy_of(device->actor);
  lock.unlock();
  measure(actors_.duties().meters(), duty::devices, [&] {
    driver.program(image, control);
    if (use) use(driver);
  });
}

void ResourceHost::with_core(const std::function<void()>& work) {
  const std::scoped_lock core(*actors_.cores());
  measure(actors_.duties().meters(), duty::workers, work);
}

void ResourceHost::pass_time(Seconds now) {
  tell(scheduler_, Envelope<wire::TimePassed>{Message<wire::TimePassed>::build(
                       [&](auto out) { out.setSeconds(now.count()); })});
  const std::scoped_lock lock(mutex_);
  for (Found& device : found_) {
    const bool is_checking =
        device.check.valid() && device.check.wait_for(Seconds(0)) != std::future_status::ready;
    const bool is_faulty = *device.is_faulty;
    device.due_at = is_checking
                        ? Seconds::max()
                        : std::min(device.due_at,
                                   now + (is_faulty ? device.quarantine : device.check_interval));
    if (now < device.due_at) continue;
    device.check = std::async(std::launch::async, &ResourceHost::check, this, device.facts.state,
                              device.actor, is_faulty);
    device.due_at = Seconds::max();
  }
}

void ResourceHost::check(const DeviceState& device, const DeviceActor& actor, bool is_faulty) {
  // One that serves is checked between two leases. Nobody can lease one in quarantine.
  const Lease wanted{.id = fresh_id(),
                     .job = "check of " + device.alias,
                     .holder = "the server",
                     .need = ResourceVector({{device.kind, 1}}),
                     .among = {device.alias}};
  const std::shared_ptr<void> releaser(nullptr, [&](void*) { release(wanted.id); });
  Control control(checks_);
  if (!is_faulty) std::ignore = acquire(wanted, std::nullopt, control);
  proxy_of(actor).diagnose(control);  // The device reports the outcome itself.
}

void ResourceHost::free_device_memory() {
  std::erase_if(freeing_, [](const auto& answer) {
    return answer.wait_for(Seconds(0)) == std::future_status::ready;
  });
  const auto request = Message<wire::DeviceRequest>::build([](auto out) { out.setFreeMemory(); });
  const std::scoped_lock lock(mutex_);
  for (const Found& device : found_)
    freeing_.push_back(
        ask<DeviceAnswer>(device.actor, DeviceCall{request, {{}, &freeing_control_}}));
}

void ResourceHost::ask_peers(const Link& peers) {
  if (peers.roster()->members.size() < 2 || !survey().is_contended()) return;
  const Request request = peers.request([](auto out) { out.initJob().setSurvey(false); });
  for (const std::uint32_t rank : peers.roster()->ranks()) {
    if (rank == peers.nearest()) continue;
    peers.send(rank, request, [rank, scheduler = scheduler_](const Outcome& outcome) {
      if (!outcome.error)
        tell(scheduler, envelope<wire::PeerSurvey>(PeerSurvey{rank, survey_in(outcome)}));
    });
  }
}

}  // namespace shoal
