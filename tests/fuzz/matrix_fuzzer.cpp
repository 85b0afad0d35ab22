#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "runtime/formats/npy.hpp"
#include "runtime/matrix/matrix_merge.hpp"
#include "runtime/matrix_files/block_codec.hpp"
#include "runtime/matrix_files/matrix_file.hpp"
#include "runtime/matrix_files/sequence_file.hpp"
#include "runtime/matrix_files/stored_block.hpp"

// Any bytes, read as a binary matrix and merged, must give a result or an Error. The first byte
// picks what stands before the rest, so that the fuzzer need not guess a header.

namespace shoal {
namespace {

/// Writes each tile as a block and reads it back.
class RoundTrip final : public MatrixSink {
 public:
  using MatrixSink::MatrixSink;

  Buffer encode(const Area& tile, const MatrixBlock& block, std::uint64_t nonzeros,
                BufferPool& pool) const override {
    const BlockHead head = BlockHead::choose(tile.rows, tile.columns, nonzeros);
    Buffer bytes = pool.take(head.value_bytes());
    encode_block(head, block, bytes.as<char>().data(), pool);
    if (decode_block(bytes.chars(), pool).count_nonzeros() != nonzeros) __builtin_trap();
    return bytes;
  }

  void write(std::uint64_t /*tile*/, const Buffer& /*bytes*/) override {}
};

std::string head_for(unsigned kind, std::string_view rest) {
  if (kind == 0) return "";
  if (kind == 1) return std::string("\x93NUMPY\x01\x00", 8);
  if (kind == 2) return npy_header({DType::float32, {3}}, 4);
  std::string head = sequence_file_header(kind == 3);
  if (kind < 5) return head;
  head.resize(head.size() + record_head_bytes);
  store_record_head(&head[head.size() - record_head_bytes], kind % 2, 0, rest.size());
  return head;
}

void merge_file(const std::filesystem::path& path, unsigned kind, std::uint64_t tile_side) {
  MatrixFile matrix{path, {path}, MatrixFormat::binary, 7, 5, 5};
  if (kind == 1 || kind == 2) matrix = MatrixFile::open(path, {}, {});
  RoundTrip sink(Tiling(matrix.rows, matrix.columns, tile_side, tile_side), false);
  MergeRules rules;
  rules.name_of = [](std::uint64_t /*part*/) { return "part"; };
  rules.sums_repeats = [](std::uint64_t /*part*/) { return false; };
  rules.fetch = fetch_stored;
  MatrixMerge merge(sink, rules, {});
  Cutter part = merge.source(1);
  matrix.read(part, {});
  merge.finish();
}

}  // namespace
}  // namespace shoal

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  static const std::filesystem::path path =
      "/proc/self/fd/" + std::to_string(memfd_create("matrix", 0));
  const unsigned kind = data[0] % 7;
  const std::string_view rest(reinterpret_cast<const char*>(data) + 1, size - 1);
  shoal::File(path, O_WRONLY | O_TRUNC).write(shoal::head_for(kind, rest) += rest);
  try {
    shoal::merge_file(path, kind, 2 + data[0] / 64);
  } catch (const shoal::Error&) {
    return 0;
  }
  return 0;
}
