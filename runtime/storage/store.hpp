#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <span>

#include "runtime/graph/layout.hpp"
#include "runtime/graph/snapshot.hpp"
#include "runtime/storage/record_codec.hpp"
#include "runtime/storage/segment_writer.hpp"

namespace shoal {

/// Versions that are kept by name.
using Tags = std::map<std::string, SnapshotPtr>;

/// Where one server keeps its share of a graph: a checkpoint in segments, and the log of the writes
/// since. Every change is atomic and durable. After any error but Errc::outcome_unknown, nothing
/// has changed. One thread uses a store at a time.
class Store {
 public:
  virtual ~Store() = default;

  /// The newest version that is wholly in segments.
  [[nodiscard]] virtual SnapshotPtr checkpoint() const = 0;

  /// Throws if the store takes no more changes.
  virtual void require_writable() const = 0;

  /// A writer for the columns of a version.
  [[nodiscard]] virtual std::unique_ptr<SegmentWriter> begin_segment() = 0;

  /// Replaces the checkpoint. The snapshot's columns come from finished writers of this store.
  virtual void commit(const SnapshotPtr& snapshot) = 0;

  /// Keeps such a snapshot beside the checkpoint, until commit() or withdraw().
  virtual void prepare(const SnapshotPtr& snapshot, std::uint64_t attempt) = 0;
  virtual void withdraw() = 0;
  [[nodiscard]] virtual SnapshotPtr prepared() const = 0;

  /// Keeps the segments of a snapshot that no checkpoint has yet, until the next call.
  virtual void retain(const SnapshotPtr& snapshot) = 0;

  /// Keeps such a snapshot under a name, in place of any that has it, until untag().
  virtual void tag(const std::string& name, const SnapshotPtr& snapshot) = 0;
  virtual void untag(const std::string& name) = 0;
  [[nodiscard]] virtual Tags tags() const = 0;

  /// If not, entries need no record, and none can be read back.
  [[nodiscard]] virtual bool has_log() const = 0;
  /// Reads and verifies the whole log.
  [[nodiscard]] virtual StoredReplica load() const = 0;

  [[nodiscard]] virtual Identity identity() const = 0;
  /// From then on it is the directory of a server on etcd.
  virtual void save(const RosterPtr& roster) = 0;

  // See ReplicaHost.
  virtual void save(const Membership& membership) = 0;
  virtual void append(std::span<const Entry> entries) = 0;
  [[nodiscard]] virtual std::vector<Entry> read(std::uint64_t first, std::uint64_t last) const = 0;
  virtual void cut_through(std::uint64_t version) = 0;
  virtual void truncate_after(std::uint64_t version) = 0;

  /// After a cut: leaves no byte of those entries in any file.
  virtual void erase_through(std::uint64_t version) = 0;
};

/// A graph that lasts as long as the process.
[[nodiscard]] std::unique_ptr<Store> make_memory_store(std::uint32_t partitions);

/// Takes the directory's one writer's lock, or throws Errc::locked naming the holder. Creates a
/// missing directory, upgrades an earlier format, and refuses another rank's or layout's.
[[nodiscard]] std::unique_ptr<Store> open_server_directory(const std::filesystem::path& directory,
                                                           const ClusterLayout& layout,
                                                           std::uint32_t rank);

/// The same for a server on etcd. It also takes the directory of a server with fixed peers, or of
/// an embedded graph. `fresh` has the layout and id for a new one.
[[nodiscard]] std::unique_ptr<Store> open_member_directory(const std::filesystem::path& directory,
                                                           const Identity& fresh);

/// The same for a graph on one server. `partitions` is only for a new one.
[[nodiscard]] std::unique_ptr<Store> open_directory(const std::filesystem::path& directory,
                                                    std::uint32_t partitions);

}  // namespace shoal
