#include "runtime/core/extent.hpp"

#include <vector>

#include "runtime/core/error.hpp"

namespace shoal {
namespace {

class AtomicBits {
 public:
  explicit AtomicBits(std::uint64_t count) : words_(divide_up(count, 64)) {}

  [[nodiscard]] bool operator[](std::uint64_t i) const {
    return (words_[i / 64].load(std::memory_order_relaxed) >> (i % 64) & 1) != 0;
  }
  void set(std::uint64_t i) {
    words_[i / 64].fetch_or(std::uint64_t{1} << (i % 64), std::memory_order_relaxed);
  }
  void clear() {
    for (auto& word : words_) word.store(0, std::memory_order_relaxed);
  }

 private:
  std::vector<std::atomic<std::uint64_t>> words_;
};

/// Made when it is first used. It takes no lock, as guard_mapped_reads() asks.
class LazyMapping {
 public:
  const std::byte* get(const auto& map) {
    const std::byte* known = data_.load(std::memory_order_acquire);
    if (known != nullptr) return known;
    Buffer mapping = map();
    if (!data_.compare_exchange_strong(known, mapping.data())) return known;
    owner_ = std::move(mapping);
    return data_;
  }

 private:
  std::atomic<const std::byte*> data_ = nullptr;
  Buffer owner_;
};

}  // namespace

struct Extent::Blocks {
  Blocks(const Segment& segment, std::uint64_t bytes, File::Access wanted)
      : count(segment.blocks_in(bytes)),
        shift(segment.block_shift()),
        access(wanted),
        streams(access == File::Access::bulk && SegmentFile::exceed_memory() && segment.file &&
                segment.file->file() != nullptr && bytes >= mebibyte),
        verified(count),
        fetched(count) {}

  void forget_if_stale() {
    const std::uint64_t now = SegmentFile::paging_period();
    if (access == File::Access::bulk || period.load(std::memory_order_relaxed) == now) return;
    period = now;
    verified.clear();
    fetched.clear();
    verified_count = 0;
    tried_rest = false;
  }

  /// Whether there is memory for all of them.
  bool may_stay() {
    if (!SegmentFile::exceed_memory() || is_reserved) return true;
    auto share = SegmentFile::reserve_memory(count << shift);
    if (!share) return false;
    if (!is_reserved.exchange(true)) reservation = std::move(share);
    return true;
  }

