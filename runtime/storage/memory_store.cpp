#include <utility>

#include "runtime/storage/store.hpp"

namespace shoal {
namespace {

class MemoryStore final : public Store {
 public:
  explicit MemoryStore(std::uint32_t partitions) : checkpoint_(Snapshot::empty(partitions)) {}

  [[nodiscard]] SnapshotPtr checkpoint() const override { return checkpoint_; }
  void require_writable() const override {}
  std::unique_ptr<SegmentWriter> begin_segment() override { return make_memory_writer(); }

  void commit(const SnapshotPtr& snapshot) override {
    checkpoint_ = snapshot;
    withdraw();
  }
  void prepare(const SnapshotPtr& snapshot, std::uint64_t /*attempt*/) override {
    prepared_ = snapshot;
  }
  void withdraw() override { prepared_ = nullptr; }
  [[nodiscard]] SnapshotPtr prepared() const override { return prepared_; }

  void retain(const SnapshotPtr& /*snapshot*/) override {}

  void tag(const std::string& name, const SnapshotPtr& snapshot) override {
    tags_[name] = snapshot;
  }
  void untag(const std::string& name) override { tags_.erase(name); }
  [[nodiscard]] Tags tags() const override { return tags_; }

  [[nodiscard]] bool has_log() const override { return false; }
  [[nodiscard]] StoredReplica load() const override { return {}; }
  [[nodiscard]] Identity identity() const override { return {}; }
  void save(const RosterPtr& /*roster*/) override {}
  void save(const Membership& /*membership*/) override {}
  void append(std::span<const Entry> /*entries*/) override {}
  [[nodiscard]] std::vector<Entry> read(std::uint64_t /*first*/,
                                        std::uint64_t /*last*/) const override {
    return {};
  }
  void cut_through(std::uint64_t /*version*/) override {}
  void truncate_after(std::uint64_t /*version*/) override {}
  void erase_through(std::uint64_t /*version*/) override {}

 private:
  SnapshotPtr checkpoint_;
  SnapshotPtr prepared_;
  Tags tags_;
};

}  // namespace

std::unique_ptr<Store> make_memory_store(std::uint32_t partitions) {
  return std::make_unique<MemoryStore>(partitions);
}

}  // namespace shoal
