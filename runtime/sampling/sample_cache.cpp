#include "runtime/sampling/sample_cache.hpp"

#include "runtime/sampling/edge_picker.hpp"

namespace shoal {
namespace {

using Samples = std::vector<std::shared_ptr<const SampleCache::Sample>>;

template <class T>
std::vector<T> answer_at(const Neighbors& all, const Buffer& column, std::size_t i) {
  const auto offsets = all.offsets.as<std::uint64_t>();
  return {column.as<T>().data() + offsets[i], column.as<T>().data() + offsets[i + 1]};
}

Neighbors join(const Samples& samples) {
  const Buffer offsets = Buffer::of<std::uint64_t>(samples.size() + 1);
  std::uint64_t total = offsets.as<std::uint64_t>()[0] = 0;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    offsets.as<std::uint64_t>()[i + 1] = total += samples[i]->neighbors.size();
  }
  require_edge_room(total, batch_edges_max);
  const auto joined = [&]<class T>(std::vector<T> SampleCache::Sample::* column) {
    Buffer buffer = Buffer::of<T>(total);
    T* next = buffer.as<T>().data();
    for (const auto& sample : samples) next = std::ranges::copy((*sample).*column, next).out;
    return buffer;
  };
  return {offsets, joined(&SampleCache::Sample::neighbors), joined(&SampleCache::Sample::weights),
          joined(&SampleCache::Sample::edge_ids)};
}

}  // namespace

void SampleCache::configure(std::uint64_t entries, std::uint64_t reads) {
  const std::scoped_lock lock(mutex_);
  entries_max_ = reads == 0 ? 0 : entries;
  reads_ = reads;
  entries_.clear();
  index_.clear();
}

bool SampleCache::accepts(std::uint64_t version) {
  if (version > version_) {
    version_ = version;
    entries_.clear();
    index_.clear();
  }
  return version == version_ && entries_max_ > 0;
}

void SampleCache::erase(Index::iterator entry) {
  if (entry == index_.end()) return;
  entries_.erase(entry->second);
  index_.erase(entry);
}

std::shared_ptr<const SampleCache::Sample> SampleCache::find(std::uint64_t version,
                                                             const Question& question) {
  const std::scoped_lock lock(mutex_);
  if (!accepts(version)) return nullptr;
  const auto found = index_.find(question);
  if (found == index_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found->second);
  auto sample = entries_.front().sample;
  if (--entries_.front().reads_left == 0) erase(found);
  return sample;
}

void SampleCache::store(std::uint64_t version, const Question& question,
                        std::shared_ptr<const Sample> sample) {
  const std::scoped_lock lock(mutex_);
  if (!accepts(version)) return;
  erase(index_.find(question));
  if (entries_.size() == entries_max_) erase(index_.find(entries_.back().question));
  entries_.push_front({question, std::move(sample), reads_});
  index_.emplace(question, entries_.begin());
}

Neighbors SampleCache::neighbors(Source& source, const NeighborsQuery& query) {
  const bool has_times = !query.window.until.empty() || !query.window.since.empty();
  if (entries_max_ == 0 || has_times) return sample_neighbors(source, query);
  Control& control = source.control();
  const std::size_t type = source.schema().edge_type(query.edge_type);
  const auto question = [&](Key key) {
    return Question{type, key, query.fanout, query.outgoing, query.weighted, query.replace};
  };
  Samples samples(query.keys.size());
  NeighborsQuery misses = query;
  misses.keys.clear();
  for (std::size_t i = 0; i < samples.size(); ++i) {
    if (i % block_keys == 0) control.checkpoint();
    samples[i] = find(source.version(), question(query.keys[i]));
    if (!samples[i]) misses.keys.push_back(query.keys[i]);
  }
  const Neighbors drawn = sample_neighbors(source, misses);
  std::size_t miss = 0;
  for (auto& sample : samples) {
    if (sample) continue;
    if (miss % block_keys == 0) control.checkpoint();
    sample = std::make_shared<Sample>(Sample{answer_at<Key>(drawn, drawn.keys, miss),
                                             answer_at<std::uint64_t>(drawn, drawn.edge_ids, miss),
                                             answer_at<float>(drawn, drawn.weights, miss)});
    if (!sample->neighbors.empty()) store(source.version(), question(misses.keys[miss]), sample);
    ++miss;
  }
  return join(samples);
}

}  // namespace shoal
