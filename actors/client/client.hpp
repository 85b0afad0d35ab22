#pragma once

#include <chrono>
#include <functional>
#include <map>

#include "actors/client/loader.hpp"
#include "actors/client/server.hpp"
#include "actors/server/cluster_server.hpp"
#include "runtime/cluster/info.hpp"
#include "runtime/core/error.hpp"
#include "runtime/exports/saved_graph.hpp"
#include "runtime/loading/load_request.hpp"
#include "runtime/relational/table_request.hpp"
#include "runtime/writes/write_builder.hpp"

namespace shoal {

struct ClientOptions {
  /// A call fails with Errc::timeout once its work has made no progress for this long.
  std::chrono::duration<double> timeout = std::chrono::seconds(30);
  Observer observer = {};
};

struct OpenOptions {
  /// A directory, or a cluster's shoal:// address. None is a new graph in memory.
  std::optional<std::string> target = {};
  bool read_only = false;
  std::size_t threads =
      0;  ///< See ServerOptions. On a cluster, the batches to work on at once, less one.
  std::filesystem::path tls =
      {};                ///< The client's certificates; by default those that SHOAL_TLS names.
  bool forward = false;  ///< Have one server gather each answer from the owners.
  std::filesystem::path config = {};  ///< See ServerOptions. A cluster's servers have their own.
  bool shared_memory = true;          ///< Read the servers on this machine from their files.
  /// The bytes for rows from disk, as in ServerOptions, and for rows from other servers. Those get
  /// 1 GiB by default, or an eighth of the memory limit.
  std::optional<std::uint64_t> feature_cache = {};
};

/// Reads and writes a graph. Every failure is an Error. Thread-safe, and cheap to copy.
///
/// A read sees one version: the newest when it starts. A write makes one new version, which is
/// durable when the call returns, or else changes nothing; Errc::outcome_unknown is the exception.
class Client {
 public:
  explicit Client(const Server& server, const ClientOptions& options = {});

  /// Starts an embedded server of its own, or connects to a cluster. After a fork, a client of a
  /// cluster connects again.
  [[nodiscard]] static Client open(const OpenOptions& graph, const ClientOptions& options = {});

  /// Cancels the calls in flight, of this client and its copies, and gives up the graph.
  void close() const;

  /// Stops a cluster's servers, and returns how many were running.
  static std::size_t stop_servers(const OpenOptions& graph, const ClientOptions& options = {});

  /// Moves the partitions of the server at HOST:PORT to the others, and returns once it has left.
  static void drain_server(const OpenOptions& graph, const std::string& server,
                           const ClientOptions& options = {});

  /// By rank. None for an embedded graph.
  [[nodiscard]] std::vector<ServerStatus> servers() const;
  [[nodiscard]] Traffic traffic() const;

  [[nodiscard]] Head head() const;

  [[nodiscard]] std::uint64_t version() const;
  [[nodiscard]] Schema schema() const;
  /// The types with their numbers of nodes and edges, and no more, so it reads no data. Throws
  /// Errc::timeout once it has waited `limit` for a cluster.
  [[nodiscard]] GraphInfo totals(std::chrono::duration<double> limit) const;
  /// Counting degrees takes a pass over every node.
  [[nodiscard]] std::string info_json(bool with_degrees = false) const;
  [[nodiscard]] std::string info_text(bool with_degrees = false) const;
  /// What `shoal info` shows: also missing values, ranges of times, tags and the size on disk.
  [[nodiscard]] GraphInfo describe(const ScanOptions& scans = {}) const;

  /// Moves a read-only server to its directory's newest version, and returns that.
  std::uint64_t refresh() const;

  /// A client that reads the present version whatever is written later, and takes no writes.
  /// That version's data is kept until release(), or until all its copies and loaders are gone.
  [[nodiscard]] Client snapshot() const;
  void release() const;

  /// The same for the version that a tag keeps.
  [[nodiscard]] Client snapshot(const std::string& tag) const;

  /// The same for a version that is the newest, or that a tag, a snapshot or an epoch still holds.
  [[nodiscard]] Client snapshot_at(std::uint64_t version) const;

  /// Keeps the version that it reads on disk under a name, until untag(), and returns that version.
  std::uint64_t tag(const std::string& name) const;
  void untag(const std::string& name) const;
  [[nodiscard]] std::map<std::string, std::uint64_t> tags() const;

  /// Commits what `fill` puts in the builder, and returns the new version. Staged rows beyond
  /// `memory_bytes` go to disk; by default beyond 1 GiB, or never for a graph in memory.
  std::uint64_t write(const std::function<void(WriteBuilder&)>& fill,
                      std::optional<std::uint64_t> memory_bytes = {}) const;
  /// A dry run reads everything and writes nothing, so a read-only client can make one.
  LoadResult load(const LoadRequest& request) const;
  /// The same for tables. It starts again, a few times, if another write changes them meanwhile.
  LoadResult load_tables(const TableRequest& request) const;

  [[nodiscard]] Batch sample(const SampleQuery& query) const;
  [[nodiscard]] Neighbors neighbors(const NeighborsQuery& query) const;
  [[nodiscard]] std::vector<NamedArray> features(const FeaturesQuery& query) const;
  /// See answer_about_edges.
  [[nodiscard]] Buffer about_edges(const EdgesQuery& query) const;
  /// See random_walks.
  [[nodiscard]] std::vector<NamedArray> walks(const WalksQuery& query) const;
  [[nodiscard]] Buffer nodes(const NodesQuery& query) const;
  [[nodiscard]] Buffer random_nodes(const RandomNodesQuery& query) const;
  [[nodiscard]] Array string_ids(const StringIdsQuery& query) const;

  /// The keys of string ids. Throws Errc::unknown_node, naming the id, for one that is no node.
  [[nodiscard]] std::vector<Key> known_keys(const std::string& node_type,
                                            const StringList& ids) const;

  /// Checks the options at once. Seeds are checked batch by batch.
  [[nodiscard]] Loader loader(LoaderOptions options, Clock clock = steady_microseconds) const;
  /// The same loader on this client, with stats of its own. A forked child needs one.
  [[nodiscard]] Loader adopt(const Loader& loader) const;

  /// Merges every table into one layer, and leaves nothing that was removed in any file that no tag
  /// keeps. It changes no answer, and returns the version. Writes go on meanwhile.
  std::uint64_t compact() const;

  /// See SampleCache::configure. The cache serves `neighbors` for all of an embedded server's
  /// clients; on a cluster, it is this client's own.
  void set_sample_cache(std::uint64_t entries, std::uint64_t reads) const;

  /// Verifies every checksum, and returns how many bytes that covered.
  std::uint64_t check() const;

  /// These write one version into a new directory, whole or not at all, and return that version.
  std::uint64_t backup(const std::filesystem::path& target) const;
  std::uint64_t export_files(const std::filesystem::path& target) const;

  /// Gives a graph that was never written the contents, version and edge ids of a backup, of any
  /// other graph directory, or of an export. Returns that version.
  std::uint64_t restore(const std::filesystem::path& source) const;
  std::uint64_t restore(const SavedGraph& saved) const;

  /// For the library's own layers: Session is not a public type.
  explicit Client(std::shared_ptr<const Session> session) : session_(std::move(session)) {}
  [[nodiscard]] std::shared_ptr<const Session> session() const;

 private:
  std::shared_ptr<const Session> session_;
};

}  // namespace shoal
