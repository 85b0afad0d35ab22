#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <vector>

#include "runtime/core/control.hpp"
#include "runtime/graph/snapshot.hpp"

namespace shoal {

/// A version whose nodes have dense numbers in place of scattered keys, so that sampling it needs
/// no hash table, and reads 4 bytes for a neighbour. A node's number is its row in its partition's
/// table of nodes, times the partitions, plus the partition. Only the incoming lists' neighbours
/// and offsets are copies, and where each node has one edge, as along a foreign key, there are no
/// offsets. Valid while the original is.
class DenseCopy {
 public:
  explicit DenseCopy(const Snapshot& original)
      : original_(original), nodes_(original.schema().node_types.size()) {}

  /// It has the nodes, the incoming lists, and those tables of values that it has().
  [[nodiscard]] const Snapshot& snapshot() const { return *snapshot_; }
  /// Whether the table of a node type has a value for every node, in the nodes' own rows.
  [[nodiscard]] bool has(const TableId& id) const { return !left_out_.contains(id); }

  /// Throws Errc::damaged for a key that is no node.
  void to_numbers(std::size_t type, std::span<const Key> keys, std::uint32_t* numbers) const;
  void to_keys(std::size_t type, std::span<const Key> numbers, Key* keys) const;

  /// Takes the next step, of two for each partition, and says whether that was the last.
  bool copy_more();

 private:
  void index_nodes(const Partition& partition);
  void allocate();
  [[nodiscard]] Partition copy_partition(std::uint32_t number);
  [[nodiscard]] Layer copy_lists(const Layer& lists, std::size_t edge_type,
                                 std::uint32_t partition);
  [[nodiscard]] Buffer take_memory(std::size_t bytes);
  [[nodiscard]] KeyIndex index_for(std::size_t type, std::uint32_t partition) const;

  const Snapshot& original_;
  std::vector<std::vector<KeyIndex>> nodes_;      // By type, then partition: with no overlay.
  std::vector<std::vector<KeyIndexView>> views_;  // Of those.
  std::uint32_t indexed_ = 0;
  std::vector<Buffer> keys_;  // By node type, then number; unless the next has them.
  // For a type with dense keys, by partition: what to add to a number to get its key.
  std::vector<std::vector<Key>> key_offsets_;
  Buffer unused_memory_;  // In one piece, to get huge pages.
  std::set<TableId> left_out_;
  Snapshot::Partitions copied_;
  SnapshotPtr snapshot_;
};

/// Makes a snapshot's DenseCopy once it has been sampled enough to pay for that, a few partitions
/// after each sample, so that none waits long. Thread-safe.
class DenseCopier {
 public:
  /// Null until it is whole.
  [[nodiscard]] const DenseCopy* copy() const { return is_whole_ ? copy_.get() : nullptr; }

  void count_sampled(const Snapshot& snapshot, std::uint64_t edges, Control& control);

 private:
  std::atomic<std::uint64_t> sampled_ = 0;
  std::atomic<bool> is_whole_ = false;
  std::mutex mutex_;
  std::uint64_t next_step_at_ = 0;
  std::uint64_t step_cost_ = 0;
  std::unique_ptr<DenseCopy> copy_;
};

}  // namespace shoal
