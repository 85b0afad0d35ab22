#include "runtime/storage/segment_writer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <mutex>

#include "runtime/core/file.hpp"
#include "runtime/core/mapped_reads.hpp"
#include "runtime/core/text.hpp"

namespace shoal {
namespace {

void map(const File& file, Segment& segment) {
  segment.bytes = file.map(0, segment.size).read_only();
  segment.ending = guard_mapped_reads([&] { return segment.read_ending(); });
}

class MemoryWriter final : public SegmentWriter {
 public:
  Column append(const Column& source, Control& control) override {
    control.checkpoint();
    const auto bytes = source.all<char>();
    const std::size_t padded = round_up(bytes.size(), cache_line_bytes);
    std::unique_lock lock(mutex_);
    if (!slab_ || slab_->size + padded > memory_.size()) start_slab(padded);
    char* target = memory_.as<char>().data() + slab_->size;
    Column column(std::make_shared<Extent>(slab_, slab_->size, bytes.size()));
    slab_->size += padded;
    lock.unlock();
    std::ranges::copy(bytes, target);
    return column;
  }

  void finish() override {}

 private:
  void start_slab(std::size_t bytes) {
    constexpr std::size_t doubling_max = std::size_t{1} << 30;
    memory_ = Buffer::allocate(std::max(bytes, std::min(2 * memory_.size(), doubling_max)));
    slab_ = std::make_shared<Segment>(Segment{.id = 1, .bytes = memory_.read_only()});
  }

  std::mutex mutex_;
  Buffer memory_;
  std::shared_ptr<Segment> slab_;
};

class FileWriter final : public SegmentWriter {
 public:
  explicit FileWriter(std::shared_ptr<Segment> segment) : segment_(std::move(segment)) {}
  FileWriter(const FileWriter&) = delete;
  FileWriter& operator=(const FileWriter&) = delete;

  ~FileWriter() override {
    if (file_) ::unlink(segment_->path.c_str());
  }

  Column append(const Column& source, Control& control) override {
    std::unique_lock lock(mutex_);
    if (!file_) {
      file_ = std::make_unique<File>(segment_->path, O_RDWR | O_CREAT | O_EXCL);
      piece_.reserve(piece_bytes);
      put({"SHOALSEG\1\0\0\0", 12});
    }
    put(std::string(round_up(segment_->size, cache_line_bytes) - segment_->size, '\0'));
    const std::uint64_t offset = segment_->size;
    std::vector<std::uint64_t> checksums;
    guard_mapped_reads([&] {
      const auto bytes = source.view<char>();
      for (std::size_t start = 0; start < source.bytes(); start += checksum_block_bytes) {
        control.checkpoint();
        const std::size_t size = std::min(checksum_block_bytes, source.bytes() - start);
        const std::string_view block(bytes.range(start, size), size);
        checksums.push_back(block_checksum(block, segment_->id, offset + start));
        put(block);
      }
    });
    put(chars_of(std::span(checksums)));
    Column column(std::make_shared<Extent>(segment_, offset, source.bytes()));
    if (segment_->size - synced_bytes_ >= 8 * piece_bytes) {
      synced_bytes_ = segment_->size;
      const File& file = *file_;
      lock.unlock();
      file.start_sync();
    }
    return column;
  }

  void finish() override {
    if (!file_) return;
    file_->write(piece_);
    file_->sync();
    sync_directory(segment_->path.parent_path());
    map(*file_, *segment_);
    file_.reset();
  }

 private:
  // Whole, aligned pieces this large land in the page cache as huge pages.
  static constexpr std::size_t piece_bytes = 2 * huge_page_bytes;

  void put(std::string_view bytes) {
    segment_->size += bytes.size();
    while (!bytes.empty()) {
      const std::size_t count = std::min(bytes.size(), piece_bytes - piece_.size());
      piece_.append(bytes.substr(0, count));
      bytes.remove_prefix(count);
      if (piece_.size() == piece_bytes && file_) {
        file_->write(piece_);

        piece_.clear();
      }
    }
  }

  std::mutex mutex_;
  std::shared_ptr<Segment> segment_;
  std::unique_ptr<File> file_;
  std::string piece_;
  std::uint64_t synced_bytes_ = 0;
};

}  // namespace

std::unique_ptr<SegmentWriter> make_memory_writer() { return std::make_unique<MemoryWriter>(); }

std::unique_ptr<SegmentWriter> make_file_writer(std::shared_ptr<Segment> segment) {
  return std::make_unique<FileWriter>(std::move(segment));
}

std::shared_ptr<const Segment> open_segment(const std::filesystem::path& path, std::uint64_t id,
                                            std::uint64_t size) {
  const File file(path, O_RDONLY);
  if (file.size() != size) {
    fail_damaged(path, fmt::format("it has {} bytes and should have {}", file.size(), size));
  }
  auto segment = std::make_shared<Segment>(Segment{id, path, size});
  map(file, *segment);
  return segment;
}

}  // namespace shoal
