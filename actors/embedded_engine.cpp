#include <chrono>
#include <filesystem>
#include <future>
#include <memory>
#include <optional>

#include "actors/embedded_link.hpp"
#include "actors/sequencer.hpp"
#include "actors/session.hpp"
#include "runtime/cluster/address.hpp"
#include "runtime/formats/export.hpp"
#include "runtime/sampling/snapshot_view.hpp"
#include "runtime/storage/maintenance.hpp"
#include "runtime/storage/replacement.hpp"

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

std::shared_ptr<Store> open_store(const ServerOptions& options) {
  if (!options.directory) return make_memory_store(options.partitions);
  if (options.read_only) return open_directory_read_only(*options.directory);
  return open_directory(*options.directory, options.partitions);
}

SpillPolicy spill_policy(const ServerOptions& server, std::optional<std::uint64_t> memory_bytes) {
  constexpr std::uint64_t default_bytes = std::uint64_t{1} << 30;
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
      : Engine(options.threads, 0),
        options_(checked(options)),
        settings_(Settings::read(options.config)),
        sequencer_(spawn_sequencer(actors().system(), {open_store(options_), board_,
                                                       actors().cores(), actors().threads()})) {
    ask<Answer<>>(sequencer_, Envelope<wire::OpenRequest>{empty_message<wire::OpenRequest>()})
        .get();
  }
  EmbeddedEngine(const EmbeddedEngine&) = delete;
  EmbeddedEngine& operator=(const EmbeddedEngine&) = delete;
  ~EmbeddedEngine() override { close(); }

  Head head(const Session& /*session*/) override {
    const std::uint64_t version = board_->version();
    const SnapshotPtr snapshot = posted();
    return {version, {snapshot, &snapshot->schema()}};
  }

  ViewPtr view(const Session& session, bool /*lasting*/) override {
    const std::uint64_t version = board_->version();
    const auto is_posted = [&] { return posted()->version() >= version; };
    if (!is_posted()) {
      const auto control = session.new_control();
      auto flushed =
          ask<Answer<>>(sequencer_, Envelope{empty_message<wire::FlushRequest>(), control});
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
    const auto control = session.new_control();
    auto reply = ask<Answer<>>(sequencer_, Envelope{empty_message<wire::WriteRequest>(),
                                                    WriteContext{std::move(write), control}});
    return version_of(session.await(std::move(reply), *control, [&] {
      observer.progress("Building the graph", control->steps(), base->partitioner().count());
    }));
  }

  std::uint64_t refresh(const Session& session) override {
    if (!options_.read_only) return board_->version();
    const Envelope<wire::OpenRequest> request{empty_message<wire::OpenRequest>()};
    return version_of(session.await(ask<Answer<>>(sequencer_, request), *session.new_control()));
  }

  std::uint64_t compact(const Session& session) override {
    const auto control = session.new_control();
    const Envelope request{empty_message<wire::CompactRequest>(), control};
    return version_of(session.await(ask<Answer<>>(sequencer_, request), *control));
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
  /// Started when it is first needed.
  [[nodiscard]] std::shared_ptr<JobHost> jobs() {
    const SnapshotPtr snapshot = posted();
    const std::scoped_lock lock(jobs_mutex_);
    require_open();
    if (jobs_) return jobs_;
    const bool has_room = options_.directory && !options_.read_only;
    JobHost::Options host{settings_,
                          has_room ? address() : std::filesystem::temp_directory_path().string(),
                          {1, 1, snapshot->partitioner().count()},
                          0,
                          true};
    jobs_ = std::make_shared<JobHost>(actors(), std::move(host), actors().all_calls());
    jobs_->start_clock();
    return jobs_;
  }

  [[nodiscard]] SnapshotPtr posted() const {
    require_same_process();
    SnapshotPtr latest = board_->latest();
    require_open();
    return latest;
  }

  void on_close() override {
    if (const std::scoped_lock lock(jobs_mutex_); jobs_) jobs_->close();
    ask<Answer<>>(sequencer_, Envelope<wire::CloseRequest>{empty_message<wire::CloseRequest>()})
        .wait();
  }

  ServerOptions options_;
  Settings settings_;
  std::uint64_t id_ = fresh_id();
  std::mutex jobs_mutex_;
  std::shared_ptr<JobHost> jobs_;
  std::shared_ptr<SnapshotBoard> board_ = std::make_shared<SnapshotBoard>();
  SharedEpochs<View> shared_epochs_;
  SequencerActor sequencer_;
};

}  // namespace

std::shared_ptr<Engine> make_embedded_engine(const ServerOptions& options) try {
  return make_fork_safe<EmbeddedEngine>(options);
} catch (...) {
  throw current_error();
}

}  // namespace shoal
