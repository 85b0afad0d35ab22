#include "runtime/sampling/epoch_plan.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "runtime/core/buffer.hpp"
#include "runtime/core/error.hpp"

namespace shoal {
namespace {

std::size_t groups_of(std::size_t size, std::size_t items, bool whole_only) {
  return whole_only ? items / size : divide_up(items, size);
}

std::size_t all_batches(const LoaderOptions& options) {
  return groups_of(options.batch_size, options.seeds.size(), options.drop_last);
}

template <class T>
std::uint64_t hash_of(const std::vector<T>& values) {
  return key_of(chars_of(std::span(values)));
}

}  // namespace

KeyWeights::KeyWeights(std::span<const double> weights, std::vector<Key> keys)
    : keys_(std::move(keys)) {
  if (!keys_.empty() && keys_.size() != weights.size())
    fail(Errc::invalid_argument, "There are {} weights for {} nodes.", weights.size(),
         keys_.size());
  double total = 0;
  for (const double weight : weights) {
    if (!(weight >= 0)) {
      fail(Errc::bad_number, "Weight {} of the negatives is {}, which is no chance.", sums_.size(),
           weight);
    }
    sums_.push_back(total += weight);
  }
  if (!std::isnormal(total))
    fail(Errc::bad_number, "The weights of the negatives add up to {}. Rescale them.", total);
}

std::vector<Key> KeyWeights::draw(std::size_t count, Draws draws) const {
  std::vector<Key> keys(sums_.empty() ? 0 : count);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const Key place = std::ranges::lower_bound(sums_, draws.unit(i) * sums_.back()) - sums_.begin();
    keys[i] = keys_.empty() ? place : keys_[place];
  }
  return keys;
}

std::uint64_t KeyWeights::fingerprint() const { return hash_of(sums_) ^ mix(hash_of(keys_)); }

void LoaderOptions::check() const {
  if (batch_size == 0) fail(Errc::invalid_argument, "The batch size must be at least 1.");
  if (rank >= world_size)
    fail(Errc::invalid_argument, "There is no rank {} among {} trainers.", rank, world_size);
  if (!since.empty() && since.size() != seeds.size())
    fail(Errc::invalid_argument, "There are {} seeds, but {} values of since.", seeds.size(),
         since.size());
  if (sample.links) std::ignore = negatives_for(*sample.links, std::min(batch_size, seeds.size()));
}

std::size_t LoaderOptions::batches() const {
  check();
  return groups_of(world_size, all_batches(*this), drop_last);
}

std::uint64_t LoaderOptions::epoch_id(const EpochStart& start) const {
  return hash_of(std::vector{fingerprint(), sampling_fingerprint(), start.seed, start.epoch});
}

std::uint64_t LoaderOptions::fingerprint() const {
  std::vector<std::uint64_t> parts{hash_of(seeds), hash_of(times), hash_of(destinations),
                                   batch_size,     shuffle,        drop_last,
                                   world_size};
  if (!since.empty()) parts.push_back(hash_of(since));
  return hash_of(parts);
}

std::uint64_t LoaderOptions::sampling_fingerprint() const {
  std::uint64_t fanouts = hash_of(sample.fanout);
  for (const auto& [type, fanout] : sample.fanout_by_type)  // Summed, as their order is free.
    fanouts += mix(key_of(type) ^ hash_of(fanout));
  std::vector<std::uint64_t> parts{
      key_of(sample.seed_type), fanouts,         sample.weighted,
      sample.replace,           sample.disjoint, static_cast<std::uint64_t>(sample.subgraph)};
  const auto add = [&](std::initializer_list<std::uint64_t> more) {
    for (const std::uint64_t part : more) parts.push_back(part);
  };
  if (const auto& time = sample.time) add({time->of_edges, key_of(time->feature), time->last});
  if (const auto& links = sample.links) {
    add({key_of(links->edge_type), static_cast<std::uint64_t>(links->negatives),
         std::bit_cast<std::uint64_t>(links->amount), links->strict, links->exclude,
         key_of(links->reverse_type), source_weights.fingerprint(),
         destination_weights.fingerprint()});
    if (links->existing || links->historical > 0)
      add({links->existing, std::bit_cast<std::uint64_t>(links->historical)});
  }
  if (sample.layerwise) add({1});
  return hash_of(parts);
}

