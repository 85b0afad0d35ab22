#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>

#include "runtime/core/time.hpp"
#include "runtime/graph/snapshot.hpp"
#include "runtime/propagation/hop_table.hpp"
#include "runtime/propagation/row_order.hpp"

namespace shoal {

/// Where one server's tables go.
struct TableStorage {
  std::filesystem::path directory;
  std::atomic<std::uint64_t> memory_bytes = 0;  ///< What all its propagations have in memory.
};

/// One propagation on one server: its plan, its version and its tables. Thread-safe.
class OpenPropagation {
 public:
  /// It trusts nothing in the plan.
  OpenPropagation(std::uint64_t id, PropagationPlan plan, SnapshotPtr snapshot,
                  std::shared_ptr<TableStorage> storage);

  [[nodiscard]] std::uint64_t id() const { return id_; }
  [[nodiscard]] const PropagationPlan& plan() const { return plan_; }
  [[nodiscard]] const SnapshotPtr& snapshot() const { return snapshot_; }
  [[nodiscard]] const Schema& schema() const { return snapshot_->schema(); }
  [[nodiscard]] std::uint32_t node_type(std::uint32_t step) const;

  /// Throws unless it may have such a table.
  [[nodiscard]] std::size_t row_bytes(const TableName& name) const;

  [[nodiscard]] const RowOrder& order(std::uint32_t step) const {
    return orders_.at(node_type(step));
  }
  /// The same, ready to find keys.
  [[nodiscard]] const RowOrder& index(std::uint32_t step);

  /// A step's first block drops the tables that the step does not read. One that comes after a
  /// later step's is ignored.
  void put(const TableName& name, std::uint64_t first, const Buffer& block);

  /// Throws Errc::not_found if it has no such table.
  [[nodiscard]] std::shared_ptr<const HopTable> table(const TableName& name);
  /// Whole rows of the last step's tables.
  [[nodiscard]] Buffer result(std::uint64_t first, std::uint64_t count);

  std::atomic<bool> used_devices = false;

 private:
  [[nodiscard]] std::shared_ptr<HopTable> table_to_fill(const TableName& name);
  [[nodiscard]] bool is_kept(const TableName& name) const;

  std::uint64_t id_;
  PropagationPlan plan_;
  SnapshotPtr snapshot_;
  std::shared_ptr<TableStorage> storage_;
  std::map<std::uint32_t, RowOrder> orders_;  // By node type.
  std::mutex mutex_;
  std::map<TableName, std::shared_ptr<HopTable>> tables_;
  TableName newest_;
};

/// A server's propagations, each until a minute after its client last renewed it. Thread-safe.
class OpenPropagations {
 public:
  static constexpr std::size_t open_max = 64;

  explicit OpenPropagations(const std::filesystem::path& directory)
      : storage_(std::make_shared<TableStorage>(directory)) {}

  /// Returns the memory that its tables may take.
  std::uint64_t open(std::uint64_t id, PropagationPlan plan, SnapshotPtr snapshot, Seconds now);
  void keep(std::uint64_t id, Seconds now);
  void close(std::uint64_t id);

  /// Returns whether one that has ended may have left something on a device.
  [[nodiscard]] bool expire(Seconds now);

  /// Throws Errc::not_found unless it is open.
  [[nodiscard]] std::shared_ptr<OpenPropagation> find(std::uint64_t id) const;

 private:
  struct Entry {
    std::shared_ptr<OpenPropagation> propagation;
    Seconds kept_at;
  };

  std::shared_ptr<TableStorage> storage_;
  mutable std::mutex mutex_;
  std::map<std::uint64_t, Entry> entries_;
  bool has_left_buffers_ = false;
};

}  // namespace shoal
