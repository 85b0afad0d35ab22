#include <chrono>
#include <filesystem>
#include <future>
#include <memory>
#include <optional>

#include "actors/client/session.hpp"
#include "actors/replica.hpp"
#include "actors/server/embedded_link.hpp"
#include "runtime/cluster/address.hpp"
#include "runtime/cluster/tag_calls.hpp"
#include "runtime/core/directory_size.hpp"
#include "runtime/core/machine.hpp"
#include "runtime/core/replacement.hpp"
#include "runtime/exports/export.hpp"
#include "runtime/sampling/snapshot_view.hpp"
#include "runtime/storage/directory.hpp"
#include "runtime/storage/maintenance.hpp"
#include "runtime/storage/read_graph.hpp"

namespace shoal {
namespace {

ServerOptions checked(ServerOptions options) {
  if (options.partitions == 0 || options.partitions > partitions_max) {
    fail(Errc::invalid_argument, "A graph has 1 to {} partitions.", partitions_max);
  }
  if (options.directory &&
      (options.directory->empty() || names_cluster(options.directory->string()))) {
    fail(Errc::invalid_argument, "{} cannot name a graph's directory.",
         quote(options.directory->string()));
  }
  if (options.directory) options.directory = absolute(*options.directory);
  if (options.read_only && !options.directory) {
    fail(Errc::invalid_argument, "A graph in memory cannot be read-only: it would stay empty.");
  }
  return options;
}

SpillPolicy spill_policy(const ServerOptions& server, std::optional<std::uint64_t> memory_bytes) {
  const std::uint64_t default_bytes = default_budget(1024 * mebibyte);
  if (server.directory) return {memory_bytes.value_or(default_bytes), *server.directory};
  return memory_bytes ? SpillPolicy{*memory_bytes, std::filesystem::temp_directory_path()}
                      : SpillPolicy{};
}

const SnapshotPtr& snapshot_of(const View& view) {
  return dynamic_cast<const SnapshotView&>(view).snapshot();
}

class EmbeddedEngine final : public Engine {
 public:
  explicit EmbeddedEngine(const ServerOptions& options)
      : Engine(options.threads, 0, options.feature_cache),
        options_(checked(options)),
        settings_(Settings::read(options.config)) {
    if (options_.read_only) {
      const SnapshotPtr graph = reader_.emplace(address()).refresh();
      server_ = std::make_shared<ServerContext>(graph->partitioner().count(), actors().all_calls());
      show(graph);
      return;
    }
    auto store = options_.directory ? open_directory(*options_.directory, options_.partitions)
                                    : make_memory_store(options_.partitions);
    server_ = std::make_shared<ServerContext>(store->checkpoint()->partitioner().count(),
                                              actors().all_calls());
    replica_ = open_replica(actors(), server_, std::move(store));
  }
  EmbeddedEngine(const EmbeddedEngine&) = delete;
  EmbeddedEngine& operator=(const EmbeddedEngine&) = delete;
  ~EmbeddedEngine() override { close(); }

  Head head(const Session& /*session*/) override {
    const std::uint64_t version = server_->versions.applied();
    const SnapshotPtr snapshot = posted();
    return {version, {snapshot, &snapshot->schema()}};
  }

  ViewPtr view(const Session& session, bool /*lasting*/) override {
    server_->was_read = true;
    const std::uint64_t version = server_->versions.applied();
    const auto is_posted = [&] { return posted()->version() >= version; };
    if (replica_ && !is_posted()) {
      const auto control = session.new_control();
      auto flushed =
          ask<Answer<>>(replica_, Envelope{empty_message<wire::FlushRequest>(), control});
      // A long write that is ahead in the queue posts these first, so its end need not be awaited.
      session.wait(
          [&](std::chrono::milliseconds slice) {
            return flushed.wait_for(slice) == std::future_status::ready || is_posted();
          },
          *control);
      if (!is_posted()) flushed.get();
    }
    return std::make_shared<SnapshotView>(posted());
  }

  ViewPtr shared_view(const Session& session, const EpochJoin& trainer) override {
    return shared_epochs_.join(trainer, view(session, true));
  }

  std::uint64_t write(const Session& session, const WriteJob& job) override {
    const Observer observer = session.observer();
    const SnapshotPtr base = posted();
    if (options_.read_only) fail_read_only();
    WriteBuilder builder(base->schema(), base->partitioner(),
                         {observer, actors().threads(), spill_policy(options_, job.memory_bytes)});
    job.fill(builder);
    auto write = std::make_shared<const Write>(std::move(builder).finish());
    observer.poll();
    const Request request = server_->link->request([&](wire::Request::Builder whole) {
      auto out = whole.initWrite();
      out.setId(++last_write_id_);
      out.setAfter(restored_version_max);  // It is never sent twice, so no id need be looked up.
      out.setRestoredVersion(write->restored_version);
    });
    return call(session, request, {.write = std::move(write)}, [&](const Control& control) {
      observer.progress("Building the graph", control.steps(), base->partitioner().count());
    });
  }

  std::uint64_t refresh(const Session& /*session*/) override {
    const std::scoped_lock lock(refresh_mutex_);
    if (reader_) show(reader_->refresh());
    return server_->versions.applied();
  }

