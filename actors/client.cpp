#include "actors/client.hpp"

#include "actors/session.hpp"
#include "runtime/formats/export.hpp"
#include "runtime/formats/numbers.hpp"
#include "runtime/graph/info.hpp"
#include "runtime/sampling/sample_plan.hpp"
#include "runtime/storage/maintenance.hpp"

namespace shoal {

namespace {

SpillPolicy spill_policy(const ServerOptions& server, std::optional<std::uint64_t> memory_bytes) {
  constexpr std::uint64_t default_bytes = std::uint64_t{1} << 30;
  if (server.directory) return {memory_bytes.value_or(default_bytes), *server.directory};
  return memory_bytes ? SpillPolicy{*memory_bytes, std::filesystem::temp_directory_path()}
                      : SpillPolicy{};
}

}  // namespace

Client::Client(const Server& server, ClientOptions options)
    : session_(std::make_shared<Session>(Session{server.engine_, std::move(options)})) {
  if (!(session_->options.timeout.count() > 0)) {
    fail(Errc::invalid_argument, "The timeout must be more than 0 seconds.");
  }
}

std::uint64_t Client::version() const {
  return session_->pin ? session_->snapshot()->version() : session_->engine->version();
}
Schema Client::schema() const {
  return (session_->pin ? session_->snapshot() : session_->engine->snapshot())->schema();
}
std::string Client::info_json() const { return shoal::info_json(*session_->snapshot()); }
std::string Client::info_text() const { return shoal::info_text(*session_->snapshot()); }

std::uint64_t Client::refresh() const {
  const Engine& engine = *session_->engine;
  engine.require_open();
  if (!engine.options().read_only || session_->pin) return version();
  const Envelope<wire::OpenRequest> request{empty_message<wire::OpenRequest>()};
  return version_of(
      session_->await(ask<Answer<>>(engine.sequencer(), request), *engine.new_control()));
}

Client Client::pinned() const {
  const auto pin = std::make_shared<SnapshotBoard>();
  pin->post(session_->snapshot());
  return Client(std::make_shared<Session>(Session{session_->engine, session_->options, pin}));
}

void Client::release() const {
  if (session_->pin && !session_->engine->forked()) session_->pin->post(nullptr);
}

std::uint64_t Client::write(const std::function<void(WriteBuilder&)>& fill,
                            std::optional<std::uint64_t> memory_bytes) const {
  const Engine& engine = *session_->engine;
  const Observer observer = session_->observer();
  const SnapshotPtr base = engine.snapshot();
  if (session_->pin) fail(Errc::read_only, "A snapshot cannot be written. Write to its graph.");
  if (engine.options().read_only) {
    fail(Errc::read_only, "The graph was opened read-only. Open it for writing to change it.");
  }

  WriteBuilder builder(
      base->schema(), base->partitioner(),
      {observer, engine.options().threads, spill_policy(engine.options(), memory_bytes)});
  fill(builder);
  auto write = std::make_shared<const Write>(std::move(builder).finish());
  observer.poll();

  const auto control = engine.new_control();
  auto reply = ask<Answer<>>(engine.sequencer(), Envelope{empty_message<wire::WriteRequest>(),
                                                          WriteContext{std::move(write), control}});
  return version_of(session_->await(std::move(reply), *control, [&] {
    observer.progress("Building the graph", control->steps(), base->partitioner().count());
  }));
}

LoadResult Client::load(const LoadRequest& request) const {
  const std::string& memory = request.options.memory;
  LoadResult result;
  try {
    result.version =
        write([&](WriteBuilder& builder) { result.summaries = load_files(request, builder); },
              memory.empty() ? std::nullopt : std::optional(parse_byte_size(memory)));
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

Buffer Client::random_nodes(const RandomNodesQuery& query) const {
  return session_->read<Buffer>(query);
}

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
  std::ignore = plan_sample(*session_->snapshot(), options.sample);
  std::ignore = options.batches();
  return {session_, std::move(options), std::move(clock)};
}

std::uint64_t Client::compact() const {
  const Engine& engine = *session_->engine;
  engine.require_open();
  const auto control = engine.new_control();
  const Envelope request{empty_message<wire::CompactRequest>(), control};
  return version_of(session_->await(ask<Answer<>>(engine.sequencer(), request), *control));
}

void Client::set_sample_cache(std::uint64_t entries, std::uint64_t reads) const {
  session_->engine->require_open();
  session_->engine->readers().sample_cache().configure(entries, reads);
}

std::uint64_t Client::check() const {
  return check_snapshot(*session_->snapshot(), session_->observer());
}

std::uint64_t Client::back_up(const std::filesystem::path& target) const {
  const SnapshotPtr snapshot = session_->snapshot();
  shoal::back_up(*snapshot, target, session_->observer());
  return snapshot->version();
}

std::uint64_t Client::export_files(const std::filesystem::path& target) const {
  const SnapshotPtr snapshot = session_->snapshot();
  export_graph(*snapshot, target, session_->observer());
  return snapshot->version();
}

}  // namespace shoal
