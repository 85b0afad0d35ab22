#pragma once

#include <memory>

#include "runtime/sampling/batch.hpp"
#include "runtime/sampling/one_hop.hpp"
#include "runtime/sampling/source.hpp"

namespace shoal {

/// Samples neighbourhoods. It keeps only scratch memory between calls: an answer depends on the
/// version's logical contents and the query, and on nothing else. One thread uses it at a time.
class Sampler {
 public:
  Sampler();
  Sampler(Sampler&&) noexcept;
  Sampler& operator=(Sampler&&) noexcept;
  ~Sampler();

  /// Follows incoming edges of every type, and expands each node once, in the hop after the one
  /// that first reaches it. Throws, with no partial result, for an unknown seed.
  [[nodiscard]] Batch sample(Source& source, const SampleQuery& query);

 private:
  struct Found;
  class BatchJob;

  std::unique_ptr<Found> found_;
};

}  // namespace shoal
