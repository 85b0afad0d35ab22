#include "runtime/matrix_files/matrix_writer.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "runtime/core/replacement.hpp"
#include "runtime/core/text.hpp"
#include "runtime/formats/npy.hpp"
#include "runtime/matrix_files/big_endian.hpp"
#include "runtime/matrix_files/block_codec.hpp"
#include "runtime/matrix_files/matrix_text.hpp"
#include "runtime/matrix_files/sequence_file.hpp"

namespace shoal {
namespace {

namespace fs = std::filesystem;

// Text is several times the size of its values.
constexpr std::uint64_t text_band_cells = band_cells / 4;

// Past this many blocks, the empty ones would cost more than a sparse matrix's cells.
constexpr std::uint64_t listed_blocks_max = 65'536;

/// A directory is replaced only if it is a matrix, so that a slip cannot delete anything else.
fs::path replaceable(const fs::path& path) {
  const auto is_part = [](const fs::directory_entry& entry) {
    const std::string name = entry.path().filename();
    return entry.is_regular_file() && (name.starts_with("part-") || name.starts_with("0-m-") ||
                                       name == "_SUCCESS" || name.ends_with(".crc"));
  };
  if (is_directory(path) && !(exists(MatrixMetadata::path_for(path)) &&
                              std::ranges::all_of(fs::directory_iterator(path), is_part))) {
    fail(Errc::invalid_argument, "{} is a directory, and not a matrix's. Name a file.",
         printable(path.string()));
  }
  return path;
}

class FileSink : public MatrixSink {
 public:
  FileSink(const MatrixTarget& target, const Tiling& tiling, bool takes_empty_tiles)
      : MatrixSink(tiling, takes_empty_tiles), target_(target), file_(replaceable(target.path)) {}

  void write(std::uint64_t /*tile*/, const Buffer& bytes) override { file_.write(bytes.chars()); }

  void finish(std::uint64_t nonzeros) final {
    end_file(nonzeros);
    file_.prepare();
    const fs::path beside = MatrixMetadata::path_for(target_.path);
    // Through a link, the old metadata is beside the file itself.
    const fs::path stale = is_symlink(target_.path)
                               ? MatrixMetadata::path_for(fs::weakly_canonical(target_.path))
                               : beside;
    if (target_.format == MatrixFormat::npy || target_.format == MatrixFormat::mm) {
      file_.commit();
      fs::remove(beside);
    } else {
      MatrixMetadata facts{target_.format, tiling().rows(), tiling().columns(), nonzeros};
      if (target_.format == MatrixFormat::binary) facts.block_size = target_.block_size;
      Replacement metadata(replaceable(beside));
      metadata.write(facts.to_json());
      metadata.prepare();
      file_.commit();
      metadata.commit();
    }
    std::error_code missing;
    if (!equivalent(stale, beside, missing)) fs::remove(stale);
    // Hadoop would hold the new files against the checksums of the old.
    for (const fs::path& name : {beside.stem(), beside.filename()})
      fs::remove(beside.parent_path() / ("." + name.string() + ".crc"));
  }

 protected:
  [[nodiscard]] const MatrixTarget& target() const { return target_; }
  [[nodiscard]] Replacement& file() { return file_; }

  void require_room(std::size_t cell_bytes) const {
    const double needed = static_cast<double>(tiling().rows()) *
                          static_cast<double>(tiling().columns()) * static_cast<double>(cell_bytes);
    const std::uint64_t room = fs::space(file_.directory()).available;
    if (needed <= static_cast<double>(room)) return;
    fail(Errc::limit_exceeded,
         "{} would hold every cell of {} x {}, but its disk has only {} free. The text, mm and "
         "binary formats leave out zeros.",
         printable(target_.path.string()), tiling().rows(), tiling().columns(), format_bytes(room));
  }

 private:
  virtual void end_file(std::uint64_t /*nonzeros*/) {}

  MatrixTarget target_;
  Replacement file_;
};

class NpySink final : public FileSink {
 public:
  NpySink(const MatrixTarget& target, std::uint64_t rows, std::uint64_t columns)
      : FileSink(target, Tiling::in_bands(rows, columns, band_cells), true) {
    require_room(size_of(target.dtype));
    file().write(npy_header({target.dtype, {columns}}, rows));
  }

  Buffer encode(const Area& /*tile*/, const MatrixBlock& block, std::uint64_t /*nonzeros*/,
                BufferPool& pool) const override {
    return block.dense(target().dtype, pool);
  }
};

class CsvSink final : public FileSink {
 public:
  CsvSink(const MatrixTarget& target, std::uint64_t rows, std::uint64_t columns)
      : FileSink(target, Tiling::in_bands(rows, columns, text_band_cells), true) {
    require_room(2);
  }

  Buffer encode(const Area& tile, const MatrixBlock& block, std::uint64_t nonzeros,
                BufferPool& pool) const override {
    return format_rows(block, nonzeros, tile.column + tile.columns == tiling().columns(), pool);
  }
};

class TextSink : public FileSink {
 public:
  TextSink(const MatrixTarget& target, std::uint64_t rows, std::uint64_t columns)
      : FileSink(target, Tiling::in_bands(rows, columns, text_band_cells), false) {}

  Buffer encode(const Area& tile, const MatrixBlock& block, std::uint64_t nonzeros,
                BufferPool& pool) const override {
    return format_cells(tile, block, nonzeros, pool);
  }

 private:
  void end_file(std::uint64_t nonzeros) override {
    if (nonzeros == 0) file().write("0 0 0\n");
  }
};

/// Its header has the count of non-zeros, so the lines wait in a file with no name.
class MarketSink final : public TextSink {
 public:
  using TextSink::TextSink;

