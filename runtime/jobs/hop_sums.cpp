#include "runtime/jobs/hop_sums.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <tuple>
#include <vector>

#include "runtime/core/mapped_reads.hpp"
#include "runtime/jobs/device_sums.hpp"
#include "runtime/jobs/row_sums.hpp"
#include "runtime/sampling/gather.hpp"
#include "runtime/sampling/snapshot_view.hpp"

namespace shoal {
namespace {

template <class T>
class Summer {
 public:
  explicit Summer(const HopSums& hop)
      : hop_(hop),
        width_(hop.task.width),
        view_(hop.snapshot),
        source_(view_.open(hop.work, hop.control)),
        result_(hop.work.pool.take(hop.keys.size() * hop.task.row_bytes())) {
    if (hop.task.feature < 0) return;
    const auto pieces = pieces_of(*hop.snapshot, TableId::node_feature(node_type(), feature()));
    locator_ = std::make_unique<Locator>(*hop.snapshot, pieces);
    stored_.reserve(pieces.size());
    for (const Layer* piece : pieces) stored_.push_back(piece->values.template view<T>());
    if (pieces.size() != hop.snapshot->partitions().size() ||
        !std::ranges::all_of(pieces, is_plain))
      return;
    plain_.reserve(pieces.size());
    for (const Layer* piece : pieces) {
      plain_.push_back({piece->values.template all<T>().data(),
                        hop.snapshot->partitioner().place(piece->index.min_key).quotient,
                        piece->index.rows});
    }
  }

  Buffer on_cpu() {
    // The terms of this many keys stay in the cache between the passes over them.
    constexpr std::size_t keys_at_once = 512;
    for (std::size_t first = 0; first < hop_.keys.size(); first += keys_at_once) {
      const auto keys = block_at(hop_.keys, first, keys_at_once);
      const Picks edges = incoming(keys);
      number(edges.neighbors);
      locate(edges.neighbors);
      T* const out = result_.as<T>().data() + first * width_;
      sum_rows(RowSums<T>{edges.ends, rows_.span(), is_scaled() ? scales_.data() : nullptr, width_,
                          out});
      normalise(keys, edges.ends, out);
    }
    return result_;
  }

  Buffer on_device(DeviceDriver& device) {
    const Picks edges = incoming(hop_.keys);
    number(edges.neighbors);
    if (!is_scaled()) std::ranges::fill(scales_.reset(edges.neighbors.size()), T{1});
    sum_on_device({hop_.table->values, hop_.task.table, width_, edges.ends, numbers_.span(),
                   scales_.span(), result_.as<T>().data()},
                  device, hop_.control);
    normalise(hop_.keys, edges.ends, result_.as<T>().data());
    return result_;
  }

 private:
  /// One partition's rows, if its keys are consecutive.
  struct PlainRows {
    const T* values;
    std::uint64_t first_quotient;
    std::uint64_t rows;
  };

  static bool is_plain(const Layer* table) {
    return table->index.slots.empty() && table->index.present.empty();
  }

  [[nodiscard]] bool is_scaled() const { return hop_.task.norm == Norm::gcn; }
  [[nodiscard]] std::size_t node_type() const {
    return view_.schema().edge_types[hop_.task.edge_type].source;
  }
  [[nodiscard]] std::size_t feature() const { return static_cast<std::size_t>(hop_.task.feature); }

  Picks incoming(std::span<const Key> keys) {
    return source_->pick({.edge_type = hop_.task.edge_type, .keys = keys});
  }

  /// Finds the keys' rows in the table, and their scales.
  void number(std::span<const Key> keys) {
    if (locator_ && !is_scaled()) return;
    const auto numbers = numbers_.reset(keys.size());
    hop_.table->order.find(keys, numbers.data());
    if (!is_scaled()) return;
    const T* const all = hop_.table->scales.template as<const T>().data();
    const auto scales = scales_.reset(keys.size());
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      prefetch_line(all + numbers[std::min(i + 2 * prefetch_distance, numbers.size() - 1)]);
      scales[i] = all[numbers[i]];
    }
  }

