#pragma once

#include <memory>

#include "runtime/sampling/source.hpp"

namespace shoal {

/// Reads `view` from a snapshot of its version, which must outlive the result.
[[nodiscard]] std::unique_ptr<Source> open_snapshot(const View& view, const Snapshot& snapshot,
                                                    Workspace& work, Control& control);

/// A version whose partitions are in this process.
class SnapshotView final : public View {
 public:
  explicit SnapshotView(SnapshotPtr snapshot)
      : snapshot_(std::move(snapshot)), layout_{1, 1, snapshot_->partitioner().count()} {}

  [[nodiscard]] const SnapshotPtr& snapshot() const { return snapshot_; }

  [[nodiscard]] std::uint64_t version() const override { return snapshot_->version(); }
  [[nodiscard]] const Schema& schema() const override { return snapshot_->schema(); }
  [[nodiscard]] const ClusterLayout& layout() const override { return layout_; }
  [[nodiscard]] std::optional<std::vector<Key>> at_home_on(std::uint32_t rank) const override {
    return rank == 0 ? std::optional(first_keys(layout_.partitions)) : std::nullopt;
  }
  [[nodiscard]] std::unique_ptr<Source> open(Workspace& work, Control& control) const override;
  [[nodiscard]] const Totals& totals(Control& /*control*/) const override {
    return snapshot_->totals();
  }
  [[nodiscard]] const Snapshot* local_snapshot() const override { return snapshot_.get(); }
  [[nodiscard]] Totals census(CensusDepth depth, Control& /*control*/) const override {
    return take_census(*snapshot_, first_keys(layout_.partitions), depth);
  }
  [[nodiscard]] Partition partition(std::uint32_t number, Control& control) const override;

 private:
  SnapshotPtr snapshot_;
  ClusterLayout layout_;
};

}  // namespace shoal
