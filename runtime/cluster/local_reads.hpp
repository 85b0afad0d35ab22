#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "runtime/caching/row_caches.hpp"
#include "runtime/cluster/link.hpp"
#include "runtime/cluster/share_map.hpp"
#include "runtime/core/throttle.hpp"

// What a client can read without the network: the files of servers on its machine, and cached rows.

namespace shoal {

/// What one handle keeps from version to version. Thread-safe.
struct LocalData {
  LocalData(bool may_map_files, std::uint64_t cache_bytes)
      : maps_files(may_map_files), rows(cache_bytes) {}

  /// Whether a file that it had mapped has been removed or damaged. It looks once a second.
  [[nodiscard]] bool has_lost_files() { return looks.take() && segments.drop_dead(); }

  /// Lets go of the files and the memory.
  void release() {
    segments.clear();
    rows.clear();
  }

  bool maps_files;
  /// By rank: the id of the server whose files are out of reach, if it has that rank.
  std::vector<std::atomic<ServerId>> remote = std::vector<std::atomic<ServerId>>(servers_max);
  SegmentMaps segments;
  RowCaches rows;
  Throttle looks;
  Throttle early_maps;
  Throttle early_changes;
};

/// The partitions of one version that are mapped. The snapshot's others are absent.
struct MappedPartitions {
  SnapshotPtr snapshot;
  bool has_all = snapshot->held().size() == snapshot->partitions().size();
};

/// The same for one version. Setting either up costs a round trip or more, and a live graph has
/// many versions, so that happens once a second, or else when the version's reads have cost as
/// much. Thread-safe.
class LocalReads {
 public:
  LocalReads(std::shared_ptr<LocalData> data, std::shared_ptr<Link> link, Head head)
      : data_(std::move(data)), link_(std::move(link)), head_(std::move(head)) {}

  /// Says that the version is likely to be read at length.
  void expect_many_reads() { expects_many_ = true; }

  /// Comes before each step, with about as many bytes as its answer has. Null if none are mapped.
  [[nodiscard]] std::shared_ptr<const MappedPartitions> partitions(std::uint64_t step_bytes,
                                                                   Control& control);
  /// After damage: leaves this version to the servers, which have other replicas.
  void unmap();

  struct Cached {
    std::shared_ptr<const RowCache> cache;
    std::shared_ptr<const RowChanges> changes;
  };

  /// For a feature of nodes. Null if its rows are not to be cached. `fetch` asks every server, and
  /// if that fails, the rows are read without the cache.
  [[nodiscard]] Cached rows(const TableId& table, const std::function<RowChanges()>& fetch);

 private:
  static constexpr std::uint64_t setup_bytes = mebibyte / 4;
  static constexpr std::uint64_t never = ~std::uint64_t{0};

  void map(Control& control);
  [[nodiscard]] Ranks ranks_to_map(const Roster& roster) const;
  void take_share(const Member& server, const Reply& reply);

  std::shared_ptr<LocalData> data_;
  std::shared_ptr<Link> link_;
  Head head_;
  std::atomic<bool> expects_many_ = false;
  std::atomic<std::uint64_t> read_bytes_ = 0;
  std::atomic<std::uint64_t> map_at_bytes_ = setup_bytes;
  std::timed_mutex mapping_;  // Held while the servers are asked.
  mutable std::mutex mutex_;
  std::shared_ptr<const MappedPartitions> mapped_;
  std::map<TableId, std::shared_ptr<const RowChanges>> changes_;  // Null after a failure.
};

}  // namespace shoal