  void locate(std::span<const Key> keys) {
    const T** next = rows_.reset(keys.size()).data();
    if (!locator_) {
      const T* const values = hop_.table->values.template as<const T>().data();
      for (const std::size_t row : numbers_.span()) *next++ = values + row * width_;
      return;
    }
    if (!plain_.empty()) {
      const Partitioner partitioner = hop_.snapshot->partitioner();
      for (const Key key : keys) {
        const auto [quotient, partition] = partitioner.place(key);
        const PlainRows& table = plain_[partition];
        if (quotient - table.first_quotient >= table.rows) [[unlikely]]
          fail_unset(key);
        *next++ = table.values + (quotient - table.first_quotient) * width_;
      }
      return;
    }
    std::array<Location, block_keys> locations;
    for (std::size_t first = 0; first < keys.size(); first += block_keys) {
      hop_.control.checkpoint();
      const auto block = block_at(keys, first);
      locator_->locate(block, locations.data());
      for (std::size_t i = 0; i < block.size(); ++i) {
        const auto [piece, row] = locations[i];
        if (row == no_row) [[unlikely]]
          fail_unset(block[i]);
        *next++ = stored_[piece].range(row * width_, width_);
      }
    }
  }

  [[gnu::noinline]] void fail_unset(Key key) const {
    std::ignore = Gatherer(*hop_.snapshot, hop_.work, hop_.control)
                      .node_feature(node_type(), feature(), {&key, 1}, {});
  }

  void normalise(std::span<const Key> keys, std::span<const std::uint32_t> ends, T* out) {
    if (is_scaled()) {
      number(keys);
      locate(keys);
    }
    for (std::size_t i = 0; i < keys.size(); ++i, out += width_) {
      const std::uint32_t degree = ends[i] - (i == 0 ? 0 : ends[i - 1]);
      if (is_scaled()) {
        const T scale = scales_.data()[i];
        const T* const own = rows_.data()[i];
        prefetch_lines(rows_.data()[std::min(i + 4, keys.size() - 1)],
                       std::min<std::size_t>(width_ * sizeof(T), 1024));
        for (std::size_t j = 0; j < width_; ++j) out[j] = scale * (out[j] + scale * own[j]);
      } else if (hop_.task.norm == Norm::mean && degree > 0) {
        for (std::size_t j = 0; j < width_; ++j) out[j] /= static_cast<T>(degree);
      }
    }
  }

  const HopSums& hop_;
  std::size_t width_;
  SnapshotView view_;
  std::unique_ptr<Source> source_;
  Buffer result_;
  std::unique_ptr<Locator> locator_;  // Set if the feature is read in place.
  std::vector<ColumnView<T>> stored_;
  std::vector<PlainRows> plain_;  // Set too if every partition is such, and has no overlay.
  Scratch<std::uint32_t> numbers_;
  Scratch<T> scales_;
  Scratch<const T*> rows_;
};

Buffer in_degrees(const HopSums& hop) {
  FoundLists found;
  const TableId lists = TableId::lists(hop.task.edge_type, Direction::in);
  EdgeReader(*hop.snapshot, pieces_of(*hop.snapshot, lists), false)
      .find_lists(hop.keys, false, found, hop.control);
  Buffer degrees = hop.work.pool.take(hop.keys.size() * sizeof(std::uint64_t));
  std::ranges::transform(found.lists.span(), degrees.as<std::uint64_t>().begin(),
                         &NeighborList::degree);
  return degrees;
}

}  // namespace

Buffer HopSums::on_cpu() const {
  return guard_mapped_reads([&] {
    if (table == nullptr) return in_degrees(*this);
    return task.dtype == DType::float32 ? Summer<float>(*this).on_cpu()
                                        : Summer<double>(*this).on_cpu();
  });
}

Buffer HopSums::on_device(DeviceDriver& device) const {
  return Summer<float>(*this).on_device(device);
}

}  // namespace shoal