EpochPlan::EpochPlan(std::shared_ptr<const LoaderOptions> options, const EpochStart& start,
                     const Observer& observer)
    : options_(std::move(options)), start_(start) {
  if (!options_->shuffle || start.listed) return;
  const Draws draws = draws_for(Purpose::shuffle, start.seed).with(start.epoch);
  order_.resize(options_->seeds.size());
  for (std::size_t i = 0; i < order_.size(); ++i) {  // Fisher and Yates, inside out.
    if (i % (std::size_t{1} << 20) == 0) observer.poll();
    const std::uint64_t other = draws.below(i + 1, i);
    order_[i] = order_[other];
    order_[other] = i;
  }
}

std::size_t EpochPlan::batches() const {
  if (!start_.listed) return options_->batches() - std::min(start_.step, options_->batches());
  const std::scoped_lock lock(mutex_);
  return appended_;
}

void EpochPlan::append(std::vector<std::uint64_t> inputs) {
  if (!start_.listed) fail(Errc::invalid_argument, "This epoch chooses its own batches.");
  for (const std::uint64_t input : inputs) {
    if (input >= options_->seeds.size())
      fail(Errc::invalid_argument, "There is no seed {} among {}.", input, options_->seeds.size());
  }
  const std::scoped_lock lock(mutex_);
  listed_.emplace(appended_++, std::move(inputs));
}

void EpochPlan::forget(std::size_t batch) {
  const std::scoped_lock lock(mutex_);
  listed_.erase(batch);
}

std::size_t EpochPlan::number_of(std::size_t batch) const {
  return (start_.step + batch) * options_->world_size + options_->rank;
}

bool EpochPlan::is_padding(std::size_t batch) const {
  return !start_.listed && number_of(batch) >= all_batches(*options_);
}

std::vector<std::uint64_t> EpochPlan::inputs(std::size_t batch) const {
  if (start_.listed) {
    const std::scoped_lock lock(mutex_);
    return listed_.at(batch);
  }
  const std::size_t first = number_of(batch) % all_batches(*options_) * options_->batch_size;
  std::vector<std::uint64_t> places(std::min(options_->batch_size, options_->seeds.size() - first));
  for (std::size_t i = 0; i < places.size(); ++i) {
    places[i] = order_.empty() ? first + i : order_[first + i];
  }
  return places;
}

SampleQuery EpochPlan::query(std::size_t batch) const {
  const LoaderOptions& all = *options_;
  const std::vector<std::uint64_t> places = inputs(batch);
  // Trainers that list their own batches may have one seed, and must not all draw alike.
  const std::uint64_t number = number_of(batch) + (start_.listed ? hash_of(places) : 0);
  SampleQuery query{all.sample, {}, {start_.seed, start_.epoch, number}};
  for (const std::size_t input : places) {
    query.seeds.push_back(all.seeds[input]);
    if (!all.times.empty()) query.times.push_back(all.times[input]);
    if (!all.since.empty()) query.since.push_back(all.since[input]);
    if (!all.destinations.empty()) query.destinations.push_back(all.destinations[input]);
  }
  draw_pools(all.source_weights, all.destination_weights, query);
  return query;
}

void draw_pools(const KeyWeights& sources, const KeyWeights& destinations, SampleQuery& query) {
  constexpr std::size_t spares_min = 4096;
  const auto& links = query.options.links;
  if (!links) return;
  const std::size_t negatives = negatives_for(*links, query.seeds.size());
  const bool may_draw_again = links->strict || query.options.time;
  const std::size_t size = negatives + (may_draw_again ? std::max(negatives, spares_min) : 0);
  const Draws draws = draws_for(Purpose::pools, query.key);
  query.source_pool = sources.draw(size, draws.with(0));
  query.destination_pool = destinations.draw(size, draws.with(1));
}

}  // namespace shoal
