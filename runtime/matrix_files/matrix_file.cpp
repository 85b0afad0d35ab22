#include "runtime/matrix_files/matrix_file.hpp"

#include <fcntl.h>
#include <algorithm>
#include <cstring>
#include <string_view>

#include "runtime/core/numbers.hpp"
#include "runtime/core/text.hpp"
#include "runtime/formats/npy.hpp"
#include "runtime/matrix_files/binary_matrix.hpp"
#include "runtime/matrix_files/csv_matrix.hpp"
#include "runtime/matrix_files/matrix_market.hpp"
#include "runtime/matrix_files/sequence_file.hpp"
#include "runtime/matrix_files/stored_block.hpp"

namespace shoal {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> parts_of(const fs::path& directory) {
  std::vector<fs::path> parts;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory)) {
    const std::string name = entry.path().filename();
    if (name.starts_with('_') || name.starts_with('.') || name.ends_with(".crc") ||
        name.ends_with(".mtd"))
      continue;
    if (!entry.is_regular_file()) {
      fail(Errc::bad_format, "{} is not a file, but a matrix's directory holds only its parts.",
           printable(entry.path().string()));
    }
    parts.push_back(entry.path());
  }
  if (parts.empty())
    fail(Errc::bad_format, "{} holds no parts of a matrix.", printable(directory.string()));
  std::ranges::sort(parts);
  return parts;
}

/// For the formats that say what they are. False for any other.
bool open_by_contents(MatrixFile& matrix, const Observer& observer) {
  Input input(matrix.path, observer);
  if (is_npy(input)) {
    const NpyReader npy(input);
    if (npy.type().shape.size() > 1) {
      fail(Errc::unsupported, "{} has rows of {}. Reshape it to two dimensions.", matrix.name(),
           npy.type().to_string());
    }
    matrix.format = MatrixFormat::npy;
    matrix.rows = npy.rows();
    matrix.columns = npy.type().shape.empty() ? 1 : npy.type().shape[0];
    matrix.is_float32 = npy.type().dtype == DType::float32;
    return true;
  }
  input.skip_byte_order_mark();
  if (!is_matrix_market(input)) return false;
  const MatrixMarket market(input);
  matrix.format = MatrixFormat::mm;
  matrix.rows = market.rows();
  matrix.columns = market.columns();
  return true;
}

std::string first_bytes(const fs::path& path, std::size_t count) {
  const File file(path, O_RDONLY);
  std::string bytes(std::min<std::uint64_t>(count, file.size()), '\0');
  file.read_at(0, bytes);
  return bytes;
}

/// With a name that says nothing, lines of two whole numbers and a value are likelier cells than
/// rows.
MatrixFormat format_by_name(const MatrixFile& matrix, const Observer& observer) {
  for (const fs::path& name : {matrix.path.filename(), matrix.path.stem()}) {
    if (const auto format = matrix_format_of(name)) return *format;
  }
  if (matrix.files[0] != matrix.path || matrix.path.extension() == ".tsv") return MatrixFormat::csv;
  Input input(matrix.path, observer);
  input.skip_byte_order_mark();
  std::string_view head = input.peek(256).substr(0, 256);
  RecordSplitter line({' ', ""});
  line.split(head, true);
  const auto& fields = line.cells();
  return fields.size() == 3 && parse_integer<std::uint64_t>(fields[0]) &&
                 parse_integer<std::uint64_t>(fields[1])
             ? MatrixFormat::text
             : MatrixFormat::csv;
}

MatrixFormat format_of(const MatrixFile& matrix, const Observer& observer) {
  const MatrixFormat stated =
      matrix.metadata ? matrix.metadata->format : format_by_name(matrix, observer);
  const std::string start = first_bytes(matrix.files[0], sequence_file_magic.size() + 1);
  const bool looks_binary = start.starts_with(sequence_file_magic) && start.back() < '\t';
  if (looks_binary || (matrix.metadata &&
                       (stated == MatrixFormat::binary || stated == MatrixFormat::binary_cell))) {
    return SequenceReader(matrix.files[0]).holds_cells() ? MatrixFormat::binary_cell
                                                         : MatrixFormat::binary;
  }
  if (stated == MatrixFormat::text || stated == MatrixFormat::csv) return stated;
  fail(Errc::bad_format, "{} does not start as a file in the {} format does.", matrix.name(),
       matrix_format_names.at(static_cast<std::size_t>(stated)));
}