  std::uint64_t compact(const Session& session) override {
    if (options_.read_only) fail_read_only();
    const auto show = [observer = session.observer(),
                       total = posted()->partitioner().count()](const Control& control) {
      observer.progress("Compacting", control.steps(), total);
    };
    const std::uint64_t version =
        call(session, server_->link->request([](auto out) { out.setCompact(); }), {}, show);
    call(session, server_->link->request([&](auto out) { out.setEraseLog(version); }));
    return version;
  }

  void tag(const Session& session, const std::string& name, const View& view) override {
    if (options_.read_only) fail_read_only();
    call(session, tag_request(*server_->link, name, view.version()), {.tagged = snapshot_of(view)});
  }

  void untag(const Session& session, const std::string& name) override {
    if (options_.read_only) fail_read_only();
    call(session, tag_request(*server_->link, name, {}));
  }

  TagVersions tags(const Session& /*session*/) override {
    if (options_.read_only) {
      Tags found;
      for (const auto& [name, file] : read_tags(address())) found[name] = file.snapshot;
      server_->versions.set_tags(std::move(found));
    }
    return server_->versions.tags();
  }

  ViewPtr tagged_view(const Session& /*session*/, std::uint64_t version) override {
    return std::make_shared<SnapshotView>(server_->versions.at(version));
  }

  std::uint64_t check(const Session& session) override {
    return check_snapshot(*snapshot_of(*session.view(true)), session.observer());
  }

  void export_files(const Session& session, const View& view,
                    const std::filesystem::path& target) override {
    create_directory_atomically(target, [&](const std::filesystem::path& directory) {
      write_export(*snapshot_of(view), directory, session.observer());
    });
  }

  StorageInfo storage(const Session& session,
                      const std::vector<ServerStatus>& /*servers*/) override {
    return {tags(session), {options_.directory ? directory_bytes(*options_.directory) : 0}};
  }

  std::shared_ptr<Link> job_link(const Session& session, const View* view) override {
    return link_to_embedded(jobs(), view == nullptr ? posted() : snapshot_of(*view),
                            session.options.timeout);
  }

  [[nodiscard]] bool is_embedded() const override { return true; }

  [[nodiscard]] std::string address() const override {
    return options_.directory ? options_.directory->string()
                              : fmt::format("{}{:016x}", memory_scheme, id_);
  }

  std::shared_ptr<void> expose(const View& view, const std::string& job) override {
    return expose_embedded(jobs(), snapshot_of(view), local_job_address(address(), job));
  }

 private:
  /// Sends the replica actor what a server's would get through its gateway. Returns the version.
  std::uint64_t call(const Session& session, const Request& request, CallContext context = {},
                     const std::function<void(const Control&)>& while_waiting = {}) {
    const auto control = context.control = session.new_control();
    const auto reply = std::make_shared<std::promise<Reply>>();
    auto answered = reply->get_future();
    context.respond = exactly_once([reply](Reply sent) { reply->set_value(std::move(sent)); });
    tell(replica_, Call{request.message, std::move(context)});
    const Outcome outcome = Outcome::of(session.await(std::move(answered), *control, [&] {
      if (while_waiting) while_waiting(*control);
    }));
    if (outcome.error && outcome.error->code() != Errc::outcome_unknown) require_open();
    return outcome.get().message.read([](auto in) { return in.getVersion(); });
  }

  /// For a read-only graph, which has no actor to post its versions.
  void show(const SnapshotPtr& snapshot) const {
    server_->versions.post(snapshot, SteadyClock::now());
    server_->versions.set_applied(snapshot->version());
  }

  /// Started when it is first needed.
  [[nodiscard]] std::shared_ptr<JobHost> jobs() {
    const std::scoped_lock lock(jobs_mutex_);
    require_open();
    if (jobs_) return jobs_;
    const bool has_room = options_.directory && !options_.read_only;
    JobHost::Options host{settings_,
                          has_room ? address() : std::filesystem::temp_directory_path().string()};
    jobs_ = std::make_shared<JobHost>(actors(), std::move(host), actors().all_calls());
    jobs_->start_clock();
    return jobs_;
  }

  [[nodiscard]] SnapshotPtr posted() const try {
    require_open();
    return server_->versions.latest();
  } catch (const Error&) {
    require_open();
    throw;
  }

  void on_close() override {
    if (const std::scoped_lock lock(jobs_mutex_); jobs_) jobs_->close();
    if (replica_) close_replica(replica_);
    const std::scoped_lock lock(refresh_mutex_);
    reader_.reset();
    server_->versions.clear();
  }

  ServerOptions options_;
  Settings settings_;
  std::uint64_t id_ = fresh_id();
  std::mutex jobs_mutex_;
  std::shared_ptr<JobHost> jobs_;
  std::mutex refresh_mutex_;
  std::optional<DirectoryReader> reader_;  // If it is read-only.
  std::atomic<std::uint64_t> last_write_id_ = id_ / 2;
  std::shared_ptr<ServerContext> server_;
  SharedEpochs<View> shared_epochs_;
  ReplicaActor replica_;  // None if it is read-only.
};

}  // namespace

std::shared_ptr<Engine> make_embedded_engine(const ServerOptions& options) try {
  return make_fork_safe<EmbeddedEngine>(options);
} catch (...) {
  throw current_error();
}

}  // namespace shoal
