#include <algorithm>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "actors/client/session.hpp"
#include "actors/net/local_servers.hpp"
#include "actors/net/network.hpp"
#include "runtime/cluster/address.hpp"
#include "runtime/cluster/administration.hpp"
#include "runtime/cluster/cluster_view.hpp"
#include "runtime/cluster/local_reads.hpp"
#include "runtime/cluster/tag_calls.hpp"
#include "runtime/cluster/upload.hpp"
#include "runtime/core/machine.hpp"
#include "runtime/core/replacement.hpp"
#include "runtime/exports/export.hpp"
#include "runtime/storage/maintenance.hpp"
#include "runtime/storage/read_graph.hpp"
#include "runtime/storage/write_codec.hpp"

namespace shoal {
namespace {

struct ClusterSettings {
  OpenOptions graph;
  Seconds timeout;
  NetworkOptions network;
};

ClusterMap bound_here(ClusterMap map) {
  map.is_bound = false;
  for (const Member& member : map.roster->members) {
    map.is_bound = with_local_server(member.address, [&](Service&) { map.nearest = member.id; });
    if (map.is_bound) break;
  }
  return map;
}

class ClusterEngine final : public Engine {
 public:
  ClusterEngine(ClusterSettings settings, std::shared_ptr<Transport> network, const ClusterMap& map)
      : Engine(settings.graph.threads, 1, settings.graph.feature_cache),
        settings_(std::move(settings)),
        link_(std::make_shared<Link>(std::move(network), bound_here(map), settings_.timeout)),
        local_(std::make_shared<LocalData>(
            settings_.graph.shared_memory,
            settings_.graph.feature_cache.value_or(default_budget(1024 * mebibyte)))) {}
  ClusterEngine(const ClusterEngine&) = delete;
  ClusterEngine& operator=(const ClusterEngine&) = delete;
  ~ClusterEngine() override { close(); }

  [[nodiscard]] std::shared_ptr<Engine> reopen() const override {
    auto engine =
        make_fork_safe<ClusterEngine>(settings_, make_network(settings_.network), link_->map());
    engine->link_->saw(link_->seen());
    return engine;
  }

  Head head(const Session& session) override {
    return session.on_this_thread([&](Control& control) { return link_->head(control); });
  }

  ViewPtr view(const Session& session, bool lasting) override {
    Head newest = head(session);
    const std::scoped_lock lock(mutex_);
    if (std::exchange(restarts_, link_->restarts()) != link_->restarts()) last_view_ = nullptr;
    // After a compaction, the same version has new files, which read faster.
    if (local_->has_lost_files() || !last_view_ || last_view_->version() != newest.version) {
      last_view_ = std::make_shared<ClusterView>(link_, std::move(newest), local_);
    }
    return lasting ? last_view_->pinned() : last_view_;
  }

  ViewPtr shared_view(const Session& session, const EpochJoin& trainer) override {
    const ViewPtr newest = view(session, false);
    return session.on_this_thread([&](Control& control) {
      return dynamic_cast<const ClusterView&>(*newest).shared(trainer, control);
    });
  }

  [[nodiscard]] bool forwards() const override { return settings_.graph.forward; }

  std::uint64_t write(const Session& session, const WriteJob& job) override {
    if (settings_.graph.read_only) fail_read_only();
    return session.on_this_thread([&](Control& control) {
      const Head base = head_to_write(control);
      Upload upload(*link_, control);
      if (job.is_load) upload.start();
      WriteBuilder builder(
          *base.schema, Partitioner(link_->layout().partitions),
          {session.observer(), actors().threads(), {}, std::bind_front(&Upload::send, &upload)});
      job.fill(builder);
      const Write rest = std::move(builder).finish();
      if (job.send_result) job.send_result(upload, Buffer::copy_of(encode_write(rest)));
      return upload.commit(rest, base.version);
    });
  }

  std::uint64_t refresh(const Session& session) override { return head(session).version; }

  std::uint64_t compact(const Session& session) override {
    if (settings_.graph.read_only) fail_read_only();
    const std::uint64_t version =
        session.on_this_thread([&](Control& control) { return compact_servers(*link_, control); });
    forget_files();
    return version;
  }

  void tag(const Session& session, const std::string& name, const View& view) override {
    if (settings_.graph.read_only) fail_read_only();
    session.on_this_thread(
        [&](Control& control) { tag_everywhere(*link_, name, view.version(), control); });
  }

  void untag(const Session& session, const std::string& name) override {
    if (settings_.graph.read_only) fail_read_only();
    session.on_this_thread([&](Control& control) { untag_everywhere(*link_, name, control); });
  }

  TagVersions tags(const Session& session) override {
    return session.on_this_thread(
        [&](Control& control) { return list_tags(*link_, link_->roster()->ranks(), control); });
  }

  ViewPtr tagged_view(const Session& session, std::uint64_t version) override {
    return session.on_this_thread([&](Control& control) {
      return ClusterView(link_, tagged_head(*link_, version, control), local_).pinned();
    });
  }

