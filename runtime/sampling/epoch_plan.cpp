#include "runtime/sampling/epoch_plan.hpp"

#include "runtime/core/error.hpp"
#include "runtime/sampling/random.hpp"

namespace shoal {

std::size_t LoaderOptions::batches() const {
  if (batch_size == 0) fail(Errc::invalid_argument, "The batch size must be at least 1.");
  return seeds.size() / batch_size + (drop_last || seeds.size() % batch_size == 0 ? 0 : 1);
}

EpochPlan::EpochPlan(std::shared_ptr<const LoaderOptions> options, std::uint64_t epoch,
                     const Observer& observer)
    : options_(std::move(options)), epoch_(epoch) {
  if (!options_->shuffle) return;
  const Draws draws = draws_for(Purpose::shuffle, options_->seed).with(epoch);
  order_.resize(options_->seeds.size());
  for (std::size_t i = 0; i < order_.size(); ++i) {  // Fisher and Yates, inside out.
    if (i % (std::size_t{1} << 20) == 0) observer.poll();
    const std::uint64_t other = draws.below(i + 1, i);
    order_[i] = order_[other];
    order_[other] = i;
  }
}

std::vector<std::uint64_t> EpochPlan::inputs(std::size_t batch) const {
  const std::size_t first = batch * options_->batch_size;
  std::vector<std::uint64_t> places(std::min(options_->batch_size, options_->seeds.size() - first));
  for (std::size_t i = 0; i < places.size(); ++i) {
    places[i] = order_.empty() ? first + i : order_[first + i];
  }
  return places;
}

SampleQuery EpochPlan::query(std::size_t batch) const {
  SampleQuery query{options_->sample, inputs(batch), {options_->seed, epoch_, batch}};
  for (Key& seed : query.seeds) seed = options_->seeds[seed];
  return query;
}

}  // namespace shoal
