#include "actors/client/loader.hpp"

#include <atomic>

#include "actors/client/session.hpp"
#include "actors/iterator_metrics.hpp"
#include "actors/loader.hpp"
#include "runtime/core/machine.hpp"
#include "runtime/sampling/lookahead.hpp"

namespace shoal {

namespace {

constexpr std::size_t timeline_spans_max = 65'536;  // 2 MiB.

LoaderSettings settings_of(Engine& engine, const LoaderOptions& options) {
  // Beyond this, a deeper queue costs a batch's memory for each thread and gains little.
  constexpr std::size_t default_prefetch_max = 17;
  const std::size_t usual = std::min(engine.actors().readers().size() + 1, default_prefetch_max);
  return {engine.actors().threads(), available_cores(),
          options.prefetch != 0 ? options.prefetch : usual, engine.peers()};
}

}  // namespace

struct Loader::State {
  std::shared_ptr<const Session> session;  // First, so that it outlives the meter's actor.
  std::shared_ptr<const LoaderOptions> options;
  LoaderSettings settings;
  std::shared_ptr<CallMeter> meter;
  std::atomic<ViewPtr> shared_view;  // Of the last epoch, which other trainers may yet begin.

  State(std::shared_ptr<const Session> of, std::shared_ptr<const LoaderOptions> wanted, Clock clock)
      : session(std::move(of)),
        options(std::move(wanted)),
        settings(settings_of(*session->engine, *options)),
        meter(std::make_shared<CallMeter>(session->engine->actors().system(),
                                          stage::first_server + settings.servers.size(),
                                          std::move(clock), timeline_spans_max)) {}

  State(const State& other, std::shared_ptr<CallMeter> shared)
      : session(other.session),
        options(other.options),
        settings(other.settings),
        meter(std::move(shared)) {}

  [[nodiscard]] std::shared_ptr<Meters> meters() const {
    return options->collect_stats ? meter->meters() : nullptr;
  }
};

struct Epoch::State {
  std::shared_ptr<Loader::State> loader;
  std::shared_ptr<EpochPlan> plan;
  std::shared_ptr<Control> control;
  LoaderActor actor;
  std::uint64_t version;
  bool is_listed;
  std::size_t delivered = 0;
  std::exception_ptr failure;

  State(std::shared_ptr<Loader::State> of, const EpochStart& start, const ViewPtr& view)
      : loader(std::move(of)), version(view->version()), is_listed(start.listed) {
    Engine& engine = *loader->session->engine;
    plan = std::make_shared<EpochPlan>(loader->options, start, loader->session->options.observer);
    control = loader->session->new_control();
    control->measure_with(loader->meters());
    actor = spawn_loader(engine.actors().system(), {plan,
                                                    loader->settings.prefetch,
                                                    engine.actors().readers(),
                                                    {view, control, engine.forwards(), nullptr,
                                                     std::make_shared<Lookahead>(plan)}});
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() { stop(); }

  void stop() {
    control->cancel();
    if (actor) dismiss(std::exchange(actor, {}));
  }

  LoadedBatch fetch() {
    const Session& session = *loader->session;
    Meters::Call call(loader->meters(), stage::wait);
    session.options.observer.poll();
    const Envelope<wire::NextBatchRequest> request{
        Message<wire::NextBatchRequest>::build([&](auto out) { out.setBatch(delivered); })};
    LoadedBatch next{session.await(ask<Answer<Batch>>(actor, request), *control).payload,
                     plan->inputs(delivered), plan->is_padding(delivered)};
    call.deliver(next.batch.bytes());
    plan->forget(delivered);
    if (++delivered == plan->batches() && !is_listed) stop();  // Lets go of the version.
    return next;
  }
};

std::optional<LoadedBatch> Epoch::next() {
  if (state_->failure) std::rethrow_exception(state_->failure);
  if (state_->delivered == state_->plan->batches()) return std::nullopt;
  state_->loader->session->engine->require_open();
  try {
    return state_->fetch();
  } catch (const std::exception&) {
    state_->failure = std::current_exception();
    state_->stop();
    throw;
  }
}

void Epoch::append(std::vector<std::uint64_t> inputs) { state_->plan->append(std::move(inputs)); }

std::size_t Epoch::room() const {
  const std::size_t wanted = state_->delivered + 1 + state_->loader->settings.prefetch;
  return wanted - std::min(wanted, state_->plan->batches());
}

std::uint64_t Epoch::version() const { return state_->version; }

void Epoch::hand_over(const std::function<void()>& work) const {
  measure(state_->loader->meters(), stage::hand_over, work);
}

Loader::Loader(std::shared_ptr<const Session> session, std::shared_ptr<const LoaderOptions> options,
               Clock clock)
    : state_(make_fork_safe<State>(std::move(session), std::move(options), std::move(clock))) {}

std::size_t Loader::batches() const { return state_->options->batches(); }

Epoch Loader::epoch(std::uint64_t number) const {
  return resume({number, state_->options->seed}, std::nullopt);
}

Epoch Loader::resume(const EpochStart& start, std::optional<std::uint64_t> version) const {
  const Session& session = *state_->session;
  const LoaderOptions& options = *state_->options;
  ViewPtr view;
  if (version) {
    view = session.view_at(*version);
  } else if (options.world_size == 1) {
    view = session.view(true);
  } else {
    view = session.shared_view({options.epoch_id(start), options.rank, fresh_seed()});
    state_->shared_view = view;
  }
  return Epoch(make_fork_safe<Epoch::State>(state_, start, view));
}

const std::shared_ptr<const LoaderOptions>& Loader::options() const { return state_->options; }

Loader Loader::with_stats_of(const Loader& earlier) const {
  return Loader(make_fork_safe<State>(*state_, earlier.state_->meter));
}

IteratorStats Loader::stats() const { return report().waits; }

LoaderReport Loader::report() const {
  state_->session->engine->require_same_process();
  return LoaderReport::of(state_->meter->read(), state_->settings);
}

Timeline::Reading Loader::timeline() const {
  state_->session->engine->require_same_process();
  return state_->meter->timeline();
}

}  // namespace shoal
