#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "runtime/cluster/link.hpp"
#include "runtime/sampling/shared_epochs.hpp"
#include "runtime/sampling/source.hpp"

namespace shoal {

struct LocalData;
class LocalReads;

/// Has every server keep the version until the result is dropped.
[[nodiscard]] std::shared_ptr<void> pin_version(Link& link, std::uint64_t version,
                                                std::uint64_t id = fresh_id());

/// A version whose partitions are on the servers of a cluster.
class ClusterView final : public View {
 public:
  /// Without a pin, the servers keep the version for a few seconds after the next write.
  /// With no `local`, every read goes to them.
  ClusterView(std::shared_ptr<Link> link, Head head, std::shared_ptr<LocalData> local = {});

  /// The same version, pinned. It shares what has been fetched.
  [[nodiscard]] std::shared_ptr<ClusterView> pinned() const;

  /// Pins the version that the epoch's first trainer began on: this one, for the first.
  [[nodiscard]] std::shared_ptr<ClusterView> shared(const EpochJoin& trainer,
                                                    Control& control) const;

  [[nodiscard]] Link& link() const { return *link_; }

  [[nodiscard]] std::uint64_t version() const override { return head_.version; }
  [[nodiscard]] const Schema& schema() const override { return *head_.schema; }
  [[nodiscard]] const ClusterLayout& layout() const override { return layout_; }
  [[nodiscard]] std::optional<std::vector<Key>> at_home_on(std::uint32_t rank) const override;
  [[nodiscard]] std::unique_ptr<Source> open(Workspace& work, Control& control) const override;
  [[nodiscard]] const Totals& totals(Control& control) const override;
  [[nodiscard]] Totals census(CensusDepth depth, Control& control) const override;
  [[nodiscard]] Partition partition(std::uint32_t number, Control& control) const override;

 private:
  struct Fetched {
    std::mutex mutex;
    std::optional<Totals> totals;
  };

  std::shared_ptr<Link> link_;
  ClusterLayout layout_ = link_->layout();
  Head head_;
  std::shared_ptr<LocalData> local_data_;
  std::shared_ptr<LocalReads> local_reads_;
  std::shared_ptr<void> pin_;
  std::shared_ptr<Fetched> fetched_ = std::make_shared<Fetched>();
};

}  // namespace shoal
