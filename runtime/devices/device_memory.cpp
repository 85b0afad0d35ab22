#include "runtime/devices/device_memory.hpp"

#include <xxhash.h>
#include <algorithm>

namespace shoal {
namespace {

std::uint64_t content_id(const Buffer& bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

}  // namespace

DeviceMemory::Held& DeviceMemory::use(std::uint64_t id, std::uint64_t bytes) {
  const auto [held, is_new] = buffers_.try_emplace(id, Held{bytes});
  if (is_new) bytes_ += bytes;
  held->second.last_run = runs_;
  return held->second;
}

void DeviceMemory::pass(std::uint64_t id, const Buffer& bytes, KernelLaunch& launch) {
  Held& held = use(id, bytes.size());
  for (const auto& [first, end] : held.filled.gaps(bytes.size())) {
    launch.uploads.push_back({id, bytes.size(), first});
    launch.columns.push_back(bytes.slice(first, end - first));
  }
  held.filled.add(0, bytes.size());
  launch.arguments.push_back(id);
}

KernelLaunch DeviceMemory::prepare(const KernelRun& run, std::uint64_t bytes_max) {
  ++runs_;
  KernelLaunch launch{run};
  pass(run.resident_id == 0 ? content_id(run.resident) : run.resident_id, run.resident, launch);
  for (const Buffer& input : run.inputs) pass(content_id(input), input, launch);
  std::uint64_t needed = run.resident.size() + run.output_bytes + run.next.buffer_bytes;
  for (const Buffer& input : run.inputs) needed += input.size();
  if (needed > bytes_max) launch.run.next = {};
  if (launch.run.next.id != 0) {
    use(run.next.id, run.next.buffer_bytes)
        .filled.add(run.next.offset, run.next.offset + run.output_bytes);
  }
  while (bytes_ + run.output_bytes > bytes_max) {
    const auto oldest = std::ranges::min_element(
        buffers_, {}, [](const auto& entry) { return entry.second.last_run; });
    if (oldest->second.last_run == runs_) break;
    launch.drops.push_back(oldest->first);
    bytes_ -= oldest->second.bytes;
    buffers_.erase(oldest);
  }
  return launch;
}

}  // namespace shoal
