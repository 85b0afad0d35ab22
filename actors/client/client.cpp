#include "actors/client/client.hpp"

#include <exception>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "actors/client/session.hpp"
#include "runtime/cluster/address.hpp"
#include "runtime/cluster/administration.hpp"
#include "runtime/cluster/info.hpp"
#include "runtime/cluster/scan_calls.hpp"
#include "runtime/cluster/tag_calls.hpp"
#include "runtime/core/numbers.hpp"
#include "runtime/loading/additions.hpp"
#include "runtime/loading/load.hpp"
#include "runtime/relational/load_tables.hpp"
#include "runtime/relational/unused_categories.hpp"
#include "runtime/sampling/sample_plan.hpp"

namespace shoal {
namespace {

ClientOptions checked(const ClientOptions& options) {
  if (!(options.timeout.count() > 0))
    fail(Errc::invalid_argument, "The timeout must be more than 0 seconds.");
  return options;
}

Client pinned_to(ViewPtr view, const Session& session) {
  auto pin = std::make_shared<Pin>(std::move(view));
  return Client(
      std::make_shared<Session>(Session{session.engine, session.options, std::move(pin)}));
}

/// With no scans, it has only the totals that a view keeps anyway.
GraphInfo count_graph(const Session& session, std::optional<ScanOptions> options = {}) {
  return session.with_view([&](const ViewPtr& view) {
    GraphInfo info{view->version(), view->schema(), view->layout()};
    session.on_this_thread([&](Control& control) {
      info.totals = options ? view->census(CensusDepth::features, control) : view->totals(control);
      if (!options) return;
      const std::vector<Scan> scans = plan_scans(info.schema, info.totals, *options);
      const std::vector<ScanResult> results = scan_graph(*view, scans, control);
      for (std::size_t i = 0; i < scans.size(); ++i)
        info.scans[{scans[i].figure, scans[i].table}] = results[i];
    });
    return info;
  });
}

GraphInfo info_of(const Session& session, const ScanOptions& scans) {
  GraphInfo info = count_graph(session, scans);
  info.servers = session.engine->servers(session);
  return info;
}

ScanOptions only_degrees(bool are_wanted) {
  return {are_wanted ? ScanDepth::full : ScanDepth::none, ScanDepth::none};
}

/// The load has been committed, so a failure to count is not its failure.
std::string describe_load(const Session& session, const GraphInfo& before, std::uint64_t version) {
  try {
    const GraphInfo after = count_graph(session);
    if (before.version + 1 == version && after.version == version)
      return describe_additions(after.schema, before.totals, after.totals, version);
  } catch (const Error& error) {
    return fmt::format("Made version {}, but cannot count it. {}", version, error.what());
  }
  return fmt::format("Made version {}, among other writes.", version);
}

constexpr int conflicts_max = 10;

StoredTables tables_of(const Client& graph) {
  return {std::bind_front(&Client::nodes, graph), std::bind_front(&Client::string_ids, graph),
          std::bind_front(&Client::features, graph), std::bind_front(&Client::neighbors, graph)};
}

void erase_unused_categories(const Client& graph) {
  if (std::ranges::none_of(graph.schema().node_types,
                           [](const NodeType& type) { return type.table.has_value(); }))
    return;
  const auto find = [](const Client& version) {
    return UnusedCategories(version.schema(), tables_of(version));
  };
  for (int tries = 1;; ++tries) {
    const UnusedCategories unused = find(graph.snapshot());
    if (unused.empty()) return;
    try {
      graph.write([&](WriteBuilder& write) { unused.erase(write); });
      return;
    } catch (const Error& error) {
      if (error.code() != Errc::write_conflict) throw;
      if (tries < conflicts_max) continue;
      fail(error.code(),
           "The categories that no row has were not erased, because other writes kept changing "
           "their tables. Pause those writes, and compact again.");
    }
  }
}

}  // namespace

Client::Client(const Server& server, const ClientOptions& options)
    : session_(std::make_shared<Session>(Session{server.engine_, checked(options)})) {}

Client Client::open(const OpenOptions& graph, const ClientOptions& options) {
  if (graph.target) refuse_mistaken_address(*graph.target);
  const bool is_cluster = graph.target && names_cluster(*graph.target);
  if (!is_cluster && (graph.forward || !graph.tls.empty())) {
    fail(Errc::invalid_argument, "TLS and forwarding are for a cluster's shoal:// address.");
  }
  if (is_cluster && !graph.config.empty())
    fail(Errc::invalid_argument,
         "A cluster's servers each read their own settings. Give the file to `shoal serve`.");
  checked(options);
  auto engine = is_cluster
                    ? make_cluster_engine(graph, options)
                    : make_embedded_engine({graph.target, graph.read_only, graph.threads,
                                            default_partitions, graph.config, graph.feature_cache});
  return Client(std::make_shared<Session>(Session{std::move(engine), options}));
}

std::shared_ptr<const Session> Client::session() const {
  std::shared_ptr<const Session> session = session_;
  if (!session->engine->forked() || session->pin) return session;
  const std::scoped_lock lock(fork_safe_mutex<Session>());
  for (; session->engine->forked() && !session->engine->closed(); session = session->in_child) {
    if (session->in_child) continue;
    auto engine = session->engine->reopen();
    if (!engine) break;
    session->in_child = std::make_shared<Session>(Session{std::move(engine), session->options});
  }
  return session;
}

void Client::close() const {
  std::unique_lock lock(fork_safe_mutex<Session>());
  const Session* latest = session_.get();
  while (latest->in_child) latest = latest->in_child.get();
  const auto engine = latest->engine;
  lock.unlock();
  engine->close();
}

Head Client::head() const {
  const auto own = session();
  if (!own->pin) return own->engine->head(*own);
  const ViewPtr view = own->view(true);
  return {view->version(), {view, &view->schema()}};
}

std::uint64_t Client::version() const { return head().version; }
Schema Client::schema() const { return *head().schema; }

GraphInfo Client::totals(std::chrono::duration<double> limit) const {
  const auto own = session();
  Session hurried{own->engine, own->options, own->pin};
  hurried.options.observer.on_poll = [&, end = std::chrono::steady_clock::now() + limit] {
    own->options.observer.poll();
    if (std::chrono::steady_clock::now() > end)
      fail(Errc::timeout, "The graph did not answer within {} s.", limit.count());
  };
  return count_graph(hurried);
}

std::string Client::info_json(bool with_degrees) const {
  return to_json(info_of(*session(), only_degrees(with_degrees)));
}

std::string Client::info_text(bool with_degrees) const {
  return to_text(info_of(*session(), only_degrees(with_degrees)));
}

GraphInfo Client::describe(const ScanOptions& scans) const {
  const auto own = session();
  GraphInfo info = info_of(*own, scans);
  info.storage = own->engine->storage(*own, info.servers);
  return info;
}

std::vector<ServerStatus> Client::servers() const {
  const auto own = session();
  return own->engine->servers(*own);
}

Traffic Client::traffic() const { return session()->engine->traffic(); }

std::size_t Client::stop_servers(const OpenOptions& graph, const ClientOptions& options) {
  Control control(nullptr, options.observer.on_poll);
  const auto link = link_to_cluster(graph, checked(options), true, control);
  return link ? shoal::stop_servers(*link, control) : 0;
}

void Client::drain_server(const OpenOptions& graph, const std::string& server,
                          const ClientOptions& options) {
  if (!names_cluster(graph.target.value_or(""))) {
    fail(Errc::invalid_argument, "{} is not a cluster's shoal:// address.",
         quote(graph.target.value_or("")));
  }
  Control control(nullptr, options.observer.on_poll);
  shoal::drain_server(*link_to_cluster(graph, checked(options), false, control), server, control);
}

std::uint64_t Client::refresh() const {
  const auto own = session();
  own->engine->require_open();
  return own->pin ? version() : own->engine->refresh(*own);
}

Client Client::snapshot() const {
  const auto own = session();
  return pinned_to(own->view(true), *own);
}

Client Client::snapshot(const std::string& tag) const {
  const auto own = session();
  return pinned_to(own->engine->tagged_view(*own, version_of_tag(tags(), tag)), *own);
}

Client Client::snapshot_at(std::uint64_t version) const {
  const auto own = session();
  return pinned_to(own->view_at(version), *own);
}

std::uint64_t Client::tag(const std::string& name) const {
  const auto own = session();
  const ViewPtr view = own->view(true);
  own->engine->tag(*own, name, *view);
  return view->version();
}

void Client::untag(const std::string& name) const {
  const auto own = session();
  std::ignore = version_of_tag(tags(), name);
  own->engine->untag(*own, name);
}

std::map<std::string, std::uint64_t> Client::tags() const {
  const auto own = session();
  own->engine->require_open();
  return own->engine->tags(*own);
}

void Client::release() const {
  if (session_->pin && !session_->engine->forked()) session_->pin->release();
}

std::uint64_t Client::write(const std::function<void(WriteBuilder&)>& fill,
                            std::optional<std::uint64_t> memory_bytes) const {
  return session()->write({fill, memory_bytes});
}

LoadResult Client::load(const LoadRequest& request) const {
  const auto own = session();
  LoadResult result;
  GraphInfo before;
  const auto existing = [&] {
    before = count_graph(*own);
    const auto list_nodes = [this](const std::string& type) {
      return nodes({.node_type = type, .any_order = true});
    };
    return ExistingGraph{before.schema, before.totals, list_nodes,
                         std::bind_front(&Client::sample, this)};
  };
  try {
    WriteJob job{
        .fill = [&](WriteBuilder& builder) { result = read_sources(request, builder, existing()); },
        .is_load = true};
    if (!request.options.memory.empty()) job.memory_bytes = parse_byte_size(request.options.memory);
    if (request.options.dry_run) {
      result = dry_run_load(request, existing(), own->observer());
      result.version = before.version;
      return result;
    }
    result.version = own->write(job);
  } catch (const Error& error) {
    if (error.code() == Errc::outcome_unknown) throw;
    fail(error.code(), "{} Nothing was loaded.", error.what());
  }
  result.summaries.push_back(describe_load(*own, before, result.version));
  return result;
}

LoadResult Client::load_tables(const TableRequest& request) const {
  const auto own = session();
  const StoredTables stored = tables_of(*this);
  TablesRead read;
  WriteJob job{.fill = [&](WriteBuilder& write) { read = read_tables(request, write, stored); }};
  if (!request.options.memory.empty()) job.memory_bytes = parse_byte_size(request.options.memory);
  for (int tries = 1;; ++tries) {
    try {
      if (request.options.dry_run) {
        const Head base = head();
        WriteBuilder discarded(*base.schema, Partitioner(default_partitions),
                               {.observer = own->observer(), .drain = [](const Write&) {}});
        job.fill(discarded);
        return {base.version, read.summaries, read.warnings};
      }
      const std::uint64_t version = own->write(job);
      read.summaries.push_back(fmt::format("Made version {}.", version));
      return {version, read.summaries, read.warnings};
    } catch (const Error& error) {
      if (error.code() == Errc::outcome_unknown) throw;
      if (error.code() != Errc::write_conflict || tries == conflicts_max)
        fail(error.code(), "{} Nothing was loaded.", error.what());
    }
  }
}

Batch Client::sample(const SampleQuery& query) const { return session()->read<Batch>(query); }
Neighbors Client::neighbors(const NeighborsQuery& query) const {
  return session()->read<Neighbors>(query);
}
std::vector<NamedArray> Client::features(const FeaturesQuery& query) const {
  return session()->read<std::vector<NamedArray>>(query);
}
std::vector<NamedArray> Client::walks(const WalksQuery& query) const {
  return session()->read<std::vector<NamedArray>>(query);
}
Buffer Client::about_edges(const EdgesQuery& query) const { return session()->read<Buffer>(query); }
Buffer Client::nodes(const NodesQuery& query) const { return session()->read<Buffer>(query); }
Buffer Client::random_nodes(const RandomNodesQuery& query) const {
  return session()->read<Buffer>(query);
}
Array Client::string_ids(const StringIdsQuery& query) const {
  return session()->read<Array>(query);
}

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
  auto own = session();
  const SamplePlan plan = own->with_view([&](const ViewPtr& view) {
    return own->on_this_thread(
        [&](Control& control) { return plan_sample(*view, options.sample, control); });
  });
  plan.check_inputs(options.seeds.size(), options.destinations.size(), options.times.size());
  options.check();
  return {std::move(own), std::make_shared<LoaderOptions>(std::move(options)), std::move(clock)};
}

