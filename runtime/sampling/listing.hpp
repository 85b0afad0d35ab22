#pragma once

#include <optional>
#include <string>

#include "runtime/sampling/source.hpp"

namespace shoal {

// A query names a node type, or an edge type to mean the sources of its edges.

/// Lists nodes in ascending order of id. Strings are compared by their bytes.
/// One server's nodes come by partition and then by key, as in Paddle's graph engine.
class NodeLister {
 public:
  /// The keys at positions start, start + step, ..., at most `size` of them.
  [[nodiscard]] Buffer list(Source& source, const NodesQuery& query);

 private:
  /// Kept until its last page is read, so that paging through one version sorts once.
  struct Sorted {
    std::uint64_t version;
    std::string type;
    Buffer keys;
  };

  std::optional<Sorted> sorted_;
};

/// min(count, all) distinct keys. Every subset, and every order of it, is equally likely.
[[nodiscard]] Buffer random_nodes(Source& source, const RandomNodesQuery& query);

/// `count` independent, uniform draws among the nodes of a type.
[[nodiscard]] Buffer uniform_nodes(Source& source, std::size_t type, std::uint64_t count,
                                   Draws draws);

}  // namespace shoal
