#include "actors/client.hpp"

#include "actors/session.hpp"
#include "runtime/graph/info.hpp"
#include "runtime/sampling/sample_plan.hpp"

namespace shoal {

Client::Client(const Server& server, ClientOptions options)
    : session_(std::make_shared<Session>(Session{server.engine_, std::move(options)})) {
  if (!(session_->options.timeout.count() > 0)) {
    fail(Errc::invalid_argument, "The timeout must be more than 0 seconds.");
  }
}

std::uint64_t Client::version() const { return session_->engine->snapshot()->version(); }
Schema Client::schema() const { return session_->engine->snapshot()->schema(); }
std::string Client::info_json() const { return shoal::info_json(*session_->engine->snapshot()); }
std::string Client::info_text() const { return shoal::info_text(*session_->engine->snapshot()); }

std::uint64_t Client::refresh() const {
  const Engine& engine = *session_->engine;
  engine.require_open();
  if (!engine.options().read_only) return version();
  const Envelope<wire::OpenRequest> request{empty_message<wire::OpenRequest>()};
  return version_of(
      session_->await(ask<Answer<>>(engine.sequencer(), request), *engine.new_control()));
}

std::uint64_t Client::write(const std::function<void(WriteBuilder&)>& fill) const {
  const Engine& engine = *session_->engine;
  const Observer& observer = session_->options.observer;
  const SnapshotPtr base = engine.snapshot();
  if (engine.options().read_only) {
    fail(Errc::read_only, "The graph was opened read-only. Open it for writing to change it.");
  }
  const auto poll = [&] {
    observer.poll();
    engine.require_open();
  };
  WriteBuilder builder(base->schema(), base->partitioner(),
                       {{poll, observer.on_progress}, engine.options().threads});
  fill(builder);
  auto write = std::make_shared<const Write>(std::move(builder).finish());
  poll();

  const auto control = engine.new_control();
  auto reply = ask<Answer<>>(engine.sequencer(), Envelope{empty_message<wire::WriteRequest>(),
                                                          WriteContext{std::move(write), control}});
  return version_of(session_->await(std::move(reply), *control, [&] {
    observer.progress("Building the graph", control->steps(), base->partitioner().count());
  }));
}

LoadResult Client::load(const LoadRequest& request) const {
  LoadResult result;
  try {
    result.version =
        write([&](WriteBuilder& builder) { result.summaries = load_files(request, builder); });
  } catch (const Error& error) {
    if (error.code() == Errc::outcome_unknown) throw;
    fail(error.code(), "{} Nothing was loaded.", error.what());
  }
  return result;
}

Batch Client::sample(const SampleQuery& query) const { return session_->read<Batch>(query); }

Neighbors Client::neighbors(const NeighborsQuery& query) const {
  return session_->read<Neighbors>(query);
}

std::vector<NamedArray> Client::features(const FeaturesQuery& query) const {
  return session_->read<std::vector<NamedArray>>(query);
}

Buffer Client::nodes(const NodesQuery& query) const { return session_->read<Buffer>(query); }

Array Client::string_ids(const StringIdsQuery& query) const { return session_->read<Array>(query); }

std::vector<Key> Client::known_keys(const std::string& node_type, const StringList& ids) const {
  StringIdsQuery query{node_type, std::vector<Key>(ids.size())};
  for (std::size_t i = 0; i < ids.size(); ++i) query.keys[i] = key_of(ids[i]);
  const Array found = string_ids(query);
  const ArrayView known = found.view();
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (ids[i].empty() || known[i] != ids[i]) {
      fail(Errc::unknown_node, "There is no node {}. Check the id, or add the node.",
           quote(ids[i]));
    }
  }
  return std::move(query.keys);
}

Loader Client::loader(LoaderOptions options, Clock clock) const {
  std::ignore = plan_sample(*session_->engine->snapshot(), options.sample);
  std::ignore = options.batches();
  return {session_, std::move(options), std::move(clock)};
}

}  // namespace shoal
