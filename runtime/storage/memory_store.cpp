#include "runtime/storage/store.hpp"

namespace shoal {
namespace {

class MemoryStore final : public Store {
 public:
  explicit MemoryStore(std::uint32_t partitions) : latest_(Snapshot::empty(partitions)) {}

  [[nodiscard]] std::uint32_t partitions() const override { return latest_->partitioner().count(); }
  SnapshotPtr latest() override { return latest_; }
  std::unique_ptr<SegmentWriter> begin_segment() override { return make_memory_writer(); }
  void require_writable() const override {}
  void append(std::uint64_t version, const Write& write) override {
    backlog_.add(version, write.bytes);
  }

  void commit(const SnapshotPtr& snapshot) override {
    latest_ = snapshot;
    backlog_.cut_through(snapshot->version());
  }

 private:
  SnapshotPtr latest_;
};

}  // namespace

std::unique_ptr<Store> make_memory_store(std::uint32_t partitions) {
  return std::make_unique<MemoryStore>(partitions);
}

}  // namespace shoal
