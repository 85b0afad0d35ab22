#include "runtime/propagation/device_sums.hpp"

#include <algorithm>
#include <vector>

namespace shoal {
namespace {

constexpr std::size_t group_columns = 16;

/// Consecutive sums, of which the first and the last may have only some of their terms here.
struct SumBatch {
  std::size_t first_sum;
  std::vector<std::uint32_t> ends;
  std::size_t first_term;
};

std::vector<SumBatch> batches_of(std::span<const std::uint32_t> ends, std::size_t sums_max,
                                 std::size_t terms_max) {
  std::vector<SumBatch> batches;
  for (std::size_t sum = 0, term = 0; !ends.empty() && term < ends.back();) {
    while (ends[sum] <= term) ++sum;
    // If it is the only batch, it keeps its empty sums, and so gives all of the output.
    if (ends.size() <= sums_max && ends.back() < terms_max) sum = 0;
    SumBatch& batch = batches.emplace_back(SumBatch{sum, {}, term});
    for (std::size_t i = sum;
         i < ends.size() && batch.ends.size() < sums_max && term < batch.first_term + terms_max;
         ++i) {
      term = std::min<std::size_t>(ends[i], batch.first_term + terms_max);
      batch.ends.push_back(static_cast<std::uint32_t>(term - batch.first_term));
    }
  }
  return batches;
}

}  // namespace

std::string_view aggregation_source() {
  return R"(// out[s] is the sum of scales[t] * row rows[t], over the terms t of sum s. `table` holds the
// rows from first_row on, row_count of them, and the other terms are left out.
__kernel __attribute__((reqd_work_group_size(16, 1, 1)))
void aggregate(__global const float* restrict table, __global const uint* restrict ends,
               __global const uint* restrict rows, __global const float* restrict scales,
               __global float* restrict out, uint width, uint first_row, uint row_count) {
  const uint column = get_global_id(0);
  const uint sum = get_global_id(1);
  if (column >= width) return;
  const uint end = ends[sum];
  float total = 0;
  for (uint term = sum == 0 ? 0 : ends[sum - 1]; term < end;) {
    float partial = 0;
    for (const uint stop = min(end, term + 256); term < stop; ++term) {
      const uint row = rows[term] - first_row;
      if (row < row_count) partial += scales[term] * table[(size_t)row * width + column];
    }
    total += partial;
  }
  out[(size_t)sum * width + column] = total;
}
)";
}

void sum_on_device(const DeviceSums& sums, DeviceDriver& device, Control& control) {
  const std::size_t row_bytes = sums.width * sizeof(float);
  const std::uint64_t bytes_max = device.buffer_bytes_max(control);
  const std::size_t tile_rows = bytes_max / row_bytes;
  if (tile_rows == 0)
    fail(Errc::unsupported,
         "One row has {} bytes, and a buffer on the device at most {}. Lower --memory, so that "
         "fewer columns go at a time, or use the CPU.",
         row_bytes, bytes_max);
  const std::vector<SumBatch> batches = batches_of(sums.ends, tile_rows, bytes_max / sizeof(float));
  std::fill_n(sums.out, sums.ends.size() * sums.width, 0.0F);

  for (std::size_t first = 0, rows = sums.table.size() / row_bytes; first < rows;
       first += tile_rows) {
    const std::size_t count = std::min(tile_rows, rows - first);
    KernelRun run{"aggregate", sums.table.slice(first * row_bytes, count * row_bytes),
                  sums.table_id + first};
    run.scalars = {static_cast<std::uint32_t>(sums.width), static_cast<std::uint32_t>(first),
                   static_cast<std::uint32_t>(count)};
    for (const SumBatch& batch : batches) {
      run.inputs = {Buffer::copy_of(std::span(batch.ends)),
                    Buffer::copy_of(sums.rows.subspan(batch.first_term, batch.ends.back())),
                    Buffer::copy_of(sums.scales.subspan(batch.first_term, batch.ends.back()))};
      run.output_bytes = batch.ends.size() * row_bytes;
      run.work_items = {round_up(sums.width, group_columns), batch.ends.size()};
      if (count == rows && batches.size() == 1 && batch.ends.size() == sums.ends.size() &&
          sums.next.buffer_bytes <= bytes_max)
        run.next = sums.next;
      const Buffer partial = device.run(run, control);
      float* to = sums.out + batch.first_sum * sums.width;
      for (const float value : partial.as<const float>()) *to++ += value;
    }
  }
}

}  // namespace shoal
