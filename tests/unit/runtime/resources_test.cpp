#include <fcntl.h>
#include <algorithm>
#include <catch2/catch.hpp>
#include <cstdint>
#include <fstream>
#include <limits>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "runtime/core/file.hpp"
#include "runtime/core/machine.hpp"
#include "runtime/resources/detection.hpp"
#include "runtime/resources/lease_manager.hpp"
#include "tests/unit/support.hpp"

namespace shoal {
namespace {

using testing::error_of;

ResourceVector uniform(double value) {
  ResourceVector vector;
  for (const std::string& name :
       std::vector<std::string>{memory_resource, vcores_resource, "custom"})
    vector.set(name, value);
  return vector;
}

ResourceVector of(double memory, double vcores, double custom) {
  return ResourceVector({{memory_resource, memory}, {vcores_resource, vcores}, {"custom", custom}});
}

TEST_CASE("Resource vectors do what YARN's tests ask") {
  constexpr double largest = std::numeric_limits<float>::max();
  CHECK(uniform(0) == of(0, 0, 0));
  CHECK_FALSE(uniform(0).empty());
  CHECK(uniform(10) == of(10, 10, 10));
  CHECK(ResourceVector::parse("memory=10, vcores=5, custom=2") == of(10, 5, 2));
  CHECK((uniform(13) -= uniform(5)) == of(8, 8, 8));
  ResourceVector grown = uniform(13);
  grown.add(memory_resource, 5);
  CHECK(grown == of(18, 13, 13));
  CHECK((uniform(-100) -= uniform(largest)) == uniform(-largest));
  ResourceVector full = uniform(largest);
  full.add(memory_resource, 100);
  CHECK(full[memory_resource] == largest);
  CHECK((full += uniform(largest)) == uniform(2 * largest));
  CHECK(uniform(13) != ResourceVector());
  CHECK(uniform(13) != uniform(14));
  CHECK(uniform(13) != ResourceVector::parse("memory=13,vcores=13"));
  CHECK((uniform(14) -= uniform(1)) == uniform(13));
}

TEST_CASE("Resource vectors have none of YARN's defects") {
  CHECK(uniform(0.0) == uniform(-0.0));
  CHECK((uniform(1) -= ResourceVector::parse("other=2"))["other"] == -2);
  CHECK(ResourceVector::parse("memory=1.5Gi,vcores=2k,custom=500m") == of(1536, 2000, 0.5));
  CHECK(ResourceVector::parse("memory=1G")[memory_resource] == 953);
  for (const char* text : {"memory=4gb", "memory=4m", "vcores=-1", "vcores", "2x=1", "a/b/c=1",
                           "a=1,a=2", "a=9999999Pi"}) {
    CHECK(error_of([&] { return ResourceVector::parse(text); }) == "invalid_argument");
  }
  CHECK(of(2, 1, 0).shares_of(of(4, 8, 0)) == std::vector{0.5, 0.125});
}

TEST_CASE("Capacity vectors") {
  const auto capacity = [](const char* text) {
    return CapacityVector::parse(text).of(of(9000, 9, 1));
  };
  CHECK(capacity("50") == of(4500, 4, 1));
  CHECK(capacity(" 50 % ") == of(4500, 4, 1));
  CHECK(capacity("2w") == of(6000, 6, 1));
  CHECK(capacity("[memory=50%, vcores=2w, custom=1]") == of(4500, 6, 1));
  CHECK(capacity("[memory=4Gi,vcores=2k]") == of(4096, 9, 0));
  CHECK(capacity("[memory=0,vcores=1]") == of(0, 1, 0));
  for (const char* text : {"", "[", "[]", "[memory]", "101", "[memory=5x]", "[vcores=w]", "half"}) {
    CHECK(error_of([&] { return capacity(text); }) == "invalid_argument");
  }
}

TEST_CASE("The tightest limit of a control group and its parents counts") {
  const testing::TempDirectory root;
  const auto write = [&](const char* name, const char* text) {
    create_directories((root.path() / name).parent_path());
    std::ofstream(root.path() / name) << text;
  };
  write("v2", "0::/slice/job\n");
  write("slice/memory.max", "1000\n");
  write("slice/job/memory.max", "max\n");
  write("slice/cpu.max", "max 100000\n");
  write("slice/job/cpu.max", "150000 100000\n");
  const CgroupLimits v2 = CgroupLimits::read(root.path() / "v2", root.path());
  CHECK(v2.memory_bytes == 1000.0);
  CHECK(v2.cores == 1.5);

  write("v1", "4:memory:/gone\n2:cpu,cpuacct:/\n");
  write("memory/memory.limit_in_bytes", "2000\n");
  write("cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  write("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  const CgroupLimits v1 = CgroupLimits::read(root.path() / "v1", root.path());
  CHECK(v1.memory_bytes == 2000.0);
  CHECK_FALSE(v1.cores);
}

Scheduler scheduler_of(const char* total, int boards) {
  Scheduler scheduler(ResourceVector::parse(total), CapacityVector::parse("100"), {"fpga"});
  for (int i = 0; i < boards; ++i) scheduler.update({"fpga", "acl" + std::to_string(i)});
  return scheduler;
}

TEST_CASE("The example of the Dominant Resource Fairness paper") {
  Scheduler scheduler = scheduler_of("vcores=9,memory=18Gi", 0);
  for (std::uint64_t id = 1; id <= 20; ++id) {
    const bool is_a = id <= 10;
    scheduler.add({id, is_a ? "A" : "B", "",
                   ResourceVector::parse(is_a ? "vcores=1,memory=4Gi" : "vcores=3,memory=1Gi")});
  }
  std::map<std::string, int> granted;
  for (const auto& decision : scheduler.settle()) ++granted[decision.lease.job];
  CHECK(granted == std::map<std::string, int>{{"A", 3}, {"B", 2}});
}

TEST_CASE("Waiting for a device leaves the cores to others") {
  Scheduler scheduler = scheduler_of("vcores=1", 1);
  scheduler.add({1, "holder", "", ResourceVector::parse("fpga=1")});
  scheduler.add({2, "waiter", "", ResourceVector::parse("fpga=1,vcores=1")});
  scheduler.add({3, "other", "", ResourceVector::parse("vcores=1")});
  CHECK(scheduler.settle().size() == 2);
  CHECK(scheduler.find(3)->is_granted);
}

TEST_CASE("Waiting for one device in particular leaves the others to be leased") {
  Scheduler scheduler = scheduler_of("vcores=1", 2);
  const ResourceVector board = ResourceVector::parse("fpga=1");
  scheduler.add({1, "holder", "", board});
  scheduler.add({2, "check", "", board, "", {"acl0"}});
  scheduler.add({3, "other", "", board});
  CHECK(scheduler.settle().size() == 2);
  CHECK(scheduler.find(3)->devices == std::vector<std::string>{"acl1"});
}

TEST_CASE("Grants stay within capacity, no device has two holders, and no request starves") {
  // Every job always has a request waiting, and two of them keep asking for nearly everything.
  constexpr std::uint64_t steps = 600;
  constexpr std::uint64_t wait_max = 150;
  constexpr std::uint64_t jobs = 6;
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    std::mt19937_64 random(seed);
    Scheduler scheduler = scheduler_of("vcores=8,memory=16", 3);
    std::map<std::uint64_t, std::uint64_t> waiting_since;
    std::multimap<std::uint64_t, std::uint64_t> ends;
    std::uint64_t next_id = 1;
    const auto ask = [&](const std::string& job, std::uint64_t step) {
      const auto amount = [&](std::uint64_t most) {
        return static_cast<double>(job < "2" ? most - random() % 2 : random() % (most / 3 + 1));
      };
      Lease lease{next_id++, job};
      lease.need = ResourceVector(
          {{vcores_resource, amount(8)}, {memory_resource, amount(16)}, {"fpga", amount(3)}});
      lease.image = std::to_string(random() % 2);
      waiting_since[lease.id] = step;
      scheduler.add(lease);
    };
    for (std::uint64_t job = 0; job < jobs; ++job) ask(std::to_string(job), 0);
    for (std::uint64_t step = 0; step < steps; ++step) {
      while (const auto ended = ends.extract(step)) scheduler.release(ended.mapped());
      for (const auto& [lease, refusal] : scheduler.settle()) {
        REQUIRE((!refusal && static_cast<double>(lease.devices.size()) == lease.need["fpga"]));
        for (const std::string& alias : lease.devices)
          scheduler.update({"fpga", alias, "", {}, {}, lease.image});
        waiting_since.erase(lease.id);
        ends.emplace(step + 1 + random() % 9, lease.id);
        ask(lease.job, step);
      }
      const Survey survey = scheduler.survey();
      std::multiset<std::string> held;
      for (const Lease& lease : survey.leases)
        held.insert(lease.devices.begin(), lease.devices.end());
      REQUIRE(survey.held().fits_in(survey.capacity));
      REQUIRE(std::ranges::adjacent_find(held) == held.end());
      REQUIRE(step - waiting_since.begin()->second < wait_max);
    }
  }
}

TEST_CASE("A lease outlives a restart, and then expires unless it is renewed") {
  const testing::TempDirectory directory;
  const auto book = directory.path() / "leases.json";
  std::vector<std::string> answers;
  const auto note = [&](const Scheduler::Decision& decision) {
    answers.emplace_back(decision.refusal            ? name_of(decision.refusal->code())
                         : decision.lease.is_granted ? "granted"
                                                     : "waits");
  };
  const ResourceVector need = ResourceVector::parse("fpga=1");
  LeaseManager(scheduler_of("vcores=1", 1), book).acquire({~0ULL, "a", "", need}, Seconds(5), note);

  // This is version 1 of the file, as that release wrote it.
  CHECK(
      File(book, O_RDONLY).read_all() ==
      R"({"leases":[{"devices":["acl0"],"holder":"","id":18446744073709551615,"job":"a","need":{"fpga":1.0},"seconds":5.0}],"version":1})");
  LeaseManager manager(scheduler_of("vcores=1", 1), book);
  manager.acquire({2, "b", "", need}, std::nullopt, note);
  manager.pass_time(Seconds(6));
  manager.renew(~0ULL, note);
  manager.pass_time(Seconds(11));
  CHECK(answers == std::vector<std::string>{"granted", "granted"});
  manager.pass_time(Seconds(12));
  manager.renew(~0ULL, note);
  CHECK(answers == std::vector<std::string>{"granted", "granted", "granted", "lease_lost"});
  CHECK_FALSE(exists(book));
}

}  // namespace

}  // namespace shoal
