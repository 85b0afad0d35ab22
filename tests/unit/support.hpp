#pragma once

#include <catch2/catch.hpp>
#include <cstdlib>
#include <filesystem>

#include "runtime/storage/compaction.hpp"
#include "runtime/storage/store.hpp"
#include "runtime/writes/apply_write.hpp"
#include "runtime/writes/write_builder.hpp"

namespace shoal::testing {

class TempDirectory {
 public:
  TempDirectory() {
    std::string name = std::filesystem::temp_directory_path() / "shoal-XXXXXX";
    path_ = mkdtemp(name.data());
  }
  TempDirectory(const TempDirectory&) = delete;
  TempDirectory& operator=(const TempDirectory&) = delete;
  ~TempDirectory() { std::filesystem::remove_all(path_); }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// The name of the code that `call` throws, or "none".
std::string error_of(const auto& call) {
  try {
    static_cast<void>(call());
  } catch (const Error& error) {
    return std::string(name_of(error.code()));
  }
  return "none";
}

template <class T>
std::vector<T> values_of(const Buffer& buffer) {
  return {buffer.as<T>().begin(), buffer.as<T>().end()};
}

inline void add_edges(WriteBuilder& write, const std::vector<Key>& sources,
                      const std::vector<Key>& destinations, const std::vector<float>& weights = {},
                      const std::vector<std::int64_t>& times = {}) {
  write.node_type("node", IdKind::int64);
  write.add_edges(write.edge_type({"node", "to", "node"}), {sources, destinations, weights, times});
}

/// What the replica actor and the shards do for a write, on one thread and with no actors.
SnapshotPtr commit(Store& store, const auto& fill) {
  const SnapshotPtr base = store.checkpoint();
  WriteBuilder builder(base->schema(), base->partitioner());
  fill(builder);
  const Write write = std::move(builder).finish();

  store.commit(compact(apply_write(*base, write), store));
  return store.checkpoint();
}

}  // namespace shoal::testing
