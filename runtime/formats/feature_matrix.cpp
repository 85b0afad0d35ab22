#include "runtime/formats/feature_matrix.hpp"

#include <cmath>
#include <numeric>

#include "runtime/core/error.hpp"
#include "runtime/core/machine.hpp"
#include "runtime/formats/matrix_market.hpp"
#include "runtime/formats/npy.hpp"

namespace shoal {
namespace {

/// Entries that repeat a cell are summed, as SciPy does.
Array read_dense(Input& input) {
  MatrixMarket matrix(input);
  const bool integers = matrix.field() == MatrixMarket::Field::integer;
  Array array{{integers ? DType::int64 : DType::float32, {matrix.columns()}}, matrix.rows()};
  require_memory(input, array.rows, sizeof(Key) + array.type.row_bytes());
  array.bytes = Buffer::allocate(array.rows * array.type.row_bytes());
  std::ranges::fill(array.bytes.as<char>(), 0);
  matrix.for_each([&](const MatrixMarket::Entry& entry) {
    const std::size_t cell = entry.row * matrix.columns() + entry.column;
    bool overflows = false;
    if (integers) {
      std::int64_t& sum = array.bytes.as<std::int64_t>()[cell];
      overflows = __builtin_add_overflow(sum, entry.integer, &sum);
    } else {
      float& sum = array.bytes.as<float>()[cell];
      sum += static_cast<float>(entry.real);
      overflows = std::isinf(sum) && !std::isinf(entry.real);
    }
    if (overflows) {
      fail(Errc::bad_number, "{}: this value is too large for {}. Rescale it, or save a .npy.",
           matrix.place(), name_of(array.type.dtype));
    }
  });
  return array;
}

}  // namespace

std::string read_feature_matrix(Input& input, const std::string& type, const std::string& name,
                                WriteBuilder& write) {
  const std::size_t nodes = numbered_node_type(input, type, write);
  const auto set_rows = [&](std::uint64_t first, const ArrayView& rows) {
    write.set_node_feature(nodes, name, row_keys(first, rows.rows()), rows);
  };
  const auto summary = [&](std::uint64_t rows, const ValueType& values) {
    return fmt::format("{} rows of {} as {}", with_commas(rows), quote(name), values.to_string());
  };
  if (is_npy(input)) {
    NpyReader npy(input);
    npy.for_each_chunk(set_rows);
    return summary(npy.rows(), npy.type());
  }
  if (input.peek(3).starts_with("\xEF\xBB\xBF")) input.skip(3);
  if (!is_matrix_market(input)) {
    fail(Errc::bad_format,
         "{} is neither .npy nor Matrix Market in UTF-8. Load a table of features with --nodes.",
         input.name());
  }
  const Array array = read_dense(input);
  set_rows(0, array.view());
  return summary(array.rows, array.type);
}

std::size_t numbered_node_type(const Input& input, const std::string& type, WriteBuilder& write) {
  const auto existing = write.schema().find_node_type(type);
  if (!existing) return write.node_type(type, IdKind::int64);
  if (write.schema().node_types[*existing].id_kind == IdKind::string) {
    fail(Errc::type_mismatch,
         "{}: row i of a matrix belongs to node i, but node type {} has string ids. Use a node "
         "table, or set_features in Python.",
         input.name(), quote(type));
  }
  return *existing;
}

std::vector<Key> row_keys(std::uint64_t first, std::uint64_t count) {
  std::vector<Key> keys(count);
  std::iota(keys.begin(), keys.end(), first);
  return keys;
}

void require_memory(const Input& input, std::uint64_t rows, std::uint64_t row_bytes) {
  const std::uint64_t budget = physical_memory_bytes() / 4;
  if (rows > budget / row_bytes) {
    fail(Errc::limit_exceeded,
         "{} declares {} rows of {} each, and a matrix may take {} here. Check its line of sizes.",
         input.name(), with_commas(rows), format_bytes(row_bytes), format_bytes(budget));
  }
}

}  // namespace shoal
