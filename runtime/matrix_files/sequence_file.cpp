#include "runtime/matrix_files/sequence_file.hpp"

#include <fcntl.h>
#include <algorithm>
#include <array>
#include <utility>

#include "runtime/core/error.hpp"
#include "runtime/core/text.hpp"
#include "runtime/matrix_files/big_endian.hpp"

namespace shoal {
namespace {

constexpr char version = 6;
constexpr std::int32_t key_bytes = 16;
constexpr std::int32_t sync_escape = -1;
constexpr std::string_view class_folder = ".runtime.matrix.data.";
constexpr std::array<std::string_view, 4> packages{"org.apache.sysds", "org.tugraz.sysds",
                                                   "org.apache.sysml", "com.ibm.bi.dml"};

// Any 16 bytes will do. Fixed ones make equal matrices equal files.
constexpr std::string_view own_sync =
    "\x9c\x51\xe2\x07\xb8\x3d\x76\xaf\x14\xc9\x6b\xf0\x25\x8e\xd3\x4a";

}  // namespace

std::string sequence_file_header(bool holds_cells) {
  std::string header = std::string(sequence_file_magic) + version;
  for (const char* name : {"MatrixIndexes", holds_cells ? "MatrixCell" : "MatrixBlock"}) {
    const std::string whole = fmt::format("{}{}{}", packages[0], class_folder, name);
    header += static_cast<char>(whole.size());
    header += whole;
  }
  header.append(6, '\0');  // No compression of either kind, and no metadata.
  return header += own_sync;
}

std::string sequence_file_sync() { return std::string(4, '\xff') += own_sync; }

char* store_record_head(char* to, std::uint64_t row, std::uint64_t column,
                        std::size_t value_bytes) {
  to = store_big_endian(to, static_cast<std::int32_t>(key_bytes + value_bytes));
  to = store_big_endian(to, key_bytes);
  return store_big_endian(store_big_endian(to, row + 1), column + 1);
}

SequenceReader::SequenceReader(const std::filesystem::path& path)
    : file_(path, O_RDONLY), size_(file_.size()) {
  if (take(sequence_file_magic.size()) != sequence_file_magic) {
    fail(Errc::bad_format, "{}: this is not a Hadoop SequenceFile. If it is compressed, unpack it.",
         place(0));
  }
  if (take(1)[0] != version)
    fail(Errc::unsupported, "{}: Shoal reads SequenceFiles of version 6 only.", place(3));
  const std::string key = take_class();
  const std::string value = take_class();
  holds_cells_ = value == "MatrixCell";
  if (key != "MatrixIndexes" || (!holds_cells_ && value != "MatrixBlock")) {
    fail(Errc::unsupported, "{}: the records are {} and {}, not a matrix's blocks or cells.",
         place(4), quote(key), quote(value));
  }
  if (take(2) != std::string_view("\0\0", 2)) {
    fail(
        Errc::unsupported,
        "{}: the values are compressed. Write them with sysds.io.compression.encoding set to none.",
        place(next_ - 2));
  }
  if (load_big_endian<std::int32_t>(take(4).data()) != 0) {
    fail(Errc::unsupported, "{}: the header has metadata, which SystemDS never writes.",
         place(next_ - 4));
  }
  sync_ = take(own_sync.size());
}

std::string SequenceReader::take_class() {
  const std::uint64_t start = next_;
  const std::string_view name = take(static_cast<unsigned char>(take(1)[0]));
  for (const std::string_view package : packages) {
    const std::string prefix = std::string(package) += class_folder;
    if (name.starts_with(prefix)) return std::string(name.substr(prefix.size()));
  }
  fail(Errc::unsupported, "{}: the class {} is not one of SystemDS, or of SystemML from 2015 on.",
       place(start), quote(name));
}

std::string SequenceReader::place(std::uint64_t offset) const {
  return fmt::format("{}, byte {}", printable(file_.path().string()), offset);
}

std::string_view SequenceReader::bytes_at(std::uint64_t offset, std::uint64_t count) {
  constexpr std::uint64_t read_bytes = std::uint64_t{32} << 10;
  if (offset + count > size_) {
    fail(Errc::bad_format,
         "{}: the file ends in the middle of a record or its header. Copy or write it again.",
         place(size_));
  }
  if (offset < buffered_from_ || offset + count > buffered_from_ + buffered_.size()) {
    buffered_.resize(std::max(count, std::min(read_bytes, size_ - offset)));
    buffered_from_ = offset;
    file_.read_at(offset, buffered_);
  }
  return std::string_view(buffered_).substr(offset - buffered_from_, count);
}

std::string_view SequenceReader::take(std::uint64_t count) {
  return bytes_at(std::exchange(next_, next_ + count), count);
}

std::optional<SequenceReader::Record> SequenceReader::next() {
  while (next_ < size_) {
    Record record{next_};
    const auto length = load_big_endian<std::int32_t>(take(4).data());
    if (length == sync_escape) {
      if (take(sync_.size()) == sync_) continue;
      fail(Errc::bad_format, "{}: this sync marker is not the header's. The file is damaged.",
           place(record.start));
    }
    const char* const head = take(record_head_bytes - 4).data();
    if (length < key_bytes || load_big_endian<std::int32_t>(head) != key_bytes) {
      fail(Errc::bad_format,
           "{}: a record cannot have {} bytes and a key of {}. The file is damaged.",
           place(record.start), length, load_big_endian<std::int32_t>(head));
    }
    record.row = load_big_endian<std::int64_t>(head + 4);
    record.column = load_big_endian<std::int64_t>(head + 12);
    record.value_offset = next_;
    record.value_bytes = static_cast<std::uint64_t>(length - key_bytes);
    if (record.value_bytes > size_ - next_) {
      fail(Errc::bad_format,
           "{}: this record claims {} bytes, but the file has only {} more. It is cut short or "
           "damaged.",
           place(record.start), record.value_bytes, size_ - next_);
    }
    next_ += record.value_bytes;
    return record;
  }
  return std::nullopt;
}

}  // namespace shoal
