#pragma once

#include "runtime/cluster/link.hpp"
#include "runtime/propagation/hop_runner.hpp"

namespace shoal {

/// A server's answers to the calls of propagations. It trusts nothing in them. Thread-safe.
class HopWorker {
 public:
  using Call = wire::PropagationCall::Reader;

  /// `peers` is null for an embedded graph. Tables that do not fit in memory go to `directory`.
  HopWorker(ServerResources& resources, const std::filesystem::path& directory,
            std::shared_ptr<Link> peers)
      : resources_(resources), open_(directory), runner_(resources), peers_(std::move(peers)) {}

  [[nodiscard]] OpenPropagations& propagations() { return open_; }

  /// Only `open` needs the snapshot. A task may wait for a lease, a device or other servers, so the
  /// blocks of those must not wait behind it.
  [[nodiscard]] Reply answer(Call call, const Columns& columns, const SnapshotPtr& snapshot,
                             Seconds now, Workspace& work, Control& control);
  [[nodiscard]] Reply merge(Call call, const Columns& columns);

 private:
  [[nodiscard]] Reply run(OpenPropagation& job, const HopTask& task, const Columns& columns,
                          Source& source);
  [[nodiscard]] Reply store(OpenPropagation& job, wire::StoreTask::Reader task,
                            const Columns& columns, Source& source);
  [[nodiscard]] std::vector<TaskReport::Miss> deliver(OpenPropagation& job, const HopTask& task,
                                                      const Buffer& rows, Control& control) const;

  ServerResources& resources_;
  OpenPropagations open_;
  HopRunner runner_;
  std::shared_ptr<Link> peers_;
};

}  // namespace shoal
