#include "runtime/jobs/hop_runner.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <utility>

#include "runtime/core/log.hpp"
#include "runtime/core/text.hpp"
#include "runtime/jobs/device_sums.hpp"
#include "runtime/jobs/job_codec.hpp"

namespace shoal {
namespace {

void check_input(const HopTask& task, const HopTable& table, const HeldShare& share) {
  const std::size_t rows = table.order.size();
  expect_of_request(task.norm != Norm::gcn || table.scales.size() == rows * size_of(task.dtype),
                    "scales");
  if (task.feature < 0)
    return expect_of_request(table.values.size() == rows * task.row_bytes(), "width");
  const Schema& schema = share.snapshot->schema();
  const auto& features = schema.node_types[schema.edge_types[task.edge_type].source].features.items;
  expect_of_request(std::cmp_less(task.feature, features.size()) &&
                        share.snapshot->held().size() == share.partitions(),
                    "feature");
  const ValueType type = features[static_cast<std::size_t>(task.feature)].stored_type();
  expect_of_request(type.dtype == task.dtype && type.row_bytes() == task.row_bytes(), "width");
}

}  // namespace

HopRunner::Run HopRunner::run_leased(const HopSums& sums, const std::string& kind,
                                     std::vector<std::string> among) {
  // The result, and as much again for the terms of its sums.
  const double memory =
      std::ceil(2 * static_cast<double>(sums.keys.size() * sums.task.row_bytes()) / mebibyte);
  Lease wanted{fresh_id(), sums.task.job, "a worker of the server",
               ResourceVector({{vcores_resource, 1}, {memory_resource, memory}})};
  KernelImage image;
  if (!kind.empty()) {
    if (resources_.devices(kind, sums.control).empty()) {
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
  const Lease lease = resources_.acquire(std::move(wanted), std::nullopt, sums.control);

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
        [&](DeviceDriver& device) { timed([&] { return sums.on_device(device); }); }, sums.control);
  }
  return run;
}

HopRunner::Run HopRunner::run_on_device(const HopSums& sums, const std::string& kind,
                                        const std::vector<std::string>& among) {
  std::vector<std::string> warnings;
  std::optional<Run> run;
  for (std::size_t tries = std::max<std::size_t>(resources_.devices(kind, sums.control).size(), 1);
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
  const double tasks =
      static_cast<double>(sums.table->order.size()) / static_cast<double>(sums.keys.size());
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
  const std::vector<DeviceFacts> devices = resources_.devices("opencl", sums.control);
  const Survey survey = resources_.survey();
  std::vector<std::string> faster;
  for (const DeviceFacts& device : devices) {
    const std::string& alias = device.state.alias;
    const auto state = std::ranges::find(survey.devices, alias, &DeviceState::alias);
    // Waiting for another job to let go of it would be slower than anything.
    const bool is_free = state != survey.devices.end() && state->problem.empty() &&
                         (state->job.empty() || state->job == sums.task.job);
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

Reply HopRunner::run(wire::HopTask::Reader request, const Columns& columns, const HeldShare& share,
                     Workspace& work, Control& control) {
  const HopTask task = HopTask::read(request);
  expect_of_request(columns.size() == 1 && columns[0].size() >= sizeof(Key) &&
                        columns[0].size() <= sweep_keys * sizeof(Key),
                    "keys");
  expect_of_request(task.edge_type < share.snapshot->schema().edge_types.size(), "edge type");
  expect_of_request(task.row_bytes() > 0 && task.row_bytes() <= part_bytes_max, "width");
  const auto keys = columns[0].as<const Key>();
  require_held(share, keys);
  if (keys.size() * task.row_bytes() > part_bytes_max)
    fail(Errc::limit_exceeded, "A task's result has at most {}.", format_bytes(part_bytes_max));
  const auto table = task.table == 0 ? nullptr : tables_.find(task.table);
  if (table) check_input(task, *table, share);

  const HopSums sums{task, share.snapshot, table.get(), keys, work, control};
  const bool suits_device =
      table && task.feature < 0 && task.dtype == DType::float32 && task.device != DeviceChoice::cpu;
  const auto faster = suits_device && task.device == DeviceChoice::faster
                          ? faster_devices(sums)
                          : std::vector<std::string>();
  const Run run =
      suits_device && (task.device != DeviceChoice::faster || !faster.empty())
          ? run_on_device(sums, task.device == DeviceChoice::fpga ? "fpga" : "opencl", faster)
          : run_leased(sums, "");
  return job_reply([&](auto out) { write_fields(run, out.initHop()); }, {run.values});
}

}  // namespace shoal
