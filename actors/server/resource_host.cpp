#include "actors/server/resource_host.hpp"

#include <algorithm>
#include <chrono>
#include <tuple>
#include <utility>

#include "actors/device.hpp"
#include "actors/scheduler.hpp"
#include "runtime/core/log.hpp"
#include "runtime/core/text.hpp"
#include "runtime/resources/detection.hpp"
#include "runtime/resources/survey_codec.hpp"

namespace shoal {
namespace {

using Action = wire::LeaseRequest::Action;

DeviceNews news_of(const DeviceState& device) {
  return {
      Message<wire::Survey>::build([&](auto out) { write_survey({.devices = {device}}, out); })};
}

}  // namespace

ResourceHost::ResourceHost(ActorHost& actors, const Settings& settings,
                           const std::filesystem::path& book)
    : actors_(actors), catalog_(std::make_shared<DeviceCatalog>(settings)) {
  const auto capacity = CapacityVector::parse(settings.text("", "job-capacity").value_or("100%"));
  Scheduler scheduler(total_resources(settings, actors.threads()), capacity, catalog_->kinds());
  scheduler_ =
      spawn_scheduler(actors.system(), std::make_shared<LeaseManager>(std::move(scheduler), book));
}

void ResourceHost::close() {
  checks_.cancel();
  for (const Found& device : found_) {
    if (device.check.valid()) device.check.wait();
    dismiss(device.actor);
  }
  found_.clear();
  std::ignore = survey();  // The book is then up to date.
  dismiss(scheduler_);
}

void ResourceHost::order(Action action, std::uint64_t id, LeasePayload payload) const {
  auto message = Message<wire::LeaseRequest>::build([&](auto out) {
    out.setId(id);
    out.setAction(action);
  });
  tell(scheduler_, LeaseCall{std::move(message), std::move(payload)});
}

Survey ResourceHost::survey() {
  auto result = std::make_shared<std::promise<Survey>>();
  auto future = result->get_future();
  tell(scheduler_, SurveyCall{empty_message<wire::JobRequest>(), std::move(result)});
  return future.get();
}

Lease ResourceHost::acquire(Lease lease, std::optional<Seconds> lifetime, Control& control) {
  const auto result = std::make_shared<std::promise<Scheduler::Decision>>();
  auto future = result->get_future();
  const std::uint64_t id = lease.id;
  order(Action::ACQUIRE, id, {std::move(lease), lifetime, [result](Scheduler::Decision decision) {
                                result->set_value(std::move(decision));
                              }});
  // Every lease ends or is renewed in bounded time, so waiting for one counts as progress.
  while (future.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready)
    control.checkpoint();
  Scheduler::Decision decision = future.get();
  if (decision.refusal) throw Error(*decision.refusal);
  return std::move(decision.lease);
}

void ResourceHost::renew(std::uint64_t lease, LeaseManager::Answer answer) const {
  order(Action::RENEW, lease, {.answer = std::move(answer)});
}

void ResourceHost::release(std::uint64_t lease) { order(Action::RELEASE, lease, {}); }

void ResourceHost::pin(std::uint64_t lease, bool is_pinned) {
  order(Action::RENEW, lease, {.pins = is_pinned});
}

void ResourceHost::start_device(const DevicePlugin& plugin, const DeviceFacts& facts) {
  const Seconds quarantine = catalog_->settings().seconds(facts.state.kind, "quarantine", 30);
  const auto is_faulty = std::make_shared<std::atomic<bool>>();
  // The catalog comes along because it owns the plugin.
  const auto report = [scheduler = scheduler_, catalog = catalog_,
                       is_faulty](const DeviceState& state) {
    if (!is_faulty->exchange(!state.problem.empty()) && !state.problem.empty()) {
      log(LogLevel::info,
          fmt::format("Device {} is in quarantine: {}", state.alias, state.problem));
    }
    tell(scheduler, news_of(state));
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
  found_.push_back({facts, std::move(actor), quarantine, is_faulty});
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
  tell(scheduler_, TimePassed{empty_message<wire::Tick>(), now});
  const std::scoped_lock lock(mutex_);
  for (Found& device : found_) {
    const bool is_checking =
        device.check.valid() && device.check.wait_for(Seconds(0)) != std::future_status::ready;
    device.due_at = !*device.is_faulty || is_checking
                        ? Seconds::max()
                        : std::min(device.due_at, now + device.quarantine);
    if (now < device.due_at) continue;
    const auto request = Message<wire::DeviceRequest>::build([](auto out) { out.setDiagnose(); });
    device.check = ask<DeviceAnswer>(device.actor, DeviceCall{request, {{}, &checks_}});
    device.due_at = Seconds::max();
  }
}

}  // namespace shoal