Loader Client::adopt(const Loader& loader) const {
  auto own = session();
  own->engine->require_open();
  return {std::move(own), loader.options(), steady_microseconds};
}

std::uint64_t Client::compact() const {
  const auto own = session();
  std::exception_ptr failure;
  try {
    erase_unused_categories(*this);
  } catch (const Error&) {
    failure = std::current_exception();  // The rest can still be erased.
  }
  const std::uint64_t version = own->engine->compact(*own);
  if (failure) std::rethrow_exception(failure);
  return version;
}

void Client::set_sample_cache(std::uint64_t entries, std::uint64_t reads) const {
  const auto own = session();
  own->engine->require_open();
  own->engine->actors().readers().sample_cache().configure(entries, reads);
}

std::uint64_t Client::check() const {
  const auto own = session();
  return own->engine->check(*own);
}

std::uint64_t Client::backup(const std::filesystem::path& target) const {
  const auto own = session();
  const ViewPtr view = own->view(true);
  own->backup(*view, target);
  return view->version();
}

std::uint64_t Client::export_files(const std::filesystem::path& target) const {
  const auto own = session();
  const ViewPtr view = own->view(true);
  own->engine->export_files(*own, *view, target);
  return view->version();
}

std::uint64_t Client::restore(const std::filesystem::path& source) const {
  return restore(open_saved_graph(source));
}

std::uint64_t Client::restore(const SavedGraph& saved) const {
  require_unwritten(version());
  if (saved.version == 0) return 0;
  const auto fill = [&](WriteBuilder& builder) {
    builder.restore(saved.schema, saved.version);
    saved.read_rows(builder);
  };
  return session()->write({.fill = fill, .is_load = true});
}

}  // namespace shoal
