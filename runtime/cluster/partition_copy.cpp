#include "runtime/cluster/partition_copy.hpp"

#include <algorithm>
#include <map>

#include "runtime/cluster/scatter.hpp"
#include "runtime/core/mapped_reads.hpp"
#include "runtime/core/wire.hpp"
#include "runtime/graph/merge.hpp"
#include "runtime/storage/manifest.hpp"
#include "runtime/storage/moved_columns.hpp"

namespace shoal {
namespace {

constexpr std::size_t piece_bytes = 4 * mebibyte;

using Describe = std::function<void(wire::PartRequest::Builder)>;

std::vector<SnapshotPtr> fetch_copy(Key number, const std::vector<std::uint64_t>& versions,
                                    const std::function<Reply(const Describe&)>& ask) {
  Buffer bytes;
  Reply reply;
  std::uint64_t token = 0;
  for (std::size_t offset = 0; token == 0 || offset < bytes.size();) {
    reply = ask([&](wire::PartRequest::Builder part) {
      auto out = part.initCopy();
      out.setToken(token);
      out.setOffset(offset);
      out.setVersions(to_list(versions));
    });
    reply.message.read([&](wire::Reply::Reader in) {
      if (token == 0) bytes = Buffer::allocate(in.getCopy().getBytes());
      token = in.getCopy().getToken();
    });
    const auto piece = reply.columns.at(1).as<std::byte>();
    if (token == 0 || piece.size() != std::min(piece_bytes, bytes.size() - offset)) {
      fail(Errc::bad_format, "A server's copy of partition {} has the wrong size.", number);
    }
    std::ranges::copy(piece, bytes.data() + offset);
    offset += piece.size();
  }
  const auto segment = std::make_shared<const Segment>(
      Segment{.size = bytes.size(), .bytes = {std::make_shared<Buffer>(bytes), bytes.data()}});
  std::map<std::uint64_t, Column> columns;
  const auto column_at = [&](const auto& /*segment*/, std::uint64_t offset, std::uint64_t size) {
    Column& known = columns[offset];
    return known.empty() ? known = column_in(segment, offset, size) : known;
  };
  reply.columns.erase(reply.columns.begin() + 1);
  std::vector<SnapshotPtr> snapshots;
  for (const Buffer& manifest : reply.columns) {
    const auto open = [&](const Segment& /*listed*/) { return std::shared_ptr(segment); };
    snapshots.push_back(
        decode_manifest(manifest.chars(), "A copied partition", open, column_at).snapshot);
  }
  return snapshots;
}

}  // namespace

SnapshotPtr fetch_partition(Link& link, std::uint64_t version, std::uint32_t number,
                            Control& control) {
  const Key key = number;
  const auto ask = [&](const Describe& describe) {
    Reply reply;
    Scatter scatter(link, {version, describe}, {&key, 1});
    while (const auto block = scatter.next(control)) reply = block->replies.at(0);
    return reply;
  };
  for (int tries_left = 3;; --tries_left) {
    try {
      return fetch_copy(key, {}, ask).at(0);
    } catch (const Error& error) {
      // A holder that takes over does not know the other's token.
      if (tries_left == 0 ||
          (error.code() != Errc::version_expired && error.code() != Errc::unavailable))
        throw;
    }
  }
}

std::vector<SnapshotPtr> fetch_versions(const Link& link, std::uint32_t holder,
                                        std::uint32_t number,
                                        const std::vector<std::uint64_t>& versions,
                                        const std::function<void(std::size_t)>& on_piece,
                                        Control& control) {
  const Key key = number;
  return fetch_copy(key, versions, [&](const Describe& describe) {
    const Request request = link.request([&](auto out) { describe(out.initPart()); },
                                         {Buffer::copy_of(std::span(&key, 1))});
    Reply reply = link.call(holder, request, control).get();
    on_piece(reply.columns.at(1).size());
    return reply;
  });
}

/// A partition's columns as if they lay end to end in one segment.
class PartitionLender::Image {
 public:
  Image(const std::vector<SnapshotPtr>& versions, std::uint32_t number, bool flattens) {
    const auto segment = std::make_shared<Segment>();
    MovedColumns placed;  // A compaction gives a pinned version's bytes a second extent.
    const auto place = [&](const TableId& /*id*/, Column& column) {
      Column& copy = placed.copy_of(column);
      if (copy.empty()) {
        copy = Column(std::make_shared<Extent>(segment, size_, column.bytes()));
        columns_[size_] = column.unverified();
        size_ += round_up(column.bytes(), cache_line_bytes);
      }
      column = copy;
    };
    for (const SnapshotPtr& snapshot : versions) {
      const Partition& own = *snapshot->partitions().at(number);
      const Partition partition = with_columns(
          flattens ? flatten(own, snapshot->schema(), snapshot->partitioner()) : own, place);
      const auto alone =
          std::make_shared<Snapshot>(snapshot->version(), snapshot->schema(),
                                     Snapshot::Partitions{std::make_shared<Partition>(partition)});
      manifests_.push_back(Buffer::copy_of(encode_manifest({alone})));
    }
  }

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] const Columns& manifests() const { return manifests_; }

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
  Columns manifests_;
};

Reply PartitionLender::lend(const std::vector<SnapshotPtr>& versions, std::uint32_t number,
                            wire::PartRequest::Copy::Reader request) {
  const bool flattens = request.getVersions().size() == 0;
  const std::size_t loans_max = flattens ? 8 : 64;  // Only flattening takes memory.
  Loan loan{request.getToken(), nullptr};
  if (loan.token == 0 && versions.empty())
    fail(Errc::not_found, "It has partition {} in none of those versions.", number);
  if (loan.token == 0) loan = {fresh_id(), std::make_shared<Image>(versions, number, flattens)};
  std::unique_lock lock(mutex_);
  if (const auto found = std::ranges::find(loans_, loan.token, &Loan::token);
      found != loans_.end()) {
    loan.image = found->image;
    loans_.erase(found);
  }
  if (!loan.image)
    fail(Errc::version_expired, "It no longer has the copy of partition {}.", number);
  const bool is_last = request.getOffset() + piece_bytes >= loan.image->size();
  if (!is_last) loans_.push_front(loan);
  if (loans_.size() > loans_max) loans_.pop_back();
  lock.unlock();
  const auto fill = [&](wire::Reply::Builder reply) {
    auto out = reply.initCopy();
    out.setToken(loan.token);
    out.setBytes(loan.image->size());
  };
  const Buffer piece = guard_mapped_reads([&] { return loan.image->read(request.getOffset()); });
  Columns columns = loan.image->manifests();
  if (!is_last) columns.resize(1);
  columns.insert(columns.begin() + 1, piece);
  return make_reply(fill, std::move(columns));
}

void PartitionLender::forget_idle() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(loans_, [](const Loan& loan) { return loan.is_idle; });
  for (Loan& loan : loans_) loan.is_idle = true;
}

}  // namespace shoal
