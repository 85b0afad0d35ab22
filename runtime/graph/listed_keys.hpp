#pragma once

#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "runtime/graph/snapshot.hpp"

namespace shoal {

/// The nodes of a type, or the sources of an edge type's edges.
struct Listed {
  bool of_edges = false;
  std::size_t type = 0;

  auto operator<=>(const Listed&) const = default;
};

/// One partition's listed keys, by place in order of key. Thread-safe.
class ListedKeys {
 public:
  ListedKeys(const Snapshot& snapshot, const Listed& listed, std::size_t partition);

  [[nodiscard]] std::uint64_t size() const { return index_.count; }
  [[nodiscard]] Key at(std::uint64_t place) const;

 private:
  Partitioner partitioner_;
  KeyIndex index_;
  mutable std::once_flag unpack_once_;
  mutable std::vector<Key> unpacked_;  // Of a dense index with unused rows.
};

/// A snapshot's ListedKeys. They are kept, as every batch with negatives needs them. Thread-safe.
class Listings {
 public:
  [[nodiscard]] const ListedKeys& of(const Snapshot& snapshot, const Listed& listed,
                                     std::size_t partition);

 private:
  std::mutex mutex_;
  std::map<std::pair<Listed, std::size_t>, ListedKeys> known_;
};

}  // namespace shoal
