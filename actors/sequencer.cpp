#include "actors/sequencer.hpp"

#include <memory>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "actors/shard_group.hpp"
#include "runtime/core/log.hpp"
#include "runtime/storage/keeper.hpp"

namespace shoal {
namespace {

struct Sequencer {
  SequencerSetup setup;
  std::optional<Keeper> keeper = {};

  void open(SequencerActor::pointer self) {
    if (keeper || !setup.store) return open_keeper().reload();
    std::vector<std::uint32_t> all(setup.store->partitions());
    std::iota(all.begin(), all.end(), 0);
    keeper.emplace(KeeperSetup{
        std::exchange(setup.store, {}),
        std::make_shared<ShardGroup>(self->system(), all, setup.cores), setup.cores, setup.threads,
        [board = setup.board](const SnapshotPtr& snapshot) {
          board->post(snapshot);
          log(LogLevel::debug, fmt::format("Published version {}", snapshot->version()));
        },
        teller<wire::WorkEnded>(SequencerActor(self))});
  }

  Keeper& open_keeper() {
    if (!keeper) fail(Errc::closed, "The graph is closed.");
    return *keeper;
  }

  /// Answers with the version after `work`.
  auto run(const auto& work) {
    return guarded([&] {
      work();
      const std::uint64_t version = open_keeper().version();
      setup.board->announce(version);
      return answer(version);
    });
  }
};

SequencerActor::behavior_type sequencer_actor(SequencerActor::pointer self,
                                              const std::shared_ptr<Sequencer>& state) {
  return {
      [=](const Envelope<wire::OpenRequest>&) { return state->run([&] { state->open(self); }); },
      [=](Envelope<wire::WriteRequest, WriteContext>& request) {
        // Moved out, so that its spilled rows are gone before the caller hears the answer.
        const WriteContext context = std::move(request.cargo);
        return state->run([&] { state->open_keeper().write(*context.write, *context.control); });
      },
      [=](const Controlled<wire::FlushRequest>& request) {
        return state->run([&] { state->open_keeper().flush(*request.cargo); });
      },
      [=](const Controlled<wire::CompactRequest>& request) {
        return state->run([&] { state->open_keeper().compact_now(*request.cargo); });
      },
      [=](const Envelope<wire::WorkEnded>&) {
        if (state->keeper) state->keeper->collect_compaction();
      },
      [=](const Envelope<wire::CloseRequest>&) {
        const std::uint64_t last = state->keeper ? state->keeper->version() : 0;
        state->keeper.reset();
        state->setup.board->post(nullptr);
        return answer(last);
      }};
}

}  // namespace

SequencerActor spawn_sequencer(caf::actor_system& system, SequencerSetup setup) {
  return spawn<caf::detached>(system, sequencer_actor,
                              std::make_shared<Sequencer>(std::move(setup)));
}

}  // namespace shoal
