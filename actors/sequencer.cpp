#include "actors/sequencer.hpp"

#include <caf/scoped_actor.hpp>
#include <optional>

#include "actors/log.hpp"
#include "actors/shard.hpp"

namespace shoal {
namespace {

template <class Schema>
Message<Schema> for_version(std::uint64_t version) {
  return Message<Schema>::build([&](auto out) { out.setVersion(version); });
}

class Sequencer {
 public:
  Sequencer(caf::actor_system& system, SequencerSetup setup)
      : system_(system), setup_(std::move(setup)) {}

  std::uint64_t open() {
    const SnapshotPtr stored = store().latest();
    shards_.clear();
    for (std::uint32_t number = 0; number < stored->partitioner().count(); ++number) {
      shards_.push_back(spawn_shard(system_, number, setup_.cores));
    }
    return publish(*stored);
  }

  std::uint64_t write(WriteContext context) {
    const auto control = context.control;
    control->checkpoint();
    auto writer = store().begin_segment();
    const SnapshotPtr current = setup_.board->latest();
    const std::uint64_t version = current->version() + 1;
    PreparedWrite prepared(*current, *context.write, *control);
    const auto staging = std::make_shared<const Staging>(Staging{
        std::move(context), std::move(prepared), segments_to_retire(*current), std::move(writer)});

    auto partitions = ask_shards(setup_.threads, [&](std::size_t /*shard*/) {
      return StageWrite{for_version<wire::StageRequest>(version), staging};
    });
    staging->writer->finish();
    const auto next =
        std::make_shared<Snapshot>(version, staging->prepared.schema(), std::move(partitions));
    control->begin_commit();
    store().commit(next);
    return publish(*next);
  }

  std::uint64_t close() {
    const SnapshotPtr last = setup_.board->latest();
    setup_.board->post(nullptr);
    setup_.store.reset();
    shards_.clear();
    return last ? last->version() : 0;
  }

 private:
  [[nodiscard]] Store& store() const {
    if (!setup_.store) fail(Errc::closed, "The graph is closed.");
    return *setup_.store;
  }

  std::uint64_t publish(const Snapshot& stored) {
    const auto message = for_version<wire::PublishRequest>(stored.version());
    auto lent = ask_shards(shards_.size(), [&](std::size_t shard) {
      return Publish{message, stored.partitions()[shard]};
    });
    setup_.board->post(
        std::make_shared<Snapshot>(stored.version(), stored.schema(), std::move(lent)));
    logger().debug("Published version {}", stored.version());
    return stored.version();
  }

  /// Keeps at most `window` requests in flight, which leaves the scheduler a thread for loaders.
  /// After an error it asks no more, but still waits for those that it has asked.
  Snapshot::Partitions ask_shards(std::size_t window, const auto& request_for) {
    const caf::scoped_actor self(system_);
    Snapshot::Partitions partitions(shards_.size());
    std::optional<Error> failure;
    std::size_t asked = 0;
    for (std::size_t answered = 0;; ++answered) {
      for (; !failure && asked < std::min(answered + window, shards_.size()); ++asked) {
        self->send(shards_[asked], request_for(asked));
      }
      if (answered == asked) break;
      self->receive(
          [&](const Answer<LentPartition>& lent) {
            partitions[lent.cargo.number] = lent.cargo.partition;
          },
          [&](const caf::error& error) {
            if (!failure) failure = from_caf_error(error);
          });
    }
    if (failure) throw Error(*failure);
    return partitions;
  }

  caf::actor_system& system_;
  SequencerSetup setup_;
  std::vector<ShardActor> shards_;
};

SequencerActor::behavior_type sequencer_actor(const std::shared_ptr<Sequencer>& sequencer) {
  return {[sequencer](const Envelope<wire::OpenRequest>&) {
            return guarded([&] { return answer(sequencer->open()); });
          },
          [sequencer](Envelope<wire::WriteRequest, WriteContext>& request) {
            return guarded([&] { return answer(sequencer->write(std::move(request.cargo))); });
          },
          [sequencer](const Envelope<wire::CloseRequest>&) { return answer(sequencer->close()); }};
}

}  // namespace

SequencerActor spawn_sequencer(caf::actor_system& system, SequencerSetup setup) {
  return system.spawn<caf::detached>(sequencer_actor,
                                     std::make_shared<Sequencer>(system, std::move(setup)));
}

}  // namespace shoal
