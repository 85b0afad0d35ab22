#include "runtime/graph/table_scan.hpp"

#include <bit>
#include <cstring>

#include "runtime/core/mapped_reads.hpp"
#include "runtime/graph/list_reader.hpp"
#include "runtime/graph/rows.hpp"
#include "runtime/graph/table_keys.hpp"

namespace shoal {
namespace {

const FeatureList& features_beside(const Schema& schema, const TableId& id) {
  return id.is_of_edges() ? schema.edge_types[id.type].features
                          : schema.node_types[id.type].features;
}

/// By their bits, which serves every width and is vectorised.
template <class Bits>
bool has_magnitude_above(std::string_view row, Bits infinity) {
  unsigned found = 0;
  for (std::size_t at = 0; at < row.size(); at += sizeof(Bits)) {
    Bits bits;
    std::memcpy(&bits, &row[at], sizeof bits);
    found |= (bits & std::numeric_limits<Bits>::max() / 2) > infinity ? 1 : 0;
  }
  return found != 0;
}

bool row_has_nan(std::string_view row, DType dtype) {
  switch (dtype) {
    case DType::bfloat16: return has_magnitude_above<std::uint16_t>(row, 0x7f80);
    case DType::float16: return has_magnitude_above<std::uint16_t>(row, 0x7c00);
    case DType::float32: return has_magnitude_above<std::uint32_t>(row, 0x7f80'0000);
    default: return has_magnitude_above<std::uint64_t>(row, 0x7ff0'0000'0000'0000);
  }
}

/// Adds one partition's table to a result.
class TableScanner {
 public:
  TableScanner(const LayerStack& table, const Partitioner& partitioner, Control& control,
               ScanResult& result)
      : table_(table), partitioner_(partitioner), control_(control), result_(result) {}

  void run(const Scan& scan, const Schema& schema) {
    if (scan.table.has_lists() && scan.figure == Scan::Figure::times && add_recorded_times())
      return;
    if (!scan.may_read) {
      result_.is_left_out = true;
    } else if (scan.table.has_lists()) {
      read_lists(scan.figure);
    } else {
      read_rows(scan.figure, features_beside(schema, scan.table).items[scan.table.feature].type);
    }
  }

 private:
  void include(std::int64_t value) {
    result_.least = std::min(result_.least, value);
    result_.most = std::max(result_.most, value);
  }

  /// A layer's bounds are those of edges that may be gone, and older formats have none.
  bool add_recorded_times() {
    std::uint64_t edges = 0;
    for (const LayerPtr& layer : table_) {
      if (layer->edges() > 0 && layer->min_time == Layer().min_time) return false;
      edges += layer->edges();
    }
    if (edges != totals_of(table_).count) return false;
    for (const LayerPtr& layer : table_) {
      if (layer->edges() == 0) continue;
      include(layer->min_time);
      include(layer->max_time);
    }
    return true;
  }

  void read_lists(Scan::Figure figure) {
    ListReader list(table_, partitioner_);
    for_each_key(table_, partitioner_, [&](Key key) {
      tick();
      list.find(key);
      const std::uint64_t degree = list.degree();
      if (degree == 0) return;
      if (figure == Scan::Figure::times) {
        include(list.time_at(0));
        return include(list.time_at(degree - 1));
      }
      ++result_.count;
      include(static_cast<std::int64_t>(degree));
      const std::size_t bits = std::bit_width(degree);
      if (result_.histogram.size() < bits) result_.histogram.resize(bits);
      ++result_.histogram[bits - 1];
    });
  }

  void read_rows(Scan::Figure figure, const ValueType& type) {
    const RowReader rows(table_, partitioner_);
    for_each_key(table_, partitioner_, [&](Key key) {
      tick();
      const auto row = rows.value(key, type);
      if (!row) return;
      if (figure == Scan::Figure::nans) {
        result_.count += row_has_nan(*row, type.dtype) ? 1 : 0;
        return;
      }
      std::int64_t time = 0;
      std::memcpy(&time, row->data(), sizeof time);
      include(time);
    });
  }

  void tick() {
    constexpr std::uint64_t keys_per_checkpoint = 256;
    if (keys_++ % keys_per_checkpoint == 0) control_.checkpoint();
  }

  const LayerStack& table_;
  Partitioner partitioner_;
  Control& control_;
  ScanResult& result_;
  std::uint64_t keys_ = 0;
};

}  // namespace

bool Scan::fits(const Schema& schema) const {
  if (table.type >= (table.is_of_edges() ? schema.edge_types.size() : schema.node_types.size()))
    return false;
  if (table.has_lists()) {
    return figure == Figure::degrees ||
           (figure == Figure::times && schema.edge_types[table.type].timed);
  }
  const auto& features = features_beside(schema, table).items;
  const bool is_feature =
      table.kind == TableId::Kind::node_feature || table.kind == TableId::Kind::edge_feature;
  if (!is_feature || table.feature >= features.size()) return false;
  const Feature& feature = features[table.feature];
  if (figure == Figure::times) return feature.type == ValueType{DType::int64};
  return figure == Figure::nans && feature.type.dtype <= DType::float64 && !feature.is_int8;
}

void ScanResult::add(const ScanResult& more) {
  count += more.count;
  least = std::min(least, more.least);
  most = std::max(most, more.most);
  add_counts(histogram, more.histogram);
  is_left_out = is_left_out || more.is_left_out;
}

std::vector<ScanResult> scan_tables(const Snapshot& snapshot, std::span<const Key> partitions,
                                    std::span<const Scan> scans, Control& control) {
  std::vector<ScanResult> results(scans.size());
  for (const Key number : partitions) {
    control.idle();
    const Partition& partition = *snapshot.partitions().at(number);
    guard_mapped_reads([&] {
      for (std::size_t i = 0; i < scans.size(); ++i) {
        TableScanner(partition[scans[i].table], snapshot.partitioner(), control, results[i])
            .run(scans[i], snapshot.schema());
      }
    });
  }
  return results;
}

}  // namespace shoal
