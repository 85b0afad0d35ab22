#pragma once

#include "runtime/core/observer.hpp"
#include "runtime/loading/load_request.hpp"

namespace shoal {

/// The tables of a set of the Open Graph Benchmark, as it is downloaded. Where it holds several
/// graphs, their nodes are numbered on from one to the next, and the feature "graph" says whose
/// each is.
struct OgbSet {
  std::vector<ArraySource> nodes;
  std::vector<ArraySource> edges;
  std::string summary;

  /// None unless `directory` is a set's folder, or the folder raw/ in it. If the edges will be
  /// read in `reverse`, their types are named so.
  [[nodiscard]] static std::optional<OgbSet> open(const std::filesystem::path& directory,
                                                  bool reverse, const Observer& observer);
};

}  // namespace shoal
