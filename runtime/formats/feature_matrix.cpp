#include "runtime/formats/feature_matrix.hpp"

#include <cmath>
#include <numeric>

#include "runtime/core/error.hpp"
#include "runtime/core/machine.hpp"
#include "runtime/formats/feature_text.hpp"
#include "runtime/formats/matrix_file.hpp"
#include "runtime/formats/matrix_market.hpp"
#include "runtime/formats/npy.hpp"
#include "runtime/formats/stored_block.hpp"
#include "runtime/matrix/matrix_merge.hpp"

namespace shoal {
namespace {

/// Entries that repeat a cell are summed, as SciPy does.
Array read_dense(Input& input) {
  MatrixMarket matrix(input);
  const bool integers = matrix.field() == MatrixMarket::Field::integer;
  Array array{{integers ? DType::int64 : DType::float32, {matrix.columns()}}, matrix.rows()};
  require_memory(input.name(), array.rows, sizeof(Key) + array.type.row_bytes());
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

/// The type that the feature has or is declared to have, and else float64.
ValueType type_for(const MatrixFile& matrix, const std::string& name, FeatureList known,
                   const LoadOptions& options) {
  for (const std::string& text : options.declare) {
    if (const Feature feature = parse_declaration(text); feature.name == name)
      known.declare(feature);
  }
  const auto feature = known.find(name);
  ValueType type =
      feature ? known.items[*feature].type : ValueType{DType::float64, {matrix.columns}};
  if (type.row_bytes() == 0 || type.row_bytes() > feature_row_bytes_max ||
      type.row_bytes() != matrix.columns * size_of(type.dtype)) {
    fail(feature ? Errc::type_mismatch : Errc::limit_exceeded,
         "{} has {} columns, which cannot be feature {} of {}. A row holds from 1 byte to {}.",
         matrix.name(), matrix.columns, quote(name), type.to_string(),
         format_bytes(feature_row_bytes_max));
  }
  return type;
}

/// Cells come in any order, so a merge of one part puts the rows together.
void read_rows(const MatrixFile& matrix, RowSink& rows, const Observer& observer) {
  MergeRules rules;
  rules.name_of = [&](std::uint64_t) { return matrix.name(); };
  rules.sums_repeats = [](std::uint64_t) { return false; };
  rules.fetch = fetch_stored;
  rules.verify = [&] { matrix.verify(); };
  MatrixMerge merge(rows, std::move(rules),
                    {.staging = {default_merge_bytes, std::filesystem::temp_directory_path()},
                     .observer = observer});
  Cutter values = merge.source(1);
  matrix.read(values, observer);
  merge.finish();
}

}  // namespace

std::string read_feature_matrix(const FeatureFile& file, const std::string& type,
                                const LoadOptions& options, WriteBuilder& write) {
  const std::string path = printable(file.path.string());
  const std::size_t nodes = numbered_node_type(path, type, write);
  const auto set_rows = [&](std::uint64_t first, const ArrayView& rows) {
    write.set_node_feature(nodes, file.name, row_keys(first, rows.rows()), rows);
  };
  const auto summary = [&](std::uint64_t rows, const ValueType& values) {
    return fmt::format("{}: {} rows of {} as {}", path, with_commas(rows), quote(file.name),
                       values.to_string());
  };

  // These two are read in one pass, so they may come from a pipe.
  if (!is_directory(file.path)) {
    Input input(file.path, write.observer());
    if (is_npy(input)) {
      NpyReader npy(input);
      npy.for_each_chunk(set_rows);
      return summary(npy.rows(), npy.type());
    }
    input.skip_byte_order_mark();
    if (is_matrix_market(input)) {
      const Array array = read_dense(input);
      set_rows(0, array.view());
      return summary(array.rows, array.type);
    }
  }
  const MatrixFile matrix = MatrixFile::open(file.path, options.header, write.observer());
  const ValueType values =
      type_for(matrix, file.name, write.schema().node_types[nodes].features, options);
  // In these formats, a tiny file can declare any size.
  if (matrix.format != MatrixFormat::csv &&
      matrix.stored_bytes() / values.row_bytes() < matrix.rows / 4) {
    require_memory(path, matrix.rows, sizeof(Key) + values.row_bytes());
  }
  RowSink rows(matrix.rows, values, set_rows);
  read_rows(matrix, rows, write.observer());
  return summary(matrix.rows, values);
}

std::size_t numbered_node_type(std::string_view file, const std::string& type,
                               WriteBuilder& write) {
  const auto existing = write.schema().find_node_type(type);
  if (!existing) return write.node_type(type, IdKind::int64);
  if (write.schema().node_types[*existing].id_kind == IdKind::string) {
    fail(Errc::type_mismatch,
         "{}: row i of a matrix belongs to node i, but node type {} has string ids. Use a node "
         "table, or set_features in Python.",
         file, quote(type));
  }
  return *existing;
}

std::vector<Key> row_keys(std::uint64_t first, std::uint64_t count) {
  std::vector<Key> keys(count);
  std::iota(keys.begin(), keys.end(), first);
  return keys;
}

void require_memory(std::string_view file, std::uint64_t rows, std::uint64_t row_bytes) {
  const std::uint64_t budget = physical_memory_bytes() / 4;
  if (rows > budget / row_bytes) {
    fail(Errc::limit_exceeded,
         "{} declares {} rows of {} each, and a matrix may take {} here. Check its sizes.", file,
         with_commas(rows), format_bytes(row_bytes), format_bytes(budget));
  }
}

}  // namespace shoal
