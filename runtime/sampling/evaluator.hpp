#pragma once

#include <memory>
#include <vector>

#include "runtime/sampling/listing.hpp"
#include "runtime/sampling/lookahead.hpp"
#include "runtime/sampling/sample_cache.hpp"

namespace shoal {

/// Answers every kind of query on a view. It keeps scratch memory, so one thread uses it at a time.
class Evaluator {
 public:
  Evaluator(BufferPool pool, std::shared_ptr<SampleCache> cache,
            std::shared_ptr<DiskCache> disk_cache = {})
      : work_{std::move(pool)}, cache_(std::move(cache)) {
    work_.disk->cache = std::move(disk_cache);
  }

  [[nodiscard]] auto run(const View& view, const auto& query, Control& control) {
    return answer(*view.open(work_, control), query);
  }

  /// For batch `number` of a loader's epoch.
  [[nodiscard]] Batch run(const View& view, const SampleQuery& query, Control& control,
                          Lookahead& epoch, std::uint64_t number) {
    return epoch.sample(sampler_, *view.open(work_, control), query, number);
  }

  [[nodiscard]] Workspace& workspace() { return work_; }

 private:
  Batch answer(Source& source, const SampleQuery& query) { return sampler_.sample(source, query); }
  Neighbors answer(Source& source, const NeighborsQuery& query) {
    return cache_->neighbors(source, query);
  }
  static std::vector<NamedArray> answer(Source& source, const FeaturesQuery& query);
  static std::vector<NamedArray> answer(Source& source, const WalksQuery& query);
  static Buffer answer(Source& source, const EdgesQuery& query);
  static Array answer(Source& source, const StringIdsQuery& query);
  Buffer answer(Source& source, const NodesQuery& query) { return lister_.list(source, query); }
  static Buffer answer(Source& source, const RandomNodesQuery& query);

  Workspace work_;
  Sampler sampler_;
  NodeLister lister_;
  std::shared_ptr<SampleCache> cache_;
};

}  // namespace shoal
