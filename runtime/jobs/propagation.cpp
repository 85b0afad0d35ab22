#include "runtime/jobs/propagation.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>
#include <string_view>
#include <vector>

#include "runtime/core/machine.hpp"
#include "runtime/core/numbers.hpp"
#include "runtime/core/text.hpp"
#include "runtime/sampling/listing.hpp"

namespace shoal {
namespace {

constexpr std::array<std::string_view, 3> norm_names{"gcn", "mean", "sum"};
constexpr std::array<std::string_view, 4> device_names{"cpu", "auto", "opencl", "fpga"};
constexpr std::uint64_t default_memory_bytes = std::uint64_t{2} << 30;

// Below this many additions, the CPU is done before a device has been found and tried.
constexpr double device_work_min = 1e10;

}  // namespace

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

Propagation::Propagation(const View& view, Link& link, bool is_embedded,
                         const PropagateOptions& options, Control& control, Observer observer)
    : view_(view),
      control_(control),
      observer_(std::move(observer)),
      source_(view.open(work_, control)),
      task_{fmt::format("propagate-{:04x}", fresh_id() & 0xffff), view.version(),
            static_cast<std::uint32_t>(view.schema().edge_type(options.type))},
      edges_(view.schema().edge_types[task_.edge_type]),
      hops_(options.hops),
      memory_bytes_(options.memory.empty() ? default_budget(default_memory_bytes)
                                           : parse_byte_size(options.memory)),
      dispatch_(link, is_embedded, control) {
  task_.norm = static_cast<Norm>(choose("The norm", options.norm, norm_names));
  task_.device = static_cast<DeviceChoice>(choose("The device", options.device, device_names));
  if (hops_ > hops_max) fail(Errc::invalid_argument, "Propagation takes 0 to {} hops.", hops_max);
  if (edges_.source != edges_.destination && (hops_ != 1 || task_.norm == Norm::gcn)) {
    fail(Errc::invalid_argument,
         "{} joins two node types, so it takes exactly 1 hop, with the norm mean or sum.",
         quote(edges_.name.to_string()));
  }
  const NodeType& nodes = view.schema().node_types[edges_.source];
  feature_ = nodes.feature(options.feature);
  input_type_ = nodes.features.items[feature_].type;
  if (input_type_.row_bytes() == 0) {
    fail(Errc::type_mismatch, "Feature {} is {}, and only numbers propagate.",
         quote(options.feature), input_type_.to_string());
  }
  width_ = input_type_.row_bytes() / size_of(input_type_.dtype);
  task_.dtype = input_type_.dtype == DType::float64 ? DType::float64 : DType::float32;
  result_type_ = {task_.dtype, input_type_.shape};

  const double work = static_cast<double>(view.totals(control).edges[task_.edge_type].count) *
                      static_cast<double>(width_ * hops_);
  if (task_.device == DeviceChoice::faster && work < device_work_min)
    task_.device = DeviceChoice::cpu;
  if (task_.device >= DeviceChoice::opencl && task_.dtype == DType::float64) {
    fail(Errc::unsupported,
         "Feature {} is float64, and devices work in float32. Use the CPU, or store it as float32.",
         quote(options.feature));
  }
  destinations_ = list_keys(edges_.destination);
  sources_ = edges_.source == edges_.destination ? destinations_ : list_keys(edges_.source);
}

Buffer Propagation::list_keys(std::size_t type) {
  const NodeTotals& totals = view_.totals(control_).nodes[type];
  if (totals.is_consecutive()) {
    Buffer keys = Buffer::of<Key>(totals.count);
    std::iota(keys.as<Key>().begin(), keys.as<Key>().end(), totals.min_key);
    return keys;
  }
  Buffer keys = NodeLister().list(
      *source_, {.node_type = view_.schema().node_types[type].name, .any_order = true});
  std::ranges::sort(keys.as<Key>());
  return keys;
}

Buffer Propagation::find_scales() {
  const std::size_t size = size_of(task_.dtype);
  Buffer scales = Buffer::allocate(keys().size() * size);
  dispatch_.run(task_, nullptr, keys(), [&](std::size_t first, const Buffer& degrees) {
    std::vector<double> values(degrees.as<std::uint64_t>().size());
    std::ranges::transform(degrees.as<std::uint64_t>(), values.begin(), [](std::uint64_t degree) {
      return 1 / std::sqrt(static_cast<double>(degree + 1));
    });
    round_to_floats({reinterpret_cast<const char*>(values.data()), degrees.size()}, DType::float64,
                    scales.data() + first * size, task_.dtype);
  });
  return scales;
}

void Propagation::gather(std::size_t first_column, const HopDispatch::Take& take) {
  const auto sources = sources_.as<const Key>();
  const std::size_t band_rows = divide_up(4 * band_cells, width_);
  const std::size_t size = size_of(input_type_.dtype);
  const std::size_t row_bytes = task_.width * size_of(task_.dtype);
  for (std::size_t first = 0; first < sources.size(); first += band_rows) {
    observer_.poll();
    const Array rows = source_->rows({ValueTable::Kind::node_feature, edges_.source, feature_},
                                     block_at(sources, first, band_rows), {});
    if (task_.width == width_ && task_.dtype == input_type_.dtype) {
      take(first, rows.bytes);
      continue;
    }
    const Buffer slice = work_.pool.take(rows.rows * row_bytes);
    const ArrayView whole = rows.view();
    for (std::size_t i = 0; i < rows.rows; ++i) {
      round_to_floats(whole[i].substr(first_column * size, task_.width * size), input_type_.dtype,
                      slice.data() + i * row_bytes, task_.dtype);
    }
    take(first, slice);
  }
}

void Propagation::run_slice(std::size_t first_column, bool reads_in_place,
                            const HopDispatch::Take& take) {
  if (hops_ == 0) return gather(first_column, take);
  const std::size_t row_bytes = task_.width * size_of(task_.dtype);
  const auto filling = [&](Buffer& table) -> HopDispatch::Take {
    table = Buffer::allocate(sources_.as<Key>().size() * row_bytes);
    return [&table, row_bytes](std::size_t first, const Buffer& rows) {
      std::memcpy(table.data() + first * row_bytes, rows.data(), rows.size());
    };
  };
  HopDispatch::Input input{sources_, scales_};
  if (!reads_in_place) gather(first_column, filling(input.values));
  for (std::uint64_t hop = 1; hop <= hops_; ++hop) {
    task_.feature = hop == 1 && reads_in_place ? static_cast<std::int32_t>(feature_) : -1;
    Buffer output;
    const HopDispatch::Take keep = hop == hops_ ? take : filling(output);
    dispatch_.run(task_, &input, keys(), [&](std::size_t first, const Buffer& rows) {
      observer_.progress(
          "Propagating",
          (first_column * hops_ + (hop - 1) * task_.width) * keys().size() + first * task_.width,
          width_ * hops_ * keys().size());
      keep(first, rows);
    });
    input.values = std::move(output);
  }
}

void Propagation::run(MatrixMerge& merge, bool row_is_key) {
  if (keys().empty()) return;
  if (task_.norm == Norm::gcn && hops_ > 0) scales_ = find_scales();
  const std::size_t size = size_of(task_.dtype);
  const auto columns_with = [&](std::uint64_t tables) {
    const std::uint64_t column_bytes =
        std::min<std::uint64_t>(tables, 2) * sources_.as<Key>().size() * size;
    return column_bytes == 0 ? width_
                             : std::clamp<std::uint64_t>(
                                   (memory_bytes_ - merge_bytes()) / column_bytes, 1, width_);
  };
  const Feature& input = view_.schema().node_types[edges_.source].features.items[feature_];
  // A hop reads its input at random, once for each edge.
  const bool fits_memory =
      sources_.as<Key>().size() * input.stored_type().row_bytes() <= memory_limit_bytes() / 2;
  const bool reads_in_place = hops_ > 0 && fits_memory && dispatch_.has_whole_servers() &&
                              task_.device < DeviceChoice::opencl &&
                              task_.dtype == input.stored_type().dtype &&
                              columns_with(hops_ - 1) == width_;
  const std::size_t slice_columns =
      reads_in_place ? width_ : divide_up(width_, divide_up(width_, columns_with(hops_)));

  Cutter result = merge.source(1);
  for (std::size_t column = 0; column < width_; column += slice_columns) {
    task_.width = static_cast<std::uint32_t>(std::min(slice_columns, width_ - column));
    const std::size_t row_bytes = task_.width * size;
    run_slice(column, reads_in_place, [&](std::size_t first, const Buffer& rows) {
      const auto nodes = keys().subspan(first, rows.size() / row_bytes);
      std::uint64_t next_row = 0;
      for (std::size_t i = 0, end = 0; i < nodes.size(); i = end) {
        for (end = row_is_key ? i + 1 : nodes.size();
             end < nodes.size() && nodes[end] == nodes[end - 1] + 1;)
          ++end;
        const Area area{row_is_key ? nodes[i] : first, column, end - i, task_.width};
        result.add_dense(area, task_.dtype, rows.slice(i * row_bytes, area.rows * row_bytes),
                         area.rows == nodes.size());
        next_row = area.row + area.rows;
      }
      if (column + task_.width == width_) merge.complete_rows(next_row);
    });
  }
}

}  // namespace shoal
