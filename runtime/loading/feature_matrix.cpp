#include "runtime/loading/feature_matrix.hpp"

#include <cmath>
#include <numeric>

#include "runtime/core/error.hpp"
#include "runtime/core/file.hpp"
#include "runtime/core/machine.hpp"
#include "runtime/formats/npy.hpp"
#include "runtime/loading/row_ids.hpp"
#include "runtime/loading/table_features.hpp"
#include "runtime/matrix/matrix_merge.hpp"
#include "runtime/matrix_files/csv_matrix.hpp"
#include "runtime/matrix_files/matrix_file.hpp"
#include "runtime/matrix_files/matrix_market.hpp"
#include "runtime/matrix_files/stored_block.hpp"
#include "runtime/tables/array_rows.hpp"

namespace shoal {
namespace {

/// Entries that repeat a cell are summed, as SciPy does.
Array read_dense(Input& input, DType reals) {
  MatrixMarket matrix(input);
  const bool integers = matrix.field() == MatrixMarket::Field::integer;
  Array array{{integers ? DType::int64 : reals, {matrix.columns()}}, matrix.rows()};
  require_memory(input.name(), array.rows, sizeof(Key) + array.type.row_bytes());
  array.bytes = Buffer::allocate(array.rows * array.type.row_bytes());
  std::ranges::fill(array.bytes.as<char>(), 0);
  matrix.for_each([&](const MatrixMarket::Entry& entry) {
    const std::size_t cell = entry.row * matrix.columns() + entry.column;
    bool overflows = false;
    if (integers) {
      std::int64_t& sum = array.bytes.as<std::int64_t>()[cell];
      overflows = __builtin_add_overflow(sum, entry.integer, &sum);
    } else if (reals == DType::float64) {
      array.bytes.as<double>()[cell] += entry.real;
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
ValueType type_for(const MatrixFile& matrix, const std::string& name,
                   const std::optional<ValueType>& known) {
  ValueType type = known.value_or(ValueType{DType::float64, {matrix.columns}});
  if (type.row_bytes() == 0 || type.row_bytes() > feature_row_bytes_max ||
      type.row_bytes() != matrix.columns * size_of(type.dtype)) {
    fail(known ? Errc::type_mismatch : Errc::limit_exceeded,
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
  MatrixMerge merge(
      rows, std::move(rules),
      {.spill = {default_budget(default_merge_bytes), std::filesystem::temp_directory_path()},
       .observer = observer});
  Cutter values = merge.source(1);
  matrix.read(values, observer);
  merge.finish();
}

std::string source_name(const LoadSource& source) {
  const auto* file = std::get_if<SourceFile>(&source);
  return printable(file != nullptr ? file->shown().string() : std::get<ArraySource>(source).name);
}

/// Returns a summary.
std::string read_arrays(ArrayRows&& table, RowIds& ids, Destination& to) {
  WriteBuilder& write = to.write;
  for (std::size_t column = 0; column + 1 < table.layout().width; ++column)
    table.claim_if_free(column);
  TableFeatures feature(table, &write.schema().node_types[ids.node_type()].features,
                        TimeColumn::Use::node_feature, to);
  std::uint64_t done = 0;
  std::vector<std::uint64_t> held;
  const auto hand_over = [&] {
    feature.hand_over(ids.keys(table.name(), done, held.size()), held,
                      [&](const Feature& own, auto keys, const ArrayView& values) {
                        write.set_node_feature(ids.node_type(), own.name, keys, values);
                      });
    feature.clear();
    done += held.size();
    held.clear();
  };
  while (table.next()) {
    held.push_back(feature.add());
    if (feature.is_full()) hand_over();
  }
  ids.check(table.name(), done + held.size());
  hand_over();
  return fmt::format("{}: {}, as feature {} of {}", table.name(), counted(done, "row"),
                     quote(table.name_of(table.layout().width - 1)), ids.describe());
}

std::optional<ValueType> known_type(const std::string& name, const NodeType& nodes,
                                    const LoadOptions& options) {
  const auto known = known_feature(name, nodes.features, declared_features(options));
  return known ? std::optional(known->type) : std::nullopt;
}

class FeatureMatrixReader {
 public:
  FeatureMatrixReader(const FeatureFile& file, RowIds& ids, const LoadOptions& options,
                      WriteBuilder& write)
      : file_(file),
        source_(std::get<SourceFile>(file.matrix)),
        ids_(ids),
        options_(options),
        write_(write),
        name_(source_name(file.matrix)),
        nodes_(ids.node_type()),
        known_(known_type(file.name, write.schema().node_types[nodes_], options)) {}

  std::string read() {
    const std::filesystem::path& path = source_.path;
    if (is_directory(path)) return read_stored(open());
    Input input(source_, write_.observer());
    name_ = input.name();
    if (is_npy(input)) {
      NpyReader npy(input);
      ids_.check(name_, npy.rows());
      npy.for_each_chunk(std::bind_front(&FeatureMatrixReader::set_rows, this));
      return summary(npy.rows(), npy.type());
    }
    input.decode_from(options_.encoding);
    input.skip_byte_order_mark();
    if (is_matrix_market(input)) {
      const Array array = read_dense(
          input, known_ && known_->dtype > DType::float32 ? DType::float64 : DType::float32);
      ids_.check(name_, array.rows);
      set_rows(0, array.view());
      return summary(array.rows, array.type);
    }
    const bool can_reread = (options_.encoding.empty() || exists(MatrixMetadata::path_for(path))) &&
                            path != "-" && is_regular_file(path) && !source_.is_sheet;
    return can_reread ? read_stored(open()) : read_copy(input);
  }

 private:
  [[nodiscard]] MatrixFile open() const {
    return MatrixFile::open(source_.path, options_.header, write_.observer());
  }

  /// CSV is read twice, so what comes from a pipe, a decoder or a sheet is saved first.
  std::string read_copy(Input& input) {
    const auto copy = File::temporary(std::filesystem::temp_directory_path());
    for (std::string_view text; !(text = input.peek(1)).empty(); input.skip(text.size()))
      copy->write(text);
    MatrixFile matrix{
        name_, {fmt::format("/proc/self/fd/{}", copy->descriptor())}, MatrixFormat::csv};
    matrix.header = options_.header;
    matrix.is_copy = true;
    matrix.is_sheet = source_.is_sheet;
    measure_csv(matrix, write_.observer());
    return read_stored(std::move(matrix));
  }

  std::string read_stored(MatrixFile matrix) {
    const ValueType values = type_for(matrix, file_.name, known_);
    ids_.check(name_, matrix.rows);
    const auto take = std::bind_front(&FeatureMatrixReader::set_rows, this);
    if (matrix.format == MatrixFormat::csv && values.dtype == DType::int64 && matrix.rows > 0) {
      read_csv_integers(matrix, values, take, write_.observer());
      return summary(matrix.rows, values);
    }
    matrix.may_round = declared_features(options_).find(file_.name).has_value();
    if (matrix.format != MatrixFormat::csv &&
        matrix.stored_bytes() / values.row_bytes() < matrix.rows / 4) {
      require_memory(name_, matrix.rows, sizeof(Key) + values.row_bytes());
    }
    RowSink rows(matrix.rows, values, take);
    read_rows(matrix, rows, write_.observer());
    return summary(matrix.rows, values);
  }

  /// Converts them to the feature's type, if it has another.
  void set_rows(std::uint64_t first, const ArrayView& rows) {
    const auto keys = ids_.keys(name_, first, rows.rows());
    if (!known_ || known_ == rows.type() || known_->is_string() ||
        known_->row_bytes() / size_of(known_->dtype) !=
            rows.type().row_bytes() / size_of(rows.type().dtype)) {
      if (known_) write_.set_node_feature(nodes_, file_.name, {}, {*known_, 0, nullptr});
      return write_.set_node_feature(nodes_, file_.name, keys, rows);
    }
    std::string bytes;
    const Array converted = Array::collect(*known_, rows.rows(), [&](std::size_t i) {
      if (!convert_value(rows[i], rows.type().dtype, known_->dtype, bytes)) {
        fail(Errc::type_mismatch, "{}: row {} (from 0) does not fit feature {}, which holds {}.",
             name_, first + i, quote(file_.name), known_->to_string());
      }
      return std::string_view(bytes);
    });
    write_.set_node_feature(nodes_, file_.name, keys, converted.view());
  }

  [[nodiscard]] std::string summary(std::uint64_t rows, const ValueType& values) const {
    return fmt::format("{}: {} of {}, as feature {} of {}", name_, counted(rows, "row"),
                       known_.value_or(values).to_string(), quote(file_.name), ids_.describe());
  }

  const FeatureFile& file_;
  const SourceFile& source_;
  RowIds& ids_;
  const LoadOptions& options_;
  WriteBuilder& write_;
  std::string name_;
  std::size_t nodes_;
  std::optional<ValueType> known_;
};

}  // namespace

void read_feature_matrices(const LoadRequest& request, Destination& to) {
  if (request.features.empty()) return;
  RowIds ids(request, source_name(request.features[0].matrix), to);
  // Beside tables, --header is about those: a matrix would lose its first row to it.
  LoadOptions options = request.options;
  if (!request.nodes.empty() || !request.edges.empty() ||
      (request.row_ids && std::holds_alternative<SourceFile>(*request.row_ids))) {
    options.header.reset();
  }
  for (const FeatureFile& file : request.features) {
    const auto* arrays = std::get_if<ArraySource>(&file.matrix);
    to.report.summaries.push_back(arrays != nullptr
                                      ? read_arrays(ArrayRows(*arrays, options), ids, to)
                                      : FeatureMatrixReader(file, ids, options, to.write).read());
  }
}

std::size_t numbered_node_type(std::string_view file, const std::string& type,
                               WriteBuilder& write) {
  const auto existing = write.schema().find_node_type(type);
  if (!existing) return write.node_type(type, IdKind::int64);
  if (write.schema().node_types[*existing].id_kind == IdKind::string) {
    fail(Errc::type_mismatch,
         "{}: row i of a matrix belongs to node i, but node type {} has string ids. For a feature, "
         "list "
         "the rows' ids with --row-ids FILE (ids= in Python).",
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
  const std::uint64_t budget = memory_limit_bytes() / 4;
  if (rows > budget / row_bytes) {
    fail(Errc::limit_exceeded,
         "{} declares {} that take {} each, and the limit is a quarter of this process's memory, "
         "{}. Check its sizes.",
         file, counted(rows, "row"), format_bytes(row_bytes), format_bytes(budget));
  }
}

void require_room_for_nodes(std::string_view file, std::uint64_t count) {
  constexpr std::uint64_t node_bytes = 32;  // Staged, indexed, and an offset in each direction.
  require_memory(file, count, node_bytes);
}

}  // namespace shoal
