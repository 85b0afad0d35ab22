#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "runtime/graph/key.hpp"

namespace shoal {

class Engine;

struct ServerOptions {
  std::optional<std::filesystem::path> directory = {};  ///< None keeps the graph in memory.
  bool read_only = false;
  std::size_t threads = 0;  ///< The most cores to keep busy. 0 is all that the process may use.
  std::uint32_t partitions = default_partitions;  ///< For a new graph.
  std::filesystem::path config = {};  ///< Its resources and devices: TOML, or a yarn-site.xml.
  /// The bytes for rows of features that are larger than memory. By default a quarter of its limit.
  std::optional<std::uint64_t> feature_cache = {};
};

/// An embedded server: one graph's actors, in this process. Use it through a Client.
class Server {
 public:
  /// Opens the graph, and creates it if it is missing and writable.
  explicit Server(const ServerOptions& options = {});
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  /// Cancels the calls in flight and gives up the directory. Results stay valid; clients and
  /// loaders fail with Errc::closed. Thread-safe, and harmless to repeat.
  void close();

 private:
  friend class Client;
  std::shared_ptr<Engine> engine_;
};

}  // namespace shoal
