#include "actors/reader.hpp"

#include <algorithm>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/cluster/whole_reads.hpp"
#include "runtime/server/server_context.hpp"

namespace shoal {
namespace {

struct Reader {
  Evaluator evaluator;
  std::shared_ptr<CoreBudget> cores;

  auto run(const auto& query, const ReadContext& context) {
    if constexpr (std::is_same_v<decltype(query), const SampleQuery&>) {
      if (context.epoch)
        return evaluator.run(*context.view, query, *context.control, *context.epoch, context.batch);
    }
    return evaluator.run(*context.view, query, *context.control);
  }
};

template <class Schema>
auto handler(const std::shared_ptr<Reader>& reader) {
  return [reader](Read<Schema>& request) {
    return guarded([&] {
      // Moved out, so that the claim is gone before the answer prompts the next request.
      const ReadContext context = std::move(request.payload);
      const std::scoped_lock core(*reader->cores);
      context.control->checkpoint();
      const View& view = *context.view;
      // On the wire, version 0 would mean the newest.
      return answer(view.version(), context.forward && view.version() > 0
                                        ? forward(dynamic_cast<const ClusterView&>(view),
                                                  request.message, *context.control)
                                        : reader->run(decode(request.message), context));
    });
  };
}

ReaderActor::behavior_type reader_actor(const std::shared_ptr<Reader>& reader) {
  return {handler<wire::SampleRequest>(reader),
          handler<wire::NeighborsRequest>(reader),
          handler<wire::FeaturesRequest>(reader),
          handler<wire::EdgesRequest>(reader),
          handler<wire::WalksRequest>(reader),
          handler<wire::StringIdsRequest>(reader),
          handler<wire::NodesRequest>(reader),
          handler<wire::RandomNodesRequest>(reader),
          [reader](Call& call) {
            const CallContext context = std::move(call.payload);
            context.reply_with([&] {
              const std::scoped_lock core(*reader->cores);
              return context.server->answer({call.message, context.columns}, context.caller,
                                            reader->evaluator);
            });
          }};
}

}  // namespace

ReaderPool::ReaderPool(caf::actor_system& system, std::size_t readers, const BufferPool& buffers,
                       const std::shared_ptr<CoreBudget>& cores,
                       const std::shared_ptr<DiskCache>& disk_cache)
    : members_(std::make_shared<std::vector<Member>>()) {
  for (std::size_t i = 0; i < readers; ++i) {
    const auto reader = std::make_shared<Reader>(Evaluator(buffers, cache_, disk_cache), cores);
    members_->push_back(
        {spawn<caf::detached>(system, reader_actor, reader), std::make_shared<char>()});
  }
}

const ReaderPool::Member& ReaderPool::least_busy() const {
  return *std::ranges::min_element(*members_, {},
                                   [](const Member& member) { return member.claims.use_count(); });
}

void ReaderPool::hand(Call call) const {
  const Member& member = least_busy();
  call.payload.claim = member.claims;
  tell(member.actor, std::move(call));
}

void ReaderPool::dismiss_all() const {
  for (const Member& member : *members_) dismiss(member.actor);
}

}  // namespace shoal
