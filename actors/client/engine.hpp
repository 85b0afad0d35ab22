#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "actors/actor_host.hpp"
#include "actors/client/client.hpp"
#include "runtime/core/fork.hpp"
#include "runtime/sampling/held_views.hpp"
#include "runtime/sampling/shared_epochs.hpp"

namespace shoal {

struct Session;
class Link;
class Upload;

struct WriteJob {
  std::function<void(WriteBuilder&)> fill;
  std::optional<std::uint64_t> memory_bytes = {};
  bool is_load = false;
  /// On a cluster: has servers send the rows of the features that `fill` has set with none.
  std::function<void(Upload&, const Buffer& shape)> send_result = {};
};

/// What a client's calls run on: an embedded server, or its own readers and a link to a cluster.
/// Every handle made from the client shares it. Client describes the calls. Thread-safe.
class Engine {
 public:
  Engine(std::size_t threads, std::size_t spare_readers, std::optional<std::uint64_t> feature_cache)
      : actors_(threads, spare_readers, feature_cache) {}
  virtual ~Engine() = default;

  /// Throws Errc::closed, or in a forked child Errc::forked.
  void require_open() const;
  void require_same_process() const;
  [[nodiscard]] bool forked() const { return getpid() != process_; }
  [[nodiscard]] bool closed() const { return closed_; }

  void close();

  [[nodiscard]] ActorHost& actors() { return actors_; }
  [[nodiscard]] HeldViews& held_views() { return held_views_; }

  /// For a forked child: a new engine on the same graph, or null if there can be none.
  [[nodiscard]] virtual std::shared_ptr<Engine> reopen() const { return nullptr; }

  /// The newest version. Unlike a view, it never waits for writes to be applied.
  [[nodiscard]] virtual Head head(const Session& session) = 0;
  /// A `lasting` view stays readable through any number of later writes.
  [[nodiscard]] virtual ViewPtr view(const Session& session, bool lasting) = 0;
  /// A lasting view of the version that an epoch's first trainer began on. See SharedEpochs.
  [[nodiscard]] virtual ViewPtr shared_view(const Session& session, const EpochJoin& trainer) = 0;
  [[nodiscard]] virtual bool forwards() const { return false; }

  virtual std::uint64_t write(const Session& session, const WriteJob& job) = 0;
  virtual std::uint64_t refresh(const Session& session) = 0;
  virtual std::uint64_t compact(const Session& session) = 0;
  /// `view` is lasting.
  virtual void tag(const Session& session, const std::string& name, const View& view) = 0;
  virtual void untag(const Session& session, const std::string& name) = 0;
  [[nodiscard]] virtual std::map<std::string, std::uint64_t> tags(const Session& session) = 0;
  /// A lasting view of a version that tags() has given.
  [[nodiscard]] virtual ViewPtr tagged_view(const Session& session, std::uint64_t version) = 0;

  virtual std::uint64_t check(const Session& session) = 0;
  virtual void export_files(const Session& session, const View& view,
                            const std::filesystem::path& target) = 0;

  [[nodiscard]] virtual std::vector<ServerStatus> servers(const Session& /*session*/) { return {}; }
  /// Of `servers`, it does not wait again for those that are down.
  [[nodiscard]] virtual StorageInfo storage(const Session& session,
                                            const std::vector<ServerStatus>& servers) = 0;
  [[nodiscard]] virtual std::vector<std::string> peers() const { return {}; }
  [[nodiscard]] virtual Traffic traffic() const { return {}; }

  /// The way to its servers' jobs and leases. Tasks that are sent through it can read `view`.
  [[nodiscard]] virtual std::shared_ptr<Link> job_link(const Session& session,
                                                       const View* view = nullptr) = 0;
  [[nodiscard]] virtual bool is_embedded() const = 0;

  /// What a job's workers call the graph.
  [[nodiscard]] virtual std::string address() const = 0;

  /// Lets other processes reach a job, until the result is dropped. On a cluster they always can.
  [[nodiscard]] virtual std::shared_ptr<void> expose(const View& /*view*/,
                                                     const std::string& /*job*/) {
    return nullptr;
  }

 private:
  virtual void on_close() = 0;

  pid_t process_ = getpid();
  std::atomic<bool> closed_ = false;
  ActorHost actors_;
  HeldViews held_views_;
};

[[nodiscard]] std::shared_ptr<Engine> make_embedded_engine(const ServerOptions& options);
[[nodiscard]] std::shared_ptr<Engine> make_cluster_engine(const OpenOptions& graph,
                                                          const ClientOptions& options);

/// A client of the job that listens at a local address, or null if none does.
[[nodiscard]] std::shared_ptr<Engine> make_worker_engine(const std::string& address,
                                                         std::size_t threads,
                                                         const ClientOptions& options);

/// The way to a cluster's servers, for a call that reads no graph. Null only if it `may_be_absent`,
/// and no server listens.
[[nodiscard]] std::shared_ptr<Link> link_to_cluster(const OpenOptions& graph,
                                                    const ClientOptions& options,
                                                    bool may_be_absent, Control& control);

}  // namespace shoal
