#pragma once

#include <filesystem>
#include <memory>

#include "runtime/replication/layout.hpp"
#include "runtime/replication/protocol.hpp"
#include "runtime/storage/directory.hpp"
#include "runtime/storage/store.hpp"
#include "runtime/storage/write_log.hpp"

namespace shoal {

/// One server's directory. As a Store it holds the applied versions; its log, which runs ahead of
/// them and is cut later, is the Replica's to write.
class ServerStore final : public Store {
 public:
  /// Creates a missing directory. Refuses one that was made for another rank or layout.
  ServerStore(const std::filesystem::path& path, const ClusterLayout& layout, std::uint32_t rank);

  [[nodiscard]] std::uint32_t partitions() const override { return layout_.partitions; }
  [[nodiscard]] SnapshotPtr latest() override { return directory_.manifest().snapshot; }
  void require_writable() const override { directory_.require_writable(); }
  [[nodiscard]] std::unique_ptr<SegmentWriter> begin_segment() override {
    return directory_.begin_segment();
  }
  void append(std::uint64_t version, const Write& write) override {
    backlog_.add(version, write.bytes);
  }
  void commit(const SnapshotPtr& snapshot) override;

  /// Reads and verifies the whole log.
  [[nodiscard]] StoredReplica load() const;
  void save(const Membership& membership);

  [[nodiscard]] Directory& directory() { return directory_; }
  [[nodiscard]] WriteLog& log() { return log_; }

 private:
  ClusterLayout layout_;
  std::uint32_t rank_;
  Directory directory_;
  WriteLog log_;
};

}  // namespace shoal
