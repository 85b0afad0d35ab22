#pragma once

#include <map>

#include "runtime/loading/load_request.hpp"
#include "runtime/loading/node_directory.hpp"
#include "runtime/loading/node_numbers.hpp"

namespace shoal {

/// Where a load's readers put what they read, and what they have to say.
struct Destination {
  WriteBuilder& write;
  const ExistingGraph& existing;
  NodeDirectory directory;
  /// What a type that was left out is resolved against. One file may add types that would make it
  /// ambiguous for the next.
  Schema types;
  /// By node type, the nodes that this load names. Kept only if a matrix of features will ask.
  std::optional<std::map<std::size_t, NodeNumbers>> numbers = {};
  /// By undirected edge type, a checksum that is 0 if each of the load's edges has its reverse.
  std::map<std::size_t, std::uint64_t> one_way_edges = {};
  LoadResult report = {};

  void note_nodes(std::size_t type, std::span<const Key> keys) {
    if (numbers) (*numbers)[type].add(keys);
  }

  void warn(std::string text) {
    if (!text.empty()) report.warnings.push_back(std::move(text));
  }
};

}  // namespace shoal
