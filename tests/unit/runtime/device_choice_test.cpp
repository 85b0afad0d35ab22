#include <catch2/catch.hpp>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/propagation/hop_runner.hpp"
#include "runtime/sampling/snapshot_view.hpp"
#include "tests/unit/support.hpp"

namespace shoal {
namespace {

/// A server with one device, and a clock on which a task takes 1 s on the CPU.
class OneDevice final : public ServerResources, public DeviceDriver {
 public:
  OneDevice(double seconds, bool is_cpu) : device_time_(seconds), is_cpu_(is_cpu) {}

  [[nodiscard]] int runs() const { return runs_; }

  DeviceCatalog& catalog() override { return catalog_; }
  Survey survey() override { return {{}, capacity_, {}, {state_}}; }
  std::vector<DeviceFacts> devices(const std::string& /*kind*/, Control& /*control*/) override {
    return {{state_, is_cpu_}};
  }
  void release(std::uint64_t /*lease*/) override {}
  void pin(std::uint64_t /*lease*/, bool /*is_pinned*/) override {}
  Seconds now() override { return now_ += task_time_; }

  Lease acquire(Lease lease, std::optional<Seconds> /*lifetime*/, Control& /*control*/) override {
    lease.devices = lease.among;
    return lease;
  }

  void with_core(const std::function<void()>& work) override {
    task_time_ = Seconds(1);
    work();
  }

  void work_on(const std::string& /*alias*/, const KernelImage& /*image*/,
               const std::function<void(DeviceDriver&)>& use, Control& /*control*/) override {
    task_time_ = device_time_;
    ++runs_;
    use(*this);
  }

  void diagnose(Control& /*control*/) override {}
  void program(const KernelImage& /*image*/, Control& /*control*/) override {}
  std::uint64_t buffer_bytes_max(Control& /*control*/) override { return 1024; }
  Buffer run(const KernelRun& run, Control& /*control*/) override {
    return Buffer::copy_of(std::string(run.output_bytes, '\0'));
  }

 private:
  Seconds device_time_;
  bool is_cpu_;
  Seconds task_time_{0};
  Seconds now_{0};
  int runs_ = 0;
  DeviceState state_{"opencl", "card"};
  ResourceVector capacity_ = ResourceVector::parse("vcores=2,opencl=1");
  DeviceCatalog catalog_{Settings()};
};

/// Where each of two tasks runs, in a hop of four.
std::string choices(OneDevice& server) {
  const SnapshotPtr snapshot = testing::commit(*make_memory_store(1), [](WriteBuilder& write) {
    testing::add_edges(write, {1, 2, 3}, {0, 0, 0});
    write.declare_node_feature(0, {"x", {DType::float32}});
  });
  auto plan = PropagationPlan::of({.feature = "x", .norm = "sum"}, snapshot->schema());
  plan.memory_bytes = mebibyte;
  plan.orders = {{0, {0}, {4}, true, 0}};
  OpenPropagation job(1, plan, snapshot, std::make_shared<TableStorage>());
  job.put({0, 0, 1}, 0, Buffer::copy_of(std::string(16, '\0')));

  const HopTask task{{1, 0, 1}};
  const std::vector<Key> keys{0};
  HopRunner runner(server);
  Workspace work;
  Control control;
  const SnapshotView view(snapshot);
  const auto source = view.open(work, control);
  std::string places;
  for (int i = 0; i < 2; ++i) places += runner.run({job, task, keys, *source}).ran_on + " ";
  return places;
}

TEST_CASE(
    "Left to choose, a hop takes a device only if one trial shows it faster than all the cores") {
  OneDevice fast(0.4, false);
  CHECK(choices(fast) == "card card ");

  OneDevice faster_than_one_core(0.6, false);
  CHECK(choices(faster_than_one_core) == "cpu cpu ");
  CHECK(faster_than_one_core.runs() == 2);

  OneDevice on_the_same_cores(0.1, true);
  CHECK(choices(on_the_same_cores) == "cpu cpu ");
  CHECK(on_the_same_cores.runs() == 0);
}

}  // namespace

}  // namespace shoal