  std::uint64_t check(const Session& session) override {
    std::uint64_t bytes = 0;
    for (const Outcome& outcome : ask_all(session, [](auto out) { out.setCheck(); })) {
      bytes += outcome.get().message.read([](auto in) { return in.getChecked(); });
    }
    return bytes;
  }

  void export_files(const Session& session, const View& view,
                    const std::filesystem::path& target) override {
    // Edges go out in order of id, which takes several passes, so they are read from a local copy.
    create_directory_atomically(target, [&](const std::filesystem::path& directory) {
      const auto copy = directory / ".graph";
      session.backup(view, copy);
      write_export(*read_graph(copy), directory, session.observer());
      std::filesystem::remove_all(copy);
    });
  }

  std::vector<ServerStatus> servers(const Session& session) override {
    return session.on_this_thread([&](Control& control) { return link_->statuses(control); });
  }

  StorageInfo storage(const Session& session, const std::vector<ServerStatus>& servers) override {
    return session.on_this_thread(
        [&](Control& control) { return storage_of_servers(*link_, servers, control); });
  }

  [[nodiscard]] std::vector<std::string> peers() const override {
    return link_->roster()->addresses();
  }
  [[nodiscard]] Traffic traffic() const override { return link_->traffic(); }

  std::shared_ptr<Link> job_link(const Session& session, const View* /*view*/) override {
    if (!link_->roster()->is_fixed()) head(session);  // Jobs go by the newest roster.
    return link_;
  }
  [[nodiscard]] bool is_embedded() const override { return false; }
  [[nodiscard]] std::string address() const override { return settings_.graph.target.value_or(""); }

 private:
  [[nodiscard]] Head head_to_write(Control& control) const try {
    return link_->head_to_write(control);
  } catch (const Error& error) {
    if (!may_pass(error)) throw;
    fail(error.code(), "{} Writes need {}, so nothing was written.", error.what(),
         link_->roster()->is_fixed() ? "rank 0" : "a leader");
  }

  [[nodiscard]] std::vector<Outcome> ask_all(const Session& session, const auto& fill) const {
    return session.on_this_thread(
        [&](Control& control) { return link_->call_all(link_->request(fill), control); });
  }

  /// A file that is mapped keeps its place on the disk, even once it is removed.
  void forget_files() {
    const std::scoped_lock lock(mutex_);
    local_->segments.drop_dead();
    last_view_ = nullptr;
  }

  void on_close() override {
    link_->close();
    forget_files();
    local_->release();
  }

  ClusterSettings settings_;
  std::shared_ptr<Link> link_;
  std::shared_ptr<LocalData> local_;
  std::mutex mutex_;
  std::uint64_t restarts_ = 0;
  std::shared_ptr<ClusterView> last_view_;  // Kept for what it has fetched and mapped.
};

NetworkOptions network_for(const OpenOptions& graph, Seconds timeout) {
  NetworkOptions network;
  network.silence = std::clamp(timeout / 3, Seconds(0.1), network.silence);
  const char* from_environment = std::getenv("SHOAL_TLS");
  const std::filesystem::path tls =
      graph.tls.empty() && from_environment != nullptr ? from_environment : graph.tls;
  if (!tls.empty()) network.credentials = Credentials::read(tls, "client");
  return network;
}

std::shared_ptr<Engine> connect(const std::vector<std::string>& addresses,
                                const ClusterSettings& settings, bool may_be_absent,
                                const Observer& observer) {
  auto network = make_network(settings.network);
  Control control(nullptr, observer.on_poll);
  const auto map = discover(*network, addresses, settings.timeout, may_be_absent, control);
  return map ? make_fork_safe<ClusterEngine>(settings, std::move(network), *map) : nullptr;
}

}  // namespace

std::shared_ptr<Engine> make_cluster_engine(const OpenOptions& graph,
                                            const ClientOptions& options) {
  return connect(parse_addresses(graph.target.value_or("")),
                 {graph, options.timeout, network_for(graph, options.timeout)}, false,
                 options.observer);
}

std::shared_ptr<Engine> make_worker_engine(const std::string& address, std::size_t threads,
                                           const ClientOptions& options) {
  // The owner is busy with its own work, and there is no replica to turn to.
  return connect({address},
                 {{.target = address,
                   .read_only = true,
                   .threads = threads,
                   .shared_memory = false,
                   .feature_cache = 0},
                  options.timeout,
                  {.silence = options.timeout / 2}},
                 true, options.observer);
}

std::shared_ptr<Link> link_to_cluster(const OpenOptions& graph, const ClientOptions& options,
                                      bool may_be_absent, Control& control) {
  const auto addresses = parse_addresses(graph.target.value_or(""));
  const auto network = make_network(network_for(graph, options.timeout));
  const auto map = discover(*network, addresses, options.timeout, may_be_absent, control);
  return map ? std::make_shared<Link>(network, *map, options.timeout) : nullptr;
}

}  // namespace shoal
