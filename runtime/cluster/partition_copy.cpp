#include "runtime/cluster/partition_copy.hpp"

#include <algorithm>
#include <map>

#include "runtime/cluster/scatter.hpp"
#include "runtime/core/mapped_reads.hpp"
#include "runtime/graph/merge.hpp"
#include "runtime/storage/manifest.hpp"

namespace shoal {
namespace {

constexpr std::size_t piece_bytes = 4 * mebibyte;

SnapshotPtr try_fetch(Link& link, std::uint64_t version, Key number, Control& control) {
  Buffer bytes;
  std::uint64_t token = 0;
  for (std::size_t offset = 0;;) {
    const auto describe = [&](wire::PartRequest::Builder part) {
      auto out = part.initCopy();
      out.setToken(token);
      out.setOffset(offset);
    };
    Reply reply;
    Scatter scatter(link, {version, describe}, {&number, 1});
    while (const auto block = scatter.next(control)) reply = block->replies.at(0);
    reply.message.read([&](wire::Reply::Reader in) {
      if (token == 0) bytes = Buffer::allocate(in.getCopy().getBytes());
      token = in.getCopy().getToken();
    });
    const auto piece = reply.columns.at(1).as<std::byte>();
    if (piece.size() != std::min(piece_bytes, bytes.size() - offset)) {
      fail(Errc::bad_format, "A server's copy of partition {} has the wrong size.", number);
    }
    std::ranges::copy(piece, bytes.data() + offset);
    offset += piece.size();
    if (offset < bytes.size()) continue;
    const Manifest manifest = decode_manifest(
        reply.columns[0].chars(), "A copied partition", [&](const Segment& /*listed*/) {
          return std::make_shared<Segment>(Segment{
              .size = bytes.size(), .bytes = {std::make_shared<Buffer>(bytes), bytes.data()}});
        });
    return manifest.snapshot;
  }
}

}  // namespace

SnapshotPtr fetch_partition(Link& link, std::uint64_t version, std::uint32_t number,
                            Control& control) {
  for (int tries_left = 3;; --tries_left) {
    try {
      return try_fetch(link, version, number, control);
    } catch (const Error& error) {
      // A holder that takes over does not know the other's token.
      if (tries_left == 0 ||
          (error.code() != Errc::version_expired && error.code() != Errc::unavailable))
        throw;
    }
  }
}

/// A partition's columns as if they lay end to end in one segment.
class PartitionLender::Image {
 public:
  Image(const Snapshot& snapshot, std::uint32_t number) {
    const Partition flat =
        flatten(*snapshot.partitions().at(number), snapshot.schema(), snapshot.partitioner());
    const auto segment = std::make_shared<Segment>();
    std::map<const Extent*, Column> placed;
    const Partition partition = with_columns(flat, [&](const TableId& /*id*/, Column& column) {
      Column& place = placed[column.extent()];
      if (place.empty()) {
        place = Column(std::make_shared<Extent>(segment, size_, column.bytes()));
        columns_[size_] = column.unverified();
        size_ += round_up(column.bytes(), cache_line_bytes);
      }
      column = place;
    });
    const auto alone =
        std::make_shared<Snapshot>(snapshot.version(), snapshot.schema(),
                                   Snapshot::Partitions{std::make_shared<Partition>(partition)});
    manifest_ = Buffer::copy_of(encode_manifest({alone}));
  }

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] const Buffer& manifest() const { return manifest_; }

  /// Verifies what it reads.
  [[nodiscard]] Buffer read(std::uint64_t first) const {
    Buffer piece = Buffer::allocate(std::min(piece_bytes, size_ - std::min(first, size_)));
    std::ranges::fill(piece.as<char>(), 0);
    for (const auto& [start, column] : columns_) {
      const std::uint64_t from = std::max(start, first);
      const std::uint64_t to = std::min(start + column.bytes(), first + piece.size());
      if (from >= to) continue;
      std::copy_n(column.view<std::byte>().range(from - start, to - from), to - from,
                  piece.data() + (from - first));
    }
    return piece;
  }

 private:
  std::map<std::uint64_t, Column> columns_;
  std::uint64_t size_ = 0;
  Buffer manifest_;
};

Reply PartitionLender::lend(const Snapshot& snapshot, std::uint32_t number,
                            wire::PartRequest::Copy::Reader request) {
  constexpr std::size_t loans_max = 8;
  Loan loan{request.getToken(), nullptr};
  if (loan.token == 0) loan = {fresh_id(), std::make_shared<Image>(snapshot, number)};
  std::unique_lock lock(mutex_);
  if (const auto found = std::ranges::find(loans_, loan.token, &Loan::token);
      found != loans_.end()) {
    loan.image = found->image;
    loans_.erase(found);
  }
  if (!loan.image)
    fail(Errc::version_expired, "It no longer has the copy of partition {}.", number);
  if (request.getOffset() + piece_bytes < loan.image->size()) loans_.push_front(loan);
  if (loans_.size() > loans_max) loans_.pop_back();
  lock.unlock();
  const auto fill = [&](wire::Reply::Builder reply) {
    auto out = reply.initCopy();
    out.setToken(loan.token);
    out.setBytes(loan.image->size());
  };
  const Buffer piece = guard_mapped_reads([&] { return loan.image->read(request.getOffset()); });
  return make_reply(fill, {loan.image->manifest(), piece});
}

void PartitionLender::forget_idle() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(loans_, [](const Loan& loan) { return loan.is_idle; });
  for (Loan& loan : loans_) loan.is_idle = true;
}

}  // namespace shoal
