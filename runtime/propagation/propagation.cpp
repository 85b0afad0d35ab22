#include "runtime/propagation/propagation.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "runtime/core/machine.hpp"
#include "runtime/sampling/listing.hpp"

namespace shoal {

std::uint64_t rows_for_ids(std::span<const Key> sorted_keys, IdKind kind) {
  constexpr std::uint64_t rows_per_node_max = 16;
  constexpr std::uint64_t spare_rows = 65'536;
  if (sorted_keys.empty()) return 0;
  if (kind == IdKind::string ||
      sorted_keys.back() >= rows_per_node_max * sorted_keys.size() + spare_rows) {
    fail(Errc::invalid_argument,
         "Row i of a matrix belongs to node i, but these ids are {}. Store the result as a feature "
         "(--into), or name a file for the rows' ids (--row-ids).",
         kind == IdKind::string ? "strings" : "negative or far apart");
  }
  return sorted_keys.back() + 1;
}

Propagation::Propagation(const View& view, Link& link, const PropagateOptions& options,
                         Control& control, Observer observer)
    : view_(view),
      link_(link),
      control_(control),
      observer_(std::move(observer)),
      source_(view.open(work_, control)),
      plan_(PropagationPlan::of(options, view.schema())) {
  // Below this many additions, the CPU is done before a device has been found and tried.
  constexpr double device_work_min = 1e10;
  plan_.check(view.schema());
  plan_.job = fmt::format("propagate-{:04x}", fresh_id() & 0xffff);
  plan_.version = view.version();
  width_ = static_cast<std::uint32_t>(result_type().width());
  double work = 0;
  for (std::uint32_t step = 1; step <= plan_.hops; ++step) {
    for (const std::uint32_t type : plan_.hop(step).edge_types)
      work += static_cast<double>(view.totals(control).edges[type].count) * width_;
  }
  if (plan_.device == DeviceChoice::faster && work < device_work_min)
    plan_.device = DeviceChoice::cpu;
  // A hop reads its input at random, once for each edge.
  const bool fits_memory = nodes_at(0) * result_type().row_bytes() <= memory_limit_bytes() / 2;
  plan_.reads_in_place =
      fits_memory && link.roster()->is_fully_replicated() && plan_.may_read_in_place(view.schema());
}

const NodeType& Propagation::node_type() const {
  return view_.schema().node_types[plan_.node_type(plan_.hops, view_.schema())];
}

std::uint64_t Propagation::nodes_at(std::uint32_t step) const {
  return view_.totals(control_).nodes[plan_.node_type(step, view_.schema())].count;
}

std::uint64_t Propagation::merge_bytes() const {
  return plan_.memory_bytes == 0 ? default_budget(default_merge_bytes) : plan_.memory_bytes / 8;
}

std::span<const Key> Propagation::keys() {
  if (keys_.size() > 0) return keys_.as<Key>();
  const NodeTotals& totals =
      view_.totals(control_).nodes[plan_.node_type(plan_.hops, view_.schema())];
  if (totals.is_consecutive()) {
    keys_ = Buffer::of<Key>(totals.count);
    std::iota(keys_.as<Key>().begin(), keys_.as<Key>().end(), totals.min_key);
  } else {
    keys_ = NodeLister().list(*source_, {.node_type = node_type().name, .any_order = true});
    std::ranges::sort(keys_.as<Key>());
  }
  return keys_.as<Key>();
}

void Propagation::with_attempts(const std::function<void(HopDispatch&)>& work) {
  constexpr int attempts_max = 5;
  Retry retry(link_.timeout());
  for (int attempts = 0;;) {
    try {
      if (!attempt_) attempt_.emplace(link_, plan_, *source_, summary_);
      return work(*attempt_);
    } catch (const Error& error) {
      const bool was_open = attempt_.has_value();
      attempt_.reset();
      if (!may_pass(error) && error.code() != Errc::not_found) throw;
      if (was_open) retry = Retry(link_.timeout());
      // Work that is under way is worth waiting for a server to restart.
      const Error wait(attempts > 0 ? Errc::not_ready : error.code(), "");
      if (was_open ? ++attempts == attempts_max : !retry.pause(wait, control_)) throw;
      link_.refresh_roster();
    }
  }
}

TableName Propagation::slice_at(std::uint32_t first, const HopDispatch& servers) const {
  const bool is_fetched = !plan_.keeps_result && plan_.device >= DeviceChoice::opencl;
  const std::uint32_t tables = plan_.hops + (is_fetched ? 1 : 0);
  std::uint64_t rows = 1;  // In two tables that follow each other.
  for (std::uint32_t step = plan_.reads_in_place ? 1 : 0; step < tables; ++step)
    rows = std::max(rows, nodes_at(step) + (step + 1 < tables ? nodes_at(step + 1) : 0));
  // The rest is for the blocks on their way.
  const std::uint64_t fitting =
      servers.memory_bytes() / 8 * 7 / (rows * size_of(result_type().dtype));
  const std::uint64_t left = width_ - first;
  const std::uint64_t slices = divide_up(left, std::max<std::uint64_t>(fitting, 1));
  return {0, first, static_cast<std::uint32_t>(divide_up(left, slices))};
}

HopDispatch::Advance Propagation::progress_of(const TableName& table, std::uint64_t done) {
  std::uint64_t rows = 0;
  for (std::uint32_t step = 0; step <= plan_.hops; ++step) {
    rows += nodes_at(step);
    if (step < table.step) done += nodes_at(step);
  }
  return [this, table, rows, done](std::uint64_t more) mutable {
    done = std::min(done + more, rows);
    observer_.progress("Propagating", table.first_column * rows + table.width * done,
                       width_ * rows);
  };
}

void Propagation::fill_tables(HopDispatch& servers, TableName slice, std::uint32_t steps) {
  slice.step = plan_.reads_in_place && plan_.norm != Norm::gcn ? 1 : 0;
  for (; slice.step < steps; ++slice.step) servers.fill(slice, progress_of(slice));
}

void Propagation::fetch_result(bool row_is_key, const TakeBlock& take) {
  const std::span<const Key> all = keys();
  const std::size_t size = size_of(result_type().dtype);
  TableName slice;
  std::size_t done = 0;  // Of the slice's rows.
  const auto take_rows = [&](const Buffer& rows) {
    const std::size_t row_bytes = slice.width * size;
    const auto nodes = all.subspan(done, rows.size() / row_bytes);
    for (std::size_t i = 0, end = 0; i < nodes.size(); i = end) {
      for (end = row_is_key ? i + 1 : nodes.size();
           end < nodes.size() && nodes[end] == nodes[end - 1] + 1;)
        ++end;
      take({row_is_key ? nodes[i] : done, slice.first_column, end - i, slice.width},
           rows.slice(i * row_bytes, (end - i) * row_bytes));
    }
    done += nodes.size();
    return nodes.size();
  };
  for (std::uint32_t column = 0; !all.empty() && column < width_; column += slice.width, done = 0) {
    with_attempts([&](HopDispatch& servers) {
      if (done == 0) slice = slice_at(column, servers);
      // A device has the edges of the last hop already, if that has the same tasks as the others.
      slice.step = plan_.hops + (plan_.device >= DeviceChoice::opencl ? 1 : 0);
      fill_tables(servers, slice, slice.step);
      const HopDispatch::Advance advance = progress_of(slice, done);
      servers.fetch(slice, all.subspan(done),
                    [&](const Buffer& rows) { advance(take_rows(rows)); });
    });
  }
  attempt_.reset();
}

void Propagation::run(MatrixMerge& merge, bool row_is_key) {
  plan_.keeps_result = false;
  attempt_.reset();
  Cutter result = merge.source(1);
  const DType dtype = result_type().dtype;
  fetch_result(row_is_key, [&](const Area& area, const Buffer& values) {
    // A small part would keep the whole of a reply in memory.
    result.add_dense(area, dtype, values, area.cells() > band_cells / 2);
    if (area.column + area.columns == width_) merge.complete_rows(area.row + area.rows);
  });
}

void Propagation::run(const Array& matrix, bool row_is_key) {
  if (matrix.rows > rows()) std::ranges::fill(matrix.bytes.as<char>(), 0);
  const std::size_t size = size_of(matrix.type.dtype);
  fetch_result(row_is_key, [&](const Area& area, const Buffer& values) {
    const std::size_t copies = area.columns == width_ ? 1 : area.rows;
    const std::size_t bytes = values.size() / copies;
    for (std::size_t i = 0; i < copies; ++i) {
      std::memcpy(matrix.bytes.data() + ((area.row + i) * width_ + area.column) * size,
                  values.data() + i * bytes, bytes);
    }
  });
}

void Propagation::keep_result() {
  plan_.keeps_result = true;
  attempt_.reset();
  with_attempts([&](HopDispatch& servers) {
    for (std::uint32_t column = 0; column < width_;) {
      const TableName slice = slice_at(column, servers);
      fill_tables(servers, slice, plan_.hops + 1);
      column += slice.width;
    }
  });
}

std::uint64_t Propagation::store(Upload& upload, const Buffer& shape,
                                 std::uint64_t newest_version) {
  if (!attempt_) keep_result();
  try {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): keep_result leaves its attempt there.
    return attempt_->store(upload, shape, newest_version,
                           [&, done = std::uint64_t{0}](std::uint64_t more) mutable {
                             observer_.progress("Storing", done += more, rows());
                           });
  } catch (const Error& error) {
    if (error.code() != Errc::not_found) throw;
    attempt_.reset();
    fail(Errc::not_ready, "{}", error.what());
  }
}

}  // namespace shoal
