#pragma once

#include <chrono>
#include <functional>

#include "actors/loader.hpp"
#include "actors/server.hpp"
#include "runtime/formats/load.hpp"

namespace shoal {

struct ClientOptions {
  /// A call fails with Errc::timeout once its work has made no progress for this long.
  std::chrono::duration<double> timeout = std::chrono::seconds(30);
  Observer observer = {};
};

struct LoadResult {
  std::uint64_t version = 0;
  std::vector<std::string> summaries;  ///< How each file was read.
};

/// Reads and writes a graph. Every failure is an Error. Thread-safe, and cheap to copy.
///
/// A read sees one version: the newest when it starts. A write makes one new version, which is
/// durable when the call returns, or else changes nothing; Errc::outcome_unknown is the exception.
class Client {
 public:
  explicit Client(const Server& server, ClientOptions options = {});

  [[nodiscard]] std::uint64_t version() const;
  [[nodiscard]] Schema schema() const;
  [[nodiscard]] std::string info_json() const;
  [[nodiscard]] std::string info_text() const;

  /// Moves a read-only server to its directory's newest version, and returns that.
  std::uint64_t refresh() const;

  /// Commits what `fill` adds to the builder, and returns the new version.
  std::uint64_t write(const std::function<void(WriteBuilder&)>& fill) const;
  LoadResult load(const LoadRequest& request) const;

  [[nodiscard]] Batch sample(const SampleQuery& query) const;
  [[nodiscard]] Neighbors neighbors(const NeighborsQuery& query) const;
  [[nodiscard]] std::vector<NamedArray> features(const FeaturesQuery& query) const;
  [[nodiscard]] Buffer nodes(const NodesQuery& query) const;
  [[nodiscard]] Array string_ids(const StringIdsQuery& query) const;

  /// The keys of string ids. Throws Errc::unknown_node, naming the id, for one that is no node.
  [[nodiscard]] std::vector<Key> known_keys(const std::string& node_type,
                                            const StringList& ids) const;

  /// Checks the options at once. Seeds are checked batch by batch.
  [[nodiscard]] Loader loader(LoaderOptions options, Clock clock = steady_microseconds) const;

 private:
  std::shared_ptr<const Session> session_;
};

}  // namespace shoal
