#include "runtime/core/segment_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <xxhash.h>

#include <array>
#include <map>
#include <set>
#include <vector>

#include "runtime/core/fork.hpp"
#include "runtime/core/machine.hpp"
#include "runtime/core/page_reader.hpp"
#include "runtime/core/text.hpp"

namespace shoal {
namespace {

/// Under fork_safe_mutex<SegmentFile>(). It is never destroyed, as threads may outlive main().
struct OpenFiles {
  std::map<std::uint64_t, std::weak_ptr<const SegmentFile>> by_identity;
  std::set<const SegmentFile*> all;
};

OpenFiles& open_files() {
  static auto* const files = new OpenFiles;
  return *files;
}

std::atomic<std::uint64_t> known_memory_limit = ~std::uint64_t{0};

std::size_t system_page_bytes() {
  static const auto bytes = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  return bytes;
}

std::uint64_t identity_of(const File& file) {
  struct stat status{};
  if (fstat(file.descriptor(), &status) != 0) fail_with_errno("examine", file.path());
  const std::array<std::int64_t, 5> facts{static_cast<std::int64_t>(status.st_dev),
                                          static_cast<std::int64_t>(status.st_ino), status.st_size,
                                          status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  return XXH3_64bits(facts.data(), sizeof facts);
}

/// Small pages in the page cache keep the kernel from reading a huge page over them.
void evict_partial_huge_pages(const File& file, const Buffer& mapping) {
  std::vector<unsigned char> pages(huge_page_bytes / system_page_bytes());
  for (std::size_t at = 0; at + huge_page_bytes <= mapping.size(); at += huge_page_bytes) {
    if (mincore(mapping.data() + at, huge_page_bytes, pages.data()) != 0) return;
    const auto cached = std::ranges::count_if(pages, [](int page) { return (page & 1) != 0; });
    if (cached > 0 && cached < std::ssize(pages))
      posix_fadvise(file.descriptor(), static_cast<off_t>(at), huge_page_bytes,
                    POSIX_FADV_DONTNEED);
  }
}

}  // namespace

std::shared_ptr<const SegmentFile> SegmentFile::open(const std::filesystem::path& path,
                                                     std::uint64_t size) {
  auto file = std::make_unique<File>(path, O_RDONLY);
  if (file->size() != size || size < sizeof(std::uint64_t))
    fail_damaged(path, fmt::format("it has {} bytes and should have {}", file->size(), size));
  const std::uint64_t identity = identity_of(*file);
  std::unique_lock lock(fork_safe_mutex<SegmentFile>());
  OpenFiles& files = open_files();
  std::erase_if(files.by_identity, [](const auto& each) { return each.second.expired(); });
  if (auto known = files.by_identity[identity].lock()) return known;
  lock.unlock();
  if (size >= huge_page_bytes) known_memory_limit = memory_limit_bytes();
  auto opened = std::make_shared<const SegmentFile>(std::move(file), size, identity);
  lock.lock();
  files.by_identity[identity] = opened;
  files.all.insert(opened.get());
  weigh_against_memory();
  return opened;
}

SegmentFile::SegmentFile(std::unique_ptr<File> file, std::uint64_t size, std::uint64_t identity)
    : file_(std::move(file)), size_(size), identity_(identity) {
  constexpr std::size_t word = sizeof(std::uint64_t);
  if (size < huge_page_bytes || size <= free_address_bytes() / 2) {
    whole_ = map(0, size, File::Access::random);
    last_word_ = whole_.slice(size - word, word);
  } else {
    last_word_ = map(size - word, word, File::Access::random);
  }
  if (size < huge_page_bytes) {
    file_.reset();  // Pinned versions may hold more of these than there are descriptors.
    return;
  }
  // Without io_uring, only the page cache can keep many reads in flight.
  is_direct_ = PageReader::has_io_uring() && fcntl(file_->descriptor(), F_SETFL, O_DIRECT) == 0;
  if (!is_direct_) posix_fadvise(file_->descriptor(), 0, 0, POSIX_FADV_RANDOM);
}

SegmentFile::~SegmentFile() {
  const std::scoped_lock lock(fork_safe_mutex<SegmentFile>());
  open_files().all.erase(this);
  weigh_against_memory();
}

void SegmentFile::weigh_against_memory() {
  std::uint64_t bytes = 0;
  bool are_mapped = true;
  for (const SegmentFile* each : open_files().all) {
    bytes += each->size_;
    are_mapped = are_mapped && each->bytes() != nullptr;
  }
  const bool exceed = !are_mapped || bytes > known_memory_limit / 4 * 3;
  if (exceed_memory_.exchange(exceed) == exceed) return;
  ++paging_period_;
  for (const SegmentFile* each : open_files().all) {
    if (!each->reads_ahead_.exchange(false)) continue;
    each->bulk_reads_ = 0;
    madvise(each->whole_.data(), each->size_, MADV_NOHUGEPAGE);
    madvise(each->whole_.data(), each->size_, MADV_RANDOM);
  }
}

void SegmentFile::count_fetched(std::uint64_t bytes) {
  static std::atomic<std::uint64_t> fetched = 0;
  const std::uint64_t period_bytes = known_memory_limit / 4;
  const std::uint64_t before = fetched.fetch_add(bytes, relaxed);
  if (before / period_bytes != (before + bytes) / period_bytes) ++paging_period_;
}

std::shared_ptr<void> SegmentFile::reserve_memory(std::uint64_t bytes) {
  static std::atomic<std::uint64_t> reserved = 0;
  const auto fits = [&](std::uint64_t others) {
    return others + bytes <= known_memory_limit / 8 * 3;
  };
  if (!fits(reserved.load(relaxed))) return nullptr;
  const std::shared_ptr<void> share(&reserved, [bytes](auto* all) { *all -= bytes; });
  return fits(reserved.fetch_add(bytes)) ? share : nullptr;
}

Buffer SegmentFile::map(std::uint64_t offset, std::uint64_t bytes, File::Access access) const {
  const std::size_t skipped = offset % system_page_bytes();
  return file_->map(offset - skipped, skipped + bytes, access).slice(skipped, bytes);
}

void SegmentFile::count_bulk_read() const {
  constexpr std::uint32_t bulk_reads_min = 8;
  if (exceed_memory() || reads_ahead() || ++bulk_reads_ < bulk_reads_min) return;
  const std::scoped_lock lock(fork_safe_mutex<SegmentFile>());
  if (!exceed_memory() && !reads_ahead()) start_reading_ahead();
}

void SegmentFile::start_reading_ahead() const {
  if (file_) {
    // The same file in the same place, with no page tables, which would keep huge pages out.
    if (mmap(whole_.data(), size_, PROT_READ, MAP_SHARED | MAP_FIXED, file_->descriptor(), 0) ==
        MAP_FAILED) {
      fail_with_errno("map", file_->path());
    }
    evict_partial_huge_pages(*file_, whole_);
  }
  madvise(whole_.data(), size_, file_ ? MADV_HUGEPAGE : MADV_NORMAL);
  reads_ahead_ = true;
}

void start_fetching(const std::byte* first, std::size_t bytes) {
  const std::size_t skipped = reinterpret_cast<std::uintptr_t>(first) % system_page_bytes();
  madvise(const_cast<std::byte*>(first) - skipped, skipped + bytes, MADV_WILLNEED);
}

}  // namespace shoal
