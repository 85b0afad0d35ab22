#include "runtime/propagation/hop_sums.hpp"

#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>

#include "runtime/core/mapped_reads.hpp"
#include "runtime/matrix/row_sums.hpp"
#include "runtime/propagation/device_sums.hpp"
#include "runtime/propagation/hop_terms.hpp"
#include "runtime/propagation/stored_rows.hpp"

namespace shoal {
namespace {

template <class T>
class Summer {
 public:
  explicit Summer(const HopSums& hop)
      : hop_(hop),
        plan_(hop.job.plan()),
        name_(hop.task.table),
        width_(name_.width),
        terms_(plan_, *hop.job.snapshot(), hop.source) {
    if (name_.step == 0) return;
    if (name_.step == 1 && plan_.reads_in_place) {
      stored_.emplace(
          *hop.job.snapshot(), TableId::node_feature(hop.job.node_type(0), plan_.feature),
          plan_.input(hop.job.schema()).type.row_bytes(), name_.first_column * sizeof(T));
      if (plan_.norm != Norm::gcn) return;
    }
    input_ = hop.job.table({name_.step - 1, name_.first_column, name_.width});
    order_ = &hop.job.index(name_.step - 1);
    if (name_.step <= plan_.hops) values_ = input_->whole();
  }

  Buffer load() {
    const DType dtype = plan_.table_dtype(0, hop_.job.schema());
    if (is_narrow(dtype)) return load_narrow(dtype);
    if (plan_.reads_in_place) {
      Buffer scales = take_result();
      std::ranges::copy(terms_.input_scales(1, hop_.keys), scales.as<T>().begin());
      return scales;
    }
    Buffer rows = feature_rows(hop_.keys);
    multiply(rows.as<T>().data(), terms_.input_scales(1, hop_.keys));
    return rows;
  }

  Buffer copy() {
    Buffer result = take_result();
    std::byte* to = result.data();
    for (const std::uint32_t row : number(hop_.keys))
      to = std::copy_n(reinterpret_cast<const std::byte*>(input_->row(row)), input_->row_bytes(),
                       to);
    return result;
  }