void require_exact(const MatrixFile& matrix, std::int64_t integer) {
  constexpr std::int64_t exact_max = std::int64_t{1} << 53;
  if (integer >= -exact_max && integer <= exact_max) return;
  fail(Errc::bad_number,
       "{} has the integer {}, but a matrix holds float64, which is exact only up to 2^53.",
       matrix.name(), integer);
}

void read_npy(const MatrixFile& matrix, Cutter& to, const Observer& observer) {
  Input input(matrix.path, observer);
  NpyReader npy(input);
  const DType dtype = npy.type().dtype;
  const std::uint64_t row_bytes = npy.type().row_bytes();
  if (npy.rows() != matrix.rows || row_bytes != matrix.columns * size_of(dtype)) {
    fail(Errc::io_error, "{} changed while it was read.", matrix.name());
  }
  const std::uint64_t data_bytes = file_size(matrix.path) - npy.header_bytes();
  if (npy.is_plain() && (dtype == DType::float32 || dtype == DType::float64) &&
      first_bytes(matrix.path, 1) == "\x93" && data_bytes % row_bytes == 0 &&
      data_bytes / row_bytes == matrix.rows) {
    return add_stored_values(to, {0, 0, matrix.rows, matrix.columns}, matrix.path,
                             {npy.header_bytes(), dtype});
  }
  const std::uint64_t band_rows = divide_up(band_cells, matrix.columns);
  npy.for_each_chunk([&](std::uint64_t first, const ArrayView& chunk) {
    for (std::uint64_t row = 0; row < chunk.rows(); row += band_rows) {
      const Area band{first + row, 0, std::min(band_rows, chunk.rows() - row), matrix.columns};
      const std::string_view bytes(chunk[row].data(), band.rows * row_bytes);
      for (std::size_t at = 0; dtype == DType::int64 && at < bytes.size();
           at += sizeof(std::int64_t)) {
        std::int64_t integer = 0;
        std::memcpy(&integer, &bytes[at], sizeof integer);
        require_exact(matrix, integer);
      }
      const Buffer values = Buffer::of<double>(band.cells());
      round_to_floats(bytes, dtype, values.data(), DType::float64);
      to.add_dense(band, DType::float64, values, true);
    }
  });
}

void read_market(const MatrixFile& matrix, Cutter& to, const Observer& observer) {
  Input input(matrix.path, observer);
  input.skip_byte_order_mark();
  MatrixMarket market(input);
  if (market.rows() != matrix.rows || market.columns() != matrix.columns) {
    fail(Errc::io_error, "{} changed while it was read.", matrix.name());
  }
  market.for_each([&](const MatrixMarket::Entry& entry) {
    require_exact(matrix, entry.integer);
    if (entry.real != 0) to.add_cell(entry.row, entry.column, entry.real);
  });
}

void read_text_cells(const MatrixFile& matrix, Input& input, Cutter& to, NonzeroBounds& found) {
  expect_text(input);
  if (is_matrix_market(input))
    fail(Errc::unsupported,
         "{} is Matrix Market, which is never one of a directory's parts. Name the file itself.",
         input.name());
  for (RecordReader reader(input, {' ', "%#"}); reader.next();) {
    if (reader.is_comment()) continue;
    const auto& fields = reader.cells();
    if (fields.size() != 3) {
      fail(Errc::bad_format,
           "{}: this line has {} fields, but the text format is a row, a column and a value, with "
           "spaces between.",
           reader.place(), fields.size());
    }
    const auto value = parse_real(fields[2]);
    if (!value)
      fail(Errc::bad_number, "{}, column 3: {} is not a number.", reader.place(), quote(fields[2]));
    ++found.most;
    if (*value == 0) continue;
    const auto index = [&](std::size_t field, std::uint64_t count) {
      const std::uint64_t number = parse_integer<std::uint64_t>(fields[field]).value_or(0);
      if (number >= 1 && number <= count) return number - 1;
      fail(Errc::bad_number,
           "{}, column {}: {} must be a whole number from 1 to {}, for the matrix is {} x {}.",
           reader.place(), field + 1, quote(fields[field]), count, matrix.rows, matrix.columns);
    };
    const std::uint64_t row = index(0, matrix.rows);
    to.add_cell(row, index(1, matrix.columns), *value);
    ++found.least;
  }
}