  void write(std::uint64_t /*tile*/, const Buffer& bytes) override {
    pending_ += bytes.chars();
    if (pending_.size() < chunk_bytes) return;
    lines_->write(pending_);
    pending_.clear();
  }

 private:
  static constexpr std::uint64_t chunk_bytes = std::uint64_t{1} << 20;

  void end_file(std::uint64_t nonzeros) override {
    file().write(fmt::format("%%MatrixMarket matrix coordinate real general\n{} {} {}\n",
                             tiling().rows(), tiling().columns(), nonzeros));
    std::string chunk;
    for (std::uint64_t done = 0, size = lines_->size(); done < size; done += chunk.size()) {
      chunk.resize(std::min(chunk_bytes, size - done));
      lines_->read_at(done, chunk);
      file().write(chunk);
    }
    file().write(pending_);
  }

  std::shared_ptr<File> lines_ = File::temporary(file().directory());
  std::string pending_;
};

class SequenceSink : public FileSink {
 public:
  SequenceSink(const MatrixTarget& target, const Tiling& tiling, bool takes_empty_tiles)
      : FileSink(target, tiling, takes_empty_tiles) {
    file().write(sequence_file_header(target.format == MatrixFormat::binary_cell));
  }

  void write(std::uint64_t /*tile*/, const Buffer& records) final {
    constexpr std::uint64_t sync_interval = 102'400;
    if (since_sync_ >= sync_interval) {
      file().write(sequence_file_sync());
      since_sync_ = 0;
    }
    file().write(records.chars());
    since_sync_ += records.size();
  }

 private:
  std::uint64_t since_sync_ = 0;
};

class BlockSink final : public SequenceSink {
 public:
  BlockSink(const MatrixTarget& target, const Tiling& tiling)
      : SequenceSink(target, tiling, tiling.count() <= listed_blocks_max) {}

  Buffer encode(const Area& tile, const MatrixBlock& block, std::uint64_t nonzeros,
                BufferPool& pool) const override {
    const BlockHead head = BlockHead::choose(tile.rows, tile.columns, nonzeros);
    const std::uint64_t side = target().block_size;
    Buffer record = pool.take(record_head_bytes + head.value_bytes());
    encode_block(head, block,
                 store_record_head(record.as<char>().data(), tile.row / side, tile.column / side,
                                   head.value_bytes()),
                 pool);
    return record;
  }

 private:
  void end_file(std::uint64_t nonzeros) override {
    if (nonzeros > 0 || takes_empty_tiles()) return;
    BufferPool pool;
    write(0, encode(tiling().area(0), {}, 0, pool));
  }
};

class CellSink final : public SequenceSink {
 public:
  CellSink(const MatrixTarget& target, std::uint64_t rows, std::uint64_t columns)
      : SequenceSink(target, Tiling::in_bands(rows, columns, text_band_cells), false) {}

  Buffer encode(const Area& tile, const MatrixBlock& block, std::uint64_t nonzeros,
                BufferPool& pool) const override {
    Buffer records = pool.take(nonzeros * record_bytes);
    char* to = records.as<char>().data();
    block.for_each_nonzero([&](std::uint64_t row, std::uint64_t column, double value) {
      to = store_big_endian(
          store_record_head(to, tile.row + row, tile.column + column, sizeof value), value);
    });
    return records;
  }

 private:
  static constexpr std::size_t record_bytes = record_head_bytes + sizeof(double);

  void end_file(std::uint64_t nonzeros) override {
    if (nonzeros > 0) return;
    std::string placeholder(record_bytes, '\0');
    store_record_head(placeholder.data(), 0, 0, sizeof(double));
    file().write(placeholder);
  }
};

}  // namespace

MatrixTarget MatrixTarget::choose(const fs::path& path, std::string_view format,
                                  std::optional<MatrixFormat> otherwise) {
  constexpr std::array<std::string_view, 13> foreign{".gz",  ".bz2",     ".xz",  ".zst",  ".zip",
                                                     ".npz", ".parquet", ".tsv", ".xlsx", ".json",
                                                     ".h5",  ".pt",      ".mat"};
  if (!format.empty()) return {path, matrix_format_named(format)};
  if (const auto named = matrix_format_of(path)) return {path, *named};
  if (!otherwise || std::ranges::count(foreign, lowercase(path.extension().string())) > 0) {
    fail(Errc::invalid_argument,
         "The name {} stands for no format that Shoal writes. End it in .npy, .csv, .mtx, .ijv or "
         ".bin, or name a format.",
         quote(path.string()));
  }
  return {path, *otherwise};
}

std::unique_ptr<MatrixSink> write_matrix(const MatrixTarget& target, std::uint64_t rows,
                                         std::uint64_t columns) {
  switch (target.format) {
    case MatrixFormat::npy: return std::make_unique<NpySink>(target, rows, columns);
    case MatrixFormat::csv: return std::make_unique<CsvSink>(target, rows, columns);
    case MatrixFormat::text: return std::make_unique<TextSink>(target, rows, columns);
    case MatrixFormat::mm: return std::make_unique<MarketSink>(target, rows, columns);
    case MatrixFormat::binary_cell: return std::make_unique<CellSink>(target, rows, columns);
    case MatrixFormat::binary: break;
  }
  if (target.block_size == 0 || target.block_size > block_size_max) {
    fail(Errc::invalid_argument, "The block size is from 1 to {}, not {}.", block_size_max,
         target.block_size);
  }
  return std::make_unique<BlockSink>(target,
                                     Tiling(rows, columns, target.block_size, target.block_size));
}

}  // namespace shoal
