#include "runtime/storage/segment_writer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <mutex>

#include "runtime/core/file.hpp"
#include "runtime/core/mapped_reads.hpp"
#include "runtime/core/page_reader.hpp"

namespace shoal {
namespace {

/// A large column starts on a page, so that each of its blocks is one.
std::size_t alignment_of(std::uint64_t column_bytes) {
  return column_bytes >= 16 * disk_page_bytes ? disk_page_bytes : cache_line_bytes;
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

  [[nodiscard]] bool is_file() const override { return false; }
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
      put({"SHOALSEG\2\0\0\0", 12});
    }
    put(std::string(round_up(segment_->size, alignment_of(source.bytes())) - segment_->size, '\0'));
    const std::uint64_t offset = segment_->size;
    ++segment_->columns;
    std::vector<std::uint64_t> checksums;
    guard_mapped_reads([&] {
      const auto bytes = source.view<char>();
      const std::size_t block_bytes = std::size_t{1} << segment_->block_shift();
      constexpr std::size_t step_bytes = 256 << 10;  // It stays in the cache between the passes.
      for (std::size_t start = 0; start < source.bytes(); start += step_bytes) {
        control.checkpoint();
        const std::size_t size = std::min(step_bytes, source.bytes() - start);
        const std::string_view step(bytes.range(start, size), size);
        for (std::size_t at = 0; at < size; at += block_bytes)
          checksums.push_back(
              segment_->checksum(step.substr(at, block_bytes), offset + start + at));
        put(step);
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

  [[nodiscard]] bool is_file() const override { return true; }

  void finish() override {
    if (!file_) return;
    file_->write(piece_);
    file_->sync();
    sync_directory(segment_->path.parent_path());
    segment_->open();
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

std::shared_ptr<const Segment> open_segment(const std::filesystem::path& path, Segment listed) {
  listed.path = path;
  listed.open();
  return std::make_shared<Segment>(std::move(listed));
}

}  // namespace shoal
