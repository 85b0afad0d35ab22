#pragma once

#include "runtime/cluster/partition_copy.hpp"
#include "runtime/sampling/source.hpp"

namespace shoal {

/// A server's share of one version, and what serving it takes.
struct HeldShare {
  SnapshotPtr snapshot;
  PartitionLender& lender;
  std::uint64_t run = 0;  ///< See RowChanges::OfPartition::origin.
  bool may_move = false;  ///< On etcd, a client may go by another roster than the server.

  [[nodiscard]] std::size_t partitions() const { return snapshot->partitions().size(); }
};

/// Throws unless the server holds the partitions of all the keys.
void require_held(const HeldShare& share, std::span<const Key> keys);

/// Answers one step of a read. It trusts nothing in the request.
[[nodiscard]] Reply serve_part(const HeldShare& share, wire::PartRequest::Reader request,
                               const Columns& columns, Workspace& work, Control& control);

}  // namespace shoal
