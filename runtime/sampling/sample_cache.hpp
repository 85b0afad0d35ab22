#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/sampling/sampler.hpp"

namespace shoal {

/// Remembers one-hop samples, so that a node asked for again gets the same neighbours for a while.
/// It trades away repeatability, and is off until configured. Thread-safe.
class SampleCache {
 public:
  struct Question {
    std::size_t edge_type = 0;
    Key key = 0;
    std::int32_t fanout = 0;
    bool outgoing = false;
    bool weighted = false;
    bool replace = false;
    auto operator<=>(const Question&) const = default;
  };

  struct Sample {
    std::vector<Key> neighbors;
    std::vector<std::uint64_t> edge_ids = {};
    std::vector<float> weights = {};
  };

  /// Empties the cache. It then holds at most `entries` samples, dropping the least recently used,
  /// and each serves `reads` hits. With either at 0 it is off.
  void configure(std::uint64_t entries, std::uint64_t reads);

  /// Null on a miss. A newer version than any before empties the cache; an older one misses.
  [[nodiscard]] std::shared_ptr<const Sample> find(std::uint64_t version, const Question& question);

  /// Replaces any earlier sample, and its count of reads.
  void store(std::uint64_t version, const Question& question, std::shared_ptr<const Sample> sample);

  /// sample_neighbors, through the cache. Empty answers are not kept.
  [[nodiscard]] Neighbors neighbors(Source& source, const NeighborsQuery& query);

 private:
  struct Entry {
    Question question;
    std::shared_ptr<const Sample> sample;
    std::uint64_t reads_left;
  };
  using Index = std::map<Question, std::list<Entry>::iterator>;

  bool accepts(std::uint64_t version);
  void erase(Index::iterator entry);

  std::mutex mutex_;
  std::atomic<std::uint64_t> entries_max_ = 0;
  std::uint64_t reads_ = 0;
  std::uint64_t version_ = 0;
  std::list<Entry> entries_;  // Most recently used first.
  Index index_;
};

}  // namespace shoal
