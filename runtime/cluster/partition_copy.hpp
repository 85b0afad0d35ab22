#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "runtime/cluster/link.hpp"
#include "runtime/graph/snapshot.hpp"

namespace shoal {

/// Reads a whole partition from one of its holders, into memory: a snapshot of it alone.
[[nodiscard]] SnapshotPtr fetch_partition(Link& link, std::uint64_t version, std::uint32_t number,
                                          Control& control);

/// Reads a partition at those of the `versions` that one holder has, in their order. 0 stands for
/// its newest. They share the columns that they share there. `on_piece` gets the size of each
/// piece.
[[nodiscard]] std::vector<SnapshotPtr> fetch_versions(
    const Link& link, std::uint32_t holder, std::uint32_t number,
    const std::vector<std::uint64_t>& versions, const std::function<void(std::size_t)>& on_piece,
    Control& control);

/// The holder's side of those. It keeps the few partitions that are being read, so that
/// a compaction cannot change one between two requests. Thread-safe.
class PartitionLender {
 public:
  [[nodiscard]] Reply lend(const std::vector<SnapshotPtr>& versions, std::uint32_t number,
                           wire::PartRequest::Copy::Reader request);

  /// Drops those that nobody has read since the last call.
  void forget_idle();

 private:
  class Image;

  struct Loan {
    std::uint64_t token;
    std::shared_ptr<const Image> image;
    bool is_idle = false;
  };

  std::mutex mutex_;
  std::list<Loan> loans_;  // Most recently read first.
};

}  // namespace shoal