  std::uint64_t count;
  unsigned shift;
  File::Access access;
  bool streams;  // Through a mapping of its own, which reads ahead.
  AtomicBits verified;
  AtomicBits fetched;
  std::atomic<std::uint64_t> period = SegmentFile::paging_period();
  std::atomic<std::uint64_t> verified_count = 0;  // Only a guide: a race may count a block twice.
  std::atomic<bool> tried_rest = false;
  std::atomic<bool> is_reserved = false;
  std::shared_ptr<void> reservation;
  LazyMapping data;
  LazyMapping checksums;
};

Extent::Extent(std::shared_ptr<const Segment> segment, std::uint64_t offset, std::uint64_t size,
               File::Access access)
    : segment_(std::move(segment)),
      offset_(offset),
      size_(size),
      blocks_(segment_->path.empty() ? nullptr
                                     : std::make_unique<Blocks>(*segment_, size, access)) {}

Extent::~Extent() = default;

const std::byte* Extent::mapped_data() const {
  if (segment_->bytes && !blocks_->streams) return segment_->bytes.get() + offset_;
  return blocks_->data.get([&] {
    return segment_->file->map(offset_, size_,
                               blocks_->streams ? File::Access::bulk : File::Access::random);
  });
}

bool Extent::passes(std::uint64_t block, const char* bytes) const {
  std::uint64_t expected = 0;
  const std::byte* const checksums =
      segment_->bytes ? segment_->bytes.get() + offset_ + size_ : blocks_->checksums.get([&] {
        return segment_->file->map(offset_ + size_, blocks_->count * sizeof expected,
                                   File::Access::random);
      });
  std::memcpy(&expected, checksums + block * sizeof expected, sizeof expected);
  const std::uint64_t start = block << blocks_->shift;
  const std::size_t size = std::min(std::uint64_t{1} << blocks_->shift, size_ - start);
  return segment_->checksum({bytes, size}, offset_ + start) == expected;
}

void Extent::fail_at(std::uint64_t block) const {
  segment_->fail_damaged(
      fmt::format("the block at byte {} fails its checksum", offset_ + (block << blocks_->shift)));
}

void Extent::verify_copy(std::uint64_t first, std::string_view copy) const {
  for (std::size_t at = 0; at < copy.size(); at += std::size_t{1} << blocks_->shift) {
    const std::uint64_t block = (first + at) >> blocks_->shift;
    if (!passes(block, &copy[at])) fail_at(block);
  }
}

bool Extent::needs_fetching() const { return !blocks_->streams && !segment_->file->reads_ahead(); }

void Extent::start_fetching(std::uint64_t byte) const {
  if (byte >= size_ || !needs_fetching()) return;
  const std::uint64_t block = byte >> blocks_->shift;
  if (blocks_->fetched[block] || blocks_->verified[block]) return;
  blocks_->fetched.set(block);
  const std::uint64_t start = block << blocks_->shift;
  shoal::start_fetching(mapped_data() + start,
                        std::min(std::uint64_t{1} << blocks_->shift, size_ - start));
}

std::uint64_t Extent::verify_blocks(std::uint64_t begin, std::uint64_t end) const {
  constexpr std::uint64_t step_bytes = 128 << 10;
  constexpr std::uint64_t ahead_bytes = 4 * mebibyte;
  const std::byte* const data = mapped_data();
  const unsigned shift = blocks_->shift;
  const std::uint64_t end_byte = std::min(end << shift, size_);
  const bool is_one_page = end_byte - (begin << shift) <= step_bytes / 32;
  std::uint64_t asked = needs_fetching() && !is_one_page ? 0 : end_byte;
  std::uint64_t count = 0;
  for (; begin < end; ++begin) {
    if (blocks_->verified[begin]) continue;
    const std::uint64_t start = begin << shift;
    for (asked = std::max(asked, start); asked < std::min(start + ahead_bytes, end_byte);
         asked += step_bytes) {
      shoal::start_fetching(data + asked, std::min(step_bytes, end_byte - asked));
    }
    if (!passes(begin, reinterpret_cast<const char*>(data + start))) break;
    blocks_->verified.set(begin);
    ++count;
  }
  blocks_->verified_count += count;
  if (SegmentFile::exceed_memory() && blocks_->access == File::Access::random &&
      !blocks_->is_reserved)
    SegmentFile::count_fetched(count << shift);
  return begin;
}

void Extent::verify(std::uint64_t first, std::uint64_t count) const {
  if (count == 0 || verified()) return;
  blocks_->forget_if_stale();
  std::uint64_t begin = first >> blocks_->shift;
  const std::uint64_t end = ((first + count - 1) >> blocks_->shift) + 1;
  if (end > blocks_->count) segment_->fail_damaged("a column is shorter than its table says");
  while (begin < end && blocks_->verified[begin]) ++begin;
  if (begin == end) return;
  if (const std::uint64_t failed = verify_blocks(begin, end); failed != end) fail_at(failed);
  verify_rest_if_due();
}

// Readers of a column that is wholly verified look at no bits.
void Extent::verify_rest_if_due() const {
  constexpr std::uint64_t bulk_blocks_min = 16;
  const std::uint64_t done = blocks_->verified_count;
  // On a network disk, a page at random costs as much as 64 or more in order.
  const bool is_much_read =
      blocks_->access == File::Access::random && 64 * done >= blocks_->count &&
      (done >= bulk_blocks_min || segment_->file->reads_ahead()) && blocks_->may_stay();
  if ((done < blocks_->count && !is_much_read) || blocks_->tried_rest.exchange(true)) return;
  if (done >= bulk_blocks_min) segment_->file->count_bulk_read();
  const std::uint64_t period = SegmentFile::paging_period();
  // Damage in the rest is for the read that asks for it to report.
  if (verify_blocks(0, blocks_->count) == blocks_->count) whole_in_ = period;
}

}  // namespace shoal
