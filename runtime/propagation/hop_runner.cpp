#include "runtime/propagation/hop_runner.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <utility>

#include "runtime/cluster/link.hpp"
#include "runtime/core/log.hpp"
#include "runtime/core/text.hpp"
#include "runtime/propagation/device_sums.hpp"

namespace shoal {

HopRunner::Run HopRunner::run_leased(const HopSums& sums, const std::string& kind,
                                     std::vector<std::string> among) {
  // The result, and as much again for the terms of its sums.
  const double memory = std::ceil(
      2 * static_cast<double>(sums.keys.size() * sums.job.row_bytes(sums.task.table)) / mebibyte);
  Lease wanted{fresh_id(), sums.job.plan().job, "a worker of the server",
               ResourceVector({{vcores_resource, 1}, {memory_resource, memory}})};
  KernelImage image;
  if (!kind.empty()) {
    if (resources_.devices(kind, sums.source.control()).empty()) {
      fail(Errc::insufficient_resources,
           "There is no device of kind {}. `shoal devices` lists those that there are.", kind);
    }
    image = resources_.catalog().kernel(kind, aggregation_source());
    wanted.need.set(kind, 1);
    wanted.image = image.sha256;
    wanted.among = std::move(among);
  }
  const std::shared_ptr<void> releaser(nullptr,
                                       [this, id = wanted.id](void*) { resources_.release(id); });
  const Lease lease = resources_.acquire(std::move(wanted), std::nullopt, sums.source.control());

  Run run{.ran_on = kind.empty() ? "cpu" : lease.devices.at(0)};
  const auto timed = [&](const auto& work) {
    const auto start = resources_.now();
    run.values = work();
    run.took = resources_.now() - start;
  };
  if (kind.empty()) {
    resources_.with_core([&] { timed([&] { return sums.on_cpu(); }); });
  } else {
    resources_.work_on(
        run.ran_on, image,
        [&](DeviceDriver& device) { timed([&] { return sums.on_device(device); }); },
        sums.source.control());
  }
  return run;
}

HopRunner::Run HopRunner::run_on_device(const HopSums& sums, const std::string& kind,
                                        const std::vector<std::string>& among) {
  std::vector<std::string> warnings;
  std::optional<Run> run;
  for (std::size_t tries =
           std::max<std::size_t>(resources_.devices(kind, sums.source.control()).size(), 1);
       !run && tries > 0; --tries) {
    try {
      run = run_leased(sums, kind, among);
    } catch (const Error& error) {
      if (error.code() != Errc::device_failed) throw;
      warnings.emplace_back(error.what());
    }
  }
  Run result = run ? std::move(*run) : run_leased(sums, "");
  result.warnings = std::move(warnings);
  return result;
}

bool HopRunner::wins_trial(const HopSums& sums, const std::string& alias, double cores) try {
  const Run cpu = run_leased(sums, "");
  const Run first = run_leased(sums, "opencl", {alias});  // This one also copies the table.
  const Run later = run_leased(sums, "opencl", {alias});
  const double tasks = static_cast<double>(sums.job.order(sums.task.table.step).size()) /
                       static_cast<double>(sums.keys.size());
  const Seconds on_device = first.took + later.took * std::max(tasks - 1, 0.0);
  const Seconds on_cpu = cpu.took * std::max(tasks / cores, 1.0);
  log(LogLevel::info, fmt::format("A hop would take {:.3g} s on {}, and {:.3g} s on the CPU",
                                  on_device.count(), alias, on_cpu.count()));
  return on_device < on_cpu;
} catch (const Error& error) {
  if (error.code() == Errc::cancelled) throw;
  log(LogLevel::warning, error.describe());
  return false;
}

std::vector<std::string> HopRunner::faster_devices(const HopSums& sums) {
  const std::vector<DeviceFacts> devices = resources_.devices("opencl", sums.source.control());
  const Survey survey = resources_.survey();
  std::vector<std::string> faster;
  for (const DeviceFacts& device : devices) {
    const std::string& alias = device.state.alias;
    const auto state = std::ranges::find(survey.devices, alias, &DeviceState::alias);
    // Waiting for another job to let go of it would be slower than anything.
    const bool is_free = state != survey.devices.end() && state->problem.empty() &&
                         (state->job.empty() || state->job == sums.job.plan().job);
    if (device.is_cpu || !is_free || survey.capacity["opencl"] < 1) continue;
    std::unique_lock lock(mutex_);
    if (is_faster_.emplace(alias, false).second) {
      lock.unlock();
      const bool wins = wins_trial(sums, alias, survey.capacity[vcores_resource]);
      lock.lock();
      is_faster_[alias] = wins;
    }
    if (is_faster_[alias]) faster.push_back(alias);
  }
  return faster;
}

HopRunner::Run HopRunner::run(const HopSums& sums) {
  const DeviceChoice choice = sums.job.plan().device;
  if (!sums.suits_device()) return run_leased(sums, "");
  if (choice != DeviceChoice::faster)
    return run_on_device(sums, choice == DeviceChoice::fpga ? "fpga" : "opencl", {});
  const std::vector<std::string> faster = faster_devices(sums);
  return faster.empty() ? run_leased(sums, "") : run_on_device(sums, "opencl", faster);
}

}  // namespace shoal
