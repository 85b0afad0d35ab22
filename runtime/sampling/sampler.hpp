#pragma once

#include <memory>

#include "runtime/core/buffer_pool.hpp"
#include "runtime/core/control.hpp"
#include "runtime/graph/snapshot.hpp"
#include "runtime/sampling/batch.hpp"
#include "runtime/sampling/query.hpp"

namespace shoal {

/// Samples neighbourhoods. It keeps only scratch memory between calls: an answer depends on the
/// snapshot's logical contents and the query, and on nothing else. One thread uses it at a time.
class Sampler {
 public:
  explicit Sampler(BufferPool pool);
  Sampler(Sampler&&) noexcept;
  Sampler& operator=(Sampler&&) noexcept;
  ~Sampler();

  /// Follows incoming edges of every type, and expands each node once, in the hop after the one
  /// that first reaches it. Throws, with no partial result, for an unknown seed.
  [[nodiscard]] Batch sample(const Snapshot& snapshot, const SampleQuery& query, Control& control);

  /// One hop, drawn afresh for each input even where keys repeat.
  [[nodiscard]] Neighbors neighbors(const Snapshot& snapshot, const NeighborsQuery& query,
                                    Control& control);

 private:
  struct Workspace;
  class BatchJob;

  BufferPool pool_;
  std::unique_ptr<Workspace> workspace_;
};

}  // namespace shoal
