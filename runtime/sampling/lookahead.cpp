#include "runtime/sampling/lookahead.hpp"

namespace shoal {

Batch Lookahead::sample(Sampler& sampler, Source& source, const SampleQuery& query,
                        std::uint64_t number) {
  DiskReads& disk = *source.work().disk;
  const std::shared_ptr<void> at_exit(nullptr, [&](void*) { disk.upcoming = nullptr; });
  std::unique_lock lock(mutex_);
  disk.upcoming = rows_;
  disk.batch = number;
  lock.unlock();
  const Seconds before = disk.spent;
  Batch batch = sampler.sample(source, query);
  if (disk.spent == before || !disk.cache) return batch;
  lock.lock();
  credit_ = std::min(credit_, Seconds(0)) + (disk.spent - before) / 4;
  lock.unlock();
  try {
    while (const auto later = claim(number, *disk.cache)) announce(sampler, source, *later, number);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): that batch reports it in its turn.
  }
  return batch;
}

std::optional<std::uint64_t> Lookahead::claim(std::uint64_t now, DiskCache& cache) {
  const std::scoped_lock lock(mutex_);
  next_ = std::max(next_, now + 1);
  if (credit_ <= Seconds(0) || next_ >= plan_->batches() ||
      next_ > now + UpcomingRows::batches_ahead_max) {
    return std::nullopt;
  }
  if (!rows_) rows_ = cache.lend_upcoming_rows();
  std::erase_if(ahead_, [&](const Announced& each) { return each.batch <= now; });
  std::uint64_t nodes = 0;
  for (const Announced& each : ahead_) nodes += each.nodes;
  if (!rows_ || nodes >= rows_->capacity()) return std::nullopt;
  return next_++;
}

void Lookahead::announce(Sampler& sampler, const Source& source, std::uint64_t batch,
                         std::uint64_t now) {
  const auto start = SteadyClock::now();
  SampleQuery query = plan_->query(batch);
  SampleOptions& options = query.options;
  options.features.clear();
  options.edge_features.clear();
  options.fill_by_feature.clear();
  options.string_ids = options.edge_ids = options.edge_weights = options.edge_times = false;
  options.subgraph = Subgraph::directional;
  // It has no meters, because this is none of the loader's stages.
  Control own(std::shared_ptr<Control>(std::shared_ptr<void>(), &source.control()));
  const Batch found = sampler.sample(*source.view().open(source.work(), own), query);
  std::uint64_t nodes = 0;
  for (std::size_t type = 0; type < found.nodes.size(); ++type) {
    const auto keys = found.nodes[type].keys.as<const Key>();
    rows_->announce(type, keys, batch, now);
    nodes += keys.size();
  }
  const std::scoped_lock lock(mutex_);
  ahead_.push_back({batch, nodes});
  credit_ -= SteadyClock::now() - start;
}

}  // namespace shoal
