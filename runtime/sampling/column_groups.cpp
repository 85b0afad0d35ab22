#include "runtime/sampling/column_groups.hpp"

#include <limits>

#include "runtime/sampling/locator.hpp"

namespace shoal {
namespace {

/// One column, in a type that may have no spare value to mark a gap with.
struct GroupColumn {
  Array values;
  Array with_other_fill = {};  // Read only if some row may be a gap.
};

/// False also where it would cost more to find out than to read some rows again.
bool has_every_row(const Source& source, const ValueTable& table, std::size_t rows) {
  const Snapshot* snapshot = source.view().local_snapshot();
  if (snapshot == nullptr || rows < 16 * snapshot->partitions().size()) return false;
  return std::ranges::all_of(snapshot->partitions(), [&](const auto& partition) {
    return (*partition)[table.id()].size() <= 1 &&
           partition->base(table.id()).index.count ==
               totals_of((*partition)[TableId::nodes(table.type)]).count;
  });
}

template <class T>
GroupColumn read_integers(const ValueTable& table, const ReadRows& read, const auto& is_whole) {
  constexpr T least = std::numeric_limits<T>::min();
  GroupColumn column{read(table, std::int64_t{least})};
  std::uint8_t may_have_gaps = 0;
  for (const T value : column.values.bytes.as<T>()) may_have_gaps |= value == least ? 1 : 0;
  if (may_have_gaps != 0 && !is_whole())
    column.with_other_fill = read(table, std::int64_t{least} + 1);
  return column;
}

/// Calls `use` with a value of the C++ type of an integer, or returns false.
bool with_integer_type(DType dtype, const auto& use) {
  switch (dtype) {
    case DType::int8: use(std::int8_t{}); return true;
    case DType::int16: use(std::int16_t{}); return true;
    case DType::int32: use(std::int32_t{}); return true;
    case DType::int64: use(std::int64_t{}); return true;
    case DType::uint8:
    case DType::boolean: use(std::uint8_t{}); return true;
    default: return false;
  }
}

GroupColumn read_group_column(ValueTable table, const Feature& feature, const ReadRows& read,
                              const auto& is_whole) {
  table.as_stored = feature.is_coded();
  if (feature.is_coded() || feature.is_date)
    return {read(table, std::numeric_limits<std::int64_t>::min())};
  GroupColumn column;
  if (with_integer_type(feature.type.dtype,
                        [&]<class T>(T) { column = read_integers<T>(table, read, is_whole); }))
    return column;
  column.values = read(table, std::numeric_limits<double>::quiet_NaN());
  if (feature.type.dtype == DType::float32) return column;
  const Buffer floats = Buffer::of<float>(column.values.rows);
  round_to_floats(column.values.bytes.chars(), feature.type.dtype, floats.data(), DType::float32);
  column.values.type.dtype = DType::float32;
  column.values.bytes = floats;
  return column;
}

/// A block of rows at a time, which stays in the cache while its columns are filled.
template <class Cell>
void interleave(std::span<const GroupColumn> columns, std::size_t rows, Cell gap, Cell* matrix) {
  const std::size_t width = columns.size();
  for (std::size_t first = 0; first < rows; first += block_keys / 4) {
    const std::size_t end = std::min(rows, first + block_keys / 4);
    for (std::size_t place = 0; place < width; ++place) {
      const auto copy = [&]<class T>(T) {
        const T* const values = columns[place].values.bytes.as<T>().data();
        const Array& other = columns[place].with_other_fill;
        const T* const again = other.rows > 0 ? other.bytes.as<T>().data() : nullptr;
        for (std::size_t row = first; row < end; ++row) {
          const bool is_gap = again != nullptr && again[row] != values[row];
          // NOLINTNEXTLINE(bugprone-signed-char-misuse): int8 is a number.
          matrix[row * width + place] = is_gap ? gap : static_cast<Cell>(values[row]);
        }
      };
      if (!with_integer_type(columns[place].values.type.dtype, copy)) copy(float{});
    }
  }
}

}  // namespace

Array read_column_group(Source& source, std::size_t node_type, ColumnKind kind, std::size_t rows,
                        bool are_nodes, const ReadRows& read) {
  const NodeType& nodes = source.schema().node_types[node_type];
  std::vector<GroupColumn> columns;
  for (const std::size_t feature : nodes.columns(kind)) {
    const ValueTable table{ValueTable::Kind::node_feature, node_type, feature};
    const auto is_whole = [&] { return are_nodes && has_every_row(source, table, rows); };
    columns.push_back(read_group_column(table, nodes.features.items[feature], read, is_whole));
  }
  const bool is_real = kind == ColumnKind::numerical;
  const ValueType type{is_real ? DType::float32 : DType::int64, {columns.size()}};
  if (columns.size() == 1 && kind == ColumnKind::timestamp)
    return {type, rows, columns[0].values.bytes};
  source.control().spend(rows * type.row_bytes());
  Array matrix{type, rows, source.pool().take(rows * type.row_bytes())};
  if (is_real) {
    interleave(columns, rows, std::numeric_limits<float>::quiet_NaN(),
               matrix.bytes.as<float>().data());
  } else {
    interleave(columns, rows, std::int64_t{-1}, matrix.bytes.as<std::int64_t>().data());
  }
  return matrix;
}

}  // namespace shoal
