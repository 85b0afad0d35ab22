#include "actors/loader.hpp"

#include "runtime/sampling/prefetch_queue.hpp"

namespace shoal {
namespace {

using Finished = std::variant<Answer<Batch>, Error>;

struct LoaderState {
  static inline const char* name = "shoal.loader";
  std::shared_ptr<const LoaderSetup> setup;
  PrefetchQueue<Finished> queue;
  std::uint64_t awaited = 0;
  caf::typed_response_promise<Answer<Batch>> promise;
};

using Self = LoaderActor::stateful_pointer<LoaderState>;

void deliver_if_ready(LoaderState& state) {
  const Finished* outcome = state.promise.pending() ? state.queue.find(state.awaited) : nullptr;
  if (outcome == nullptr) return;
  if (const auto* error = std::get_if<Error>(outcome)) {
    state.promise.deliver(to_caf_error(*error));
  } else {
    state.promise.deliver(std::get<Answer<Batch>>(*outcome));
  }
  state.promise = {};
  state.queue.take_before(state.awaited + 1);
}

void advance(Self self) {
  LoaderState& state = self->state;
  deliver_if_ready(state);
  while (const auto batch = state.queue.start_next()) {
    const auto finish = [self, batch = *batch](Finished outcome) {
      self->state.queue.finish(batch, std::move(outcome));
      advance(self);
    };
    try {
      ReadContext context = state.setup->context;
      context.batch = *batch;
      auto [reader, message] =
          state.setup->readers.address(state.setup->plan->query(*batch), std::move(context));
      request<Answer<Batch>>(self, reader, std::move(message), finish, finish);
    } catch (...) {
      state.queue.finish(*batch, current_error());
      deliver_if_ready(state);
    }
  }
}

LoaderActor::behavior_type loader_actor(Self self,
                                        const std::shared_ptr<const LoaderSetup>& setup) {
  self->state.setup = setup;
  self->state.queue = {setup->plan->batches(), setup->prefetch};
  advance(self);
  return {[self](const Envelope<wire::NextBatchRequest>& request) {
    auto promise = self->make_response_promise<Answer<Batch>>();
    self->state.promise = promise;
    self->state.awaited = request.message.read([](auto in) { return in.getBatch(); });
    self->state.queue.extend_to(self->state.setup->plan->batches());
    self->state.queue.take_before(self->state.awaited);
    advance(self);
    return promise;
  }};
}

}  // namespace

LoaderActor spawn_loader(caf::actor_system& system, LoaderSetup setup) {
  return spawn(system, loader_actor, std::make_shared<const LoaderSetup>(std::move(setup)));
}

}  // namespace shoal