  Buffer on_cpu() {
    // The terms and the sums of this many keys stay in the cache between the passes over them.
    const std::size_t keys_at_once = std::clamp<std::size_t>(32'768 / width_, 64, 512);
    const DType dtype = plan_.table_dtype(name_.step - 1, hop_.job.schema());
    Buffer result = take_result();
    for (std::size_t first = 0; first < hop_.keys.size(); first += keys_at_once) {
      const auto keys = block_at(hop_.keys, first, keys_at_once);
      const Picks terms = terms_.read(name_.step, keys);
      locate(terms);
      T* const out = result.as<T>().data() + first * width_;
      sum_rows(RowSums<T>{terms.ends, rows_.span(), dtype,
                          weights_.size() == 0 ? nullptr : weights_.data(), width_, out});
      finish(keys, terms, out);
    }
    return result;
  }

  Buffer on_device(DeviceDriver& device) {
    // With the scales in the weights, the device's sums are rows of its next table as they are.
    const bool folds = plan_.is_linear();
    const auto next = folds ? terms_.input_scales(name_.step + 1, hop_.keys) : std::span<double>();
    const std::vector<double> next_scales(next.begin(), next.end());
    const Picks terms = terms_.read(name_.step, hop_.keys);
    const auto scales = terms_.sum_scales(name_.step, hop_.keys, terms);
    const auto weights = weights_.reset(terms.neighbors.size());
    for (std::size_t i = 0; i < hop_.keys.size(); ++i) {
      double scale = next_scales.empty() ? 1 : next_scales[i];
      if (folds && plan_.norm == Norm::gcn) scale *= scales[i];
      if (folds && plan_.norm == Norm::mean) scale = scales[i] == 0 ? 0 : 1 / scales[i];
      for (std::size_t term = terms.begin_of(i); term < terms.ends[i]; ++term)
        weights[term] = static_cast<T>(scale * (terms.weights.empty() ? 1 : terms.weights[term]));
    }
    Buffer result = take_result();
    DeviceSums sums{values_, table_id(name_.step - 1), width_, terms.ends, number(terms.neighbors),
                    weights, result.as<T>().data()};
    if (folds && hop_.task.count > 0 && name_.step < plan_.hops) {
      const std::size_t row_bytes = width_ * sizeof(T);
      sums.next = {table_id(name_.step), hop_.job.order(name_.step).size() * row_bytes,
                   hop_.task.first * row_bytes};
    }
    sum_on_device(sums, device, hop_.source.control());
    if (!folds) finish(hop_.keys, terms, sums.out);
    return result;
  }

 private:
  static constexpr DType own_dtype = sizeof(T) == sizeof(float) ? DType::float32 : DType::float64;

  [[nodiscard]] Buffer take_result() const {
    return hop_.source.pool().take(hop_.keys.size() * hop_.job.row_bytes(name_));
  }

  [[nodiscard]] std::uint64_t table_id(std::uint64_t step) const {
    return mix(hop_.job.id() + (step << 32 | name_.first_column));
  }

  std::span<const std::uint32_t> number(std::span<const Key> keys) {
    order_->find(keys, numbers_.reset(keys.size()).data());
    return numbers_.span();
  }

  /// Finds each term's row and weight.
  void locate(const Picks& terms) {
    const auto rows = rows_.reset(terms.neighbors.size());
    std::ranges::copy(terms.weights, weights_.reset(terms.weights.size()).begin());
    if (!stored_) {
      std::ranges::transform(number(terms.neighbors), rows.begin(),
                             [values = values_.chars().data(), bytes = input_->row_bytes()](
                                 std::size_t row) { return values + row * bytes; });
      return;
    }
    if (!stored_->find(terms.neighbors, rows.data())) {
      read_feature(terms.neighbors, true, [](std::size_t, std::string_view) {});  // It says which.
      fail(Errc::unset_feature, "A node has no value.");
    }
    if (plan_.norm != Norm::gcn) return;
    std::ranges::transform(
        number(terms.neighbors), weights_.reset(rows.size()).begin(),
        [scales = values_.as<T>().data()](std::size_t row) { return scales[row]; });
  }

  /// Calls `use(place, bytes)` with each key's whole row of the feature.
  void read_feature(std::span<const Key> keys, bool as_stored, const auto& use) const {
    // A task may have many rows of a few columns.
    const std::size_t keys_at_once =
        divide_up(mebibyte / 4, plan_.input(hop_.job.schema()).type.row_bytes());
    for (std::size_t first = 0; first < keys.size(); first += keys_at_once) {
      const Array rows = hop_.source.rows(
          {ValueTable::Kind::node_feature, hop_.job.node_type(0), plan_.feature, as_stored},
          block_at(keys, first, keys_at_once), plan_.has_fill ? Fill(plan_.fill) : Fill());
      const ArrayView view = rows.view();
      for (std::size_t i = 0; i < rows.rows; ++i) use(first + i, view[i]);
    }
  }

  [[nodiscard]] Buffer feature_rows(std::span<const Key> keys) const {
    const DType dtype = plan_.input(hop_.job.schema()).type.dtype;
    const std::size_t size = size_of(dtype);
    Buffer rows = hop_.source.pool().take(keys.size() * width_ * sizeof(T));
    read_feature(keys, false, [&](std::size_t place, std::string_view row) {
      round_to_floats(row.substr(name_.first_column * size, width_ * size), dtype,
                      rows.data() + place * width_ * sizeof(T), own_dtype);
    });
    return rows;
  }

  Buffer load_narrow(DType dtype) {
    const bool has_scale = dtype == DType::int8 && plan_.input(hop_.job.schema()).is_int8;
    const auto scales = terms_.input_scales(1, hop_.keys);
    const std::size_t bytes = width_ * size_of(dtype);
    Buffer rows = take_result();
    read_feature(hop_.keys, has_scale, [&](std::size_t place, std::string_view row) {
      float scale = 1;
      if (has_scale) row.remove_prefix(row.copy(reinterpret_cast<char*>(&scale), sizeof scale));
      if (!scales.empty()) scale *= static_cast<float>(scales[place]);
      char* const to = rows.as<char>().data() + place * (sizeof scale + bytes);
      std::memcpy(to, &scale, sizeof scale);
      row.copy(to + sizeof scale, bytes, name_.first_column * size_of(dtype));
    });
    return rows;
  }

  void multiply(T* rows, std::span<const double> scales) const {
    for (const double scale : scales) {
      for (T& value : std::span(rows, width_)) value *= static_cast<T>(scale);
      rows += width_;
    }
  }

  void divide(T* rows, std::span<const double> totals) const {
    for (const double total : totals) {
      if (total == 0) std::fill_n(rows, width_, T{0});
      for (T& value : std::span(rows, total == 0 ? 0 : width_)) value /= static_cast<T>(total);
      rows += width_;
    }
  }

  /// Turns a hop's sums into the rows of its table.
  void finish(std::span<const Key> keys, const Picks& terms, T* out) {
    const auto scales = terms_.sum_scales(name_.step, keys, terms);
    plan_.norm == Norm::mean ? divide(out, scales) : multiply(out, scales);
    const std::span values(out, keys.size() * width_);
    const bool ends_path = name_.step % plan_.path.size() == 0;
    if (ends_path && plan_.restart > 0) {
      const Buffer start = feature_rows(keys);
      std::ranges::transform(
          values, start.as<T>(), out,
          [stays = static_cast<T>(1 - plan_.restart), returns = static_cast<T>(plan_.restart)](
              T value, T own) { return stays * value + returns * own; });
    }
    if (ends_path && plan_.clamps()) {
      for (T& value : values)
        value =
            std::clamp(value, static_cast<T>(plan_.clamp_low), static_cast<T>(plan_.clamp_high));
    }
    multiply(out, terms_.input_scales(name_.step + 1, keys));
  }

  const HopSums& hop_;
  const PropagationPlan& plan_;
  TableName name_;
  std::size_t width_;
  HopTerms terms_;
  std::shared_ptr<const HopTable> input_;
  const RowOrder* order_ = nullptr;
  Buffer values_;
  std::optional<StoredRows> stored_;
  Scratch<std::uint32_t> numbers_;
  Scratch<T> weights_;
  Scratch<const char*> rows_;
};

template <class T>
Buffer rows_on_cpu(const HopSums& hop) {
  Summer<T> summer(hop);
  const std::uint32_t step = hop.task.table.step;
  if (step > hop.job.plan().hops) return summer.copy();
  return guard_mapped_reads([&] { return step == 0 ? summer.load() : summer.on_cpu(); });
}

}  // namespace

bool HopSums::suits_device() const {
  const std::uint32_t step = task.table.step;
  return job.plan().device != DeviceChoice::cpu && !task.table.is_keys() && step > 0 &&
         step <= job.plan().hops &&
         job.plan().table_dtype(step - 1, job.schema()) == DType::float32;
}

Buffer HopSums::on_cpu() const {
  if (task.table.is_keys()) return Buffer::copy_of(keys);
  return job.plan().result_type(job.schema()).dtype == DType::float32 ? rows_on_cpu<float>(*this)
                                                                      : rows_on_cpu<double>(*this);
}

Buffer HopSums::on_device(DeviceDriver& device) const {
  job.used_devices = true;
  return Summer<float>(*this).on_device(device);
}

}  // namespace shoal