NonzeroBounds read_text(const MatrixFile& matrix, Cutter& to, const Observer& observer) {
  NonzeroBounds found;
  for (const fs::path& file : matrix.files) {
    if (file != matrix.path && fs::is_empty(file)) continue;
    Input input(file, observer);
    read_text_cells(matrix, input, to, found);
  }
  return found;
}

/// Cells and blocks have no end mark, so only the count shows that whole records are missing.
void check_count(const MatrixFile& matrix, const NonzeroBounds& found) {
  const auto stated = matrix.metadata ? matrix.metadata->nonzeros : std::nullopt;
  if (!stated || (*stated >= found.least && *stated <= found.most)) return;
  const bool is_short = *stated > found.most;
  fail(Errc::bad_format,
       "{} ends after {} {} non-zeros, but its metadata declares {}. It may be cut short or lack a "
       "part. If it is whole, set \"nnz\" to -1.",
       matrix.name(), is_short ? "at most" : "at least", is_short ? found.most : found.least,
       *stated);
}

}  // namespace

std::string MatrixFile::name() const { return printable(path.string()); }

std::uint64_t MatrixFile::stored_bytes() const {
  std::uint64_t bytes = 0;
  for (const fs::path& file : files) bytes += file_size(file);
  return bytes;
}

MatrixFile MatrixFile::open(const fs::path& path, std::optional<bool> header,
                            const Observer& observer) {
  MatrixFile matrix{path, {path}};
  matrix.header = header;
  if (is_directory(path)) {
    matrix.files = parts_of(path);
  } else if (exists(path) && !is_regular_file(path)) {
    fail(Errc::unsupported, "{} is not a file, and a matrix is read more than once. Save it first.",
         matrix.name());
  } else if (open_by_contents(matrix, observer)) {
    return matrix;
  }
  matrix.metadata = MatrixMetadata::read(path);
  matrix.format = format_of(matrix, observer);
  if (matrix.format == MatrixFormat::csv && (matrix.metadata || !is_directory(path))) {
    measure_csv(matrix, observer);
    return matrix;
  }
  const MatrixMetadata metadata = matrix.metadata.value_or(MatrixMetadata{});
  if (!metadata.rows || !metadata.columns) {
    fail(
        Errc::bad_format,
        R"({} does not say its own size. Write it in {}, as in {{"rows": 4, "cols": 3, "format": "{}"}}.{})",
        matrix.name(), printable(MatrixMetadata::path_for(path).string()),
        matrix.format == MatrixFormat::text  ? "text"
        : matrix.format == MatrixFormat::csv ? "csv"
                                             : "binary",
        matrix.format == MatrixFormat::text
            ? " If each line is a whole row, name the file .csv instead."
            : "");
  }
  matrix.rows = *metadata.rows;
  matrix.columns = *metadata.columns;
  if (matrix.format == MatrixFormat::binary)
    matrix.block_size = metadata.block_size.value_or(default_block_size);
  if (matrix.block_size == 0 ||
      std::max({matrix.rows, matrix.columns, matrix.block_size}) > matrix_side_max) {
    fail(Errc::limit_exceeded,
         "{} declares {} x {} in blocks of {}, but a block has at least 1 row, and no side is over "
         "2^40.",
         printable(MatrixMetadata::path_for(path).string()), matrix.rows, matrix.columns,
         matrix.block_size);
  }
  return matrix;
}

void MatrixFile::read(Cutter& to, const Observer& observer, bool is_original) const {
  NonzeroBounds found;
  switch (format) {
    case MatrixFormat::npy: read_npy(*this, to, observer); break;
    case MatrixFormat::mm: read_market(*this, to, observer); break;
    case MatrixFormat::text: found = read_text(*this, to, observer); break;
    case MatrixFormat::csv: read_csv(*this, to, observer); break;
    case MatrixFormat::binary:
    case MatrixFormat::binary_cell: found = read_binary(*this, to, observer, is_original); break;
  }
  to.flush();
  if (format != MatrixFormat::csv) check_count(*this, found);
}

void MatrixFile::verify() const {
  if (format == MatrixFormat::binary) check_count(*this, {*tally, *tally});
}

}  // namespace shoal
