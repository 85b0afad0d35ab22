#include "runtime/core/page_reader.hpp"

#include <fcntl.h>
#include <liburing.h>
#include <unistd.h>

#include <numeric>
#include <system_error>
#include <utility>
#include <vector>

namespace shoal {
namespace {

constexpr unsigned queue_depth = 128;
constexpr std::size_t in_flight_bytes = 4 * mebibyte;

std::size_t whole_pages(const PageReader::Read& read) {
  return round_up(read.bytes, disk_page_bytes);
}

void read_now(const PageReader::Read& read, char* into) {
  const File& file = *read.segment->file();
  for (std::size_t done = 0; done < read.bytes;) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(pread(file.descriptor(), into + done, whole_pages(read) - done,
                                 static_cast<off_t>(read.offset + done)));
    if (count <= 0) fail_damaged(file.path(), "it was cut short, or its disk cannot be read");
    done += static_cast<std::size_t>(count);
  }
}

}  // namespace

struct PageReader::Ring {
  io_uring queues{};
  bool is_open = io_uring_queue_init(queue_depth, &queues, 0) == 0;
  unsigned in_flight = 0;

  Ring() = default;
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;

  // The kernel writes to the buffers until then.
  ~Ring() {
    if (!is_open) return;
    for (in_flight -= io_uring_sq_ready(&queues); in_flight > 0;) {
      io_uring_cqe* done = nullptr;
      const int result = io_uring_wait_cqe(&queues, &done);
      if (result != 0 && result != -EINTR) break;
      if (result == 0) std::ignore = next_done();
    }
    io_uring_queue_exit(&queues);
  }

  void add(const Read& read, char* into, std::size_t slot) {
    io_uring_sqe* const entry = io_uring_get_sqe(&queues);
    io_uring_prep_read(entry, read.segment->file()->descriptor(), into,
                       static_cast<unsigned>(whole_pages(read)), read.offset);
    entry->user_data = slot;
    ++in_flight;
  }

  /// Waits for several, as a call for each would cost more than the reads.
  void submit_and_wait() {
    const int result = io_uring_submit_and_wait(&queues, std::max(in_flight / 8, 1U));
    if (result < 0 && result != -EINTR && result != -EAGAIN) {
      fail(Errc::io_error, "Cannot read from the disk: io_uring says \"{}\".",
           std::generic_category().message(-result));
    }
  }

  /// The slot of a finished read, and its bytes or its error.
  std::pair<std::size_t, int> next_done() {
    io_uring_cqe* done = nullptr;
    io_uring_peek_cqe(&queues, &done);
    const std::pair<std::size_t, int> result(done->user_data, done->res);
    io_uring_cqe_seen(&queues, done);
    --in_flight;
    return result;
  }
};

bool PageReader::has_io_uring() {
  static const bool works = [] {
    io_uring_probe* const probe = io_uring_get_probe();
    const bool reads = probe != nullptr && io_uring_opcode_supported(probe, IORING_OP_READ) != 0;
    io_uring_free_probe(probe);
    return reads;
  }();
  return works;
}

PageReader::PageReader() = default;
PageReader::~PageReader() = default;

void PageReader::read(std::span<const Read> reads, Control& control, const Take& take) {
  if (reads.empty()) return;
  if (ring_ && ring_->in_flight > 0) ring_.reset();  // An error ended the last call.
  if (!ring_ && has_io_uring()) ring_ = std::make_unique<Ring>();
  if (ring_ && !ring_->is_open) ring_.reset();
  const std::size_t slot_bytes = whole_pages(std::ranges::max(reads, {}, &Read::bytes));
  // This much is aligned to a page.
  const std::size_t bytes = std::max(slot_bytes, in_flight_bytes);
  if (memory_.size() < bytes) memory_ = Buffer::allocate(bytes);
  if (ring_) return read_through_ring(reads, slot_bytes, control, take);
  read_in_turn(reads, control, take);
}

void PageReader::read_in_turn(std::span<const Read> reads, Control& control,
                              const Take& take) const {
  char* const into = memory_.as<char>().data();
  for (std::size_t i = 0, announced = 0; i < reads.size(); ++i) {
    control.checkpoint();
    for (; announced < std::min<std::size_t>(i + queue_depth, reads.size()); ++announced) {
      const auto& [segment, offset, bytes] = reads[announced];
      if (segment->is_direct()) continue;
      posix_fadvise(segment->file()->descriptor(), static_cast<off_t>(offset),
                    static_cast<off_t>(bytes), POSIX_FADV_WILLNEED);
    }
    read_now(reads[i], into);
    take(i, into);
  }
}

void PageReader::read_through_ring(std::span<const Read> reads, std::size_t slot_bytes,
                                   Control& control, const Take& take) {
  std::vector<std::size_t> free_slots(
      std::min<std::size_t>(memory_.size() / slot_bytes, queue_depth));
  std::iota(free_slots.begin(), free_slots.end(), 0);
  std::vector<std::size_t> read_in(free_slots.size());
  const auto memory_of = [&](std::size_t slot) { return &memory_.as<char>()[slot * slot_bytes]; };
  for (std::size_t next = 0; next < reads.size() || ring_->in_flight > 0;) {
    control.checkpoint();
    for (; next < reads.size() && !free_slots.empty(); free_slots.pop_back()) {
      read_in[free_slots.back()] = next;
      ring_->add(reads[next++], memory_of(free_slots.back()), free_slots.back());
    }
    ring_->submit_and_wait();
    for (unsigned ready = io_uring_cq_ready(&ring_->queues); ready > 0; --ready) {
      const auto [slot, result] = ring_->next_done();
      const Read& read = reads[read_in[slot]];
      if (std::cmp_less(result, read.bytes)) read_now(read, memory_of(slot));
      take(read_in[slot], memory_of(slot));
      free_slots.push_back(slot);
    }
  }
}

}  // namespace shoal
