#include "actors/reader.hpp"

#include "runtime/sampling/gather.hpp"
#include "runtime/sampling/listing.hpp"
#include "runtime/sampling/sampler.hpp"

namespace shoal {
namespace {

struct Reader {
  BufferPool buffers;
  std::shared_ptr<CoreBudget> cores;
  std::shared_ptr<SampleCache> cache;
  Sampler sampler{buffers};

  Batch run(const Snapshot& snapshot, const SampleQuery& query, Control& control) {
    return sampler.sample(snapshot, query, control);
  }
  Neighbors run(const Snapshot& snapshot, const NeighborsQuery& query, Control& control) {
    return cache->neighbors(sampler, snapshot, query, control);
  }
  auto run(const Snapshot& snapshot, const FeaturesQuery& query, Control& control) {
    return Gatherer(snapshot, buffers, control).features(query);
  }
  Array run(const Snapshot& snapshot, const StringIdsQuery& query, Control& control) {
    return Gatherer(snapshot, buffers, control)
        .string_ids(snapshot.schema().node_type(query.node_type), query.keys);
  }
  static Buffer run(const Snapshot& snapshot, const NodesQuery& query, Control& control) {
    return list_nodes(snapshot, query, control);
  }
  static Buffer run(const Snapshot& snapshot, const RandomNodesQuery& query, Control& control) {
    return random_nodes(snapshot, query, control);
  }
};

template <class Schema>
auto handler(const std::shared_ptr<Reader>& reader) {
  return [reader](Read<Schema>& request) {
    return guarded([&] {
      // Moved out, so that the claim is gone before the answer prompts the next request.
      const ReadContext context = std::move(request.cargo);
      const std::scoped_lock core(*reader->cores);
      context.control->checkpoint();
      return answer(context.snapshot->version(),
                    reader->run(*context.snapshot, decode(request.message), *context.control));
    });
  };
}

ReaderActor::behavior_type reader_actor(const std::shared_ptr<Reader>& reader) {
  return {handler<wire::SampleRequest>(reader),   handler<wire::NeighborsRequest>(reader),
          handler<wire::FeaturesRequest>(reader), handler<wire::StringIdsRequest>(reader),
          handler<wire::NodesRequest>(reader),    handler<wire::RandomNodesRequest>(reader)};
}

}  // namespace

ReaderPool::ReaderPool(caf::actor_system& system, std::size_t readers, const BufferPool& buffers,
                       const std::shared_ptr<CoreBudget>& cores)
    : members_(std::make_shared<std::vector<Member>>()) {
  for (std::size_t i = 0; i < readers; ++i) {
    members_->push_back({system.spawn<caf::detached>(reader_actor, std::make_shared<Reader>(Reader{
                                                                       buffers, cores, cache_})),
                         std::make_shared<char>()});
  }
}

const ReaderPool::Member& ReaderPool::least_busy() const {
  return *std::ranges::min_element(*members_, {},
                                   [](const Member& member) { return member.claims.use_count(); });
}

void ReaderPool::dismiss_all() const {
  for (const Member& member : *members_) dismiss(member.actor);
}

}  // namespace shoal
