#include "runtime/sampling/sample_cache.hpp"

#include <catch2/catch.hpp>

namespace shoal {
namespace {

struct Cache {
  SampleCache cache;

  Cache() { cache.configure(2, 4); }

  void store(Key key, Key value, std::uint64_t version = 1) {
    cache.store(version, {0, key, 1},
                std::make_shared<SampleCache::Sample>(SampleCache::Sample{{value}}));
  }

  /// What each of `count` reads finds; 0 for a miss.
  std::vector<Key> read(Key key, std::size_t count = 1, std::uint64_t version = 1) {
    std::vector<Key> found(count);
    for (Key& value : found) {
      if (const auto sample = cache.find(version, {0, key, 1})) value = sample->neighbors[0];
    }
    return found;
  }
};

using Keys = std::vector<Key>;

TEST_CASE_METHOD(Cache, "A cached sample serves exactly its reads, and storing resets them") {
  CHECK(read(6) == Keys{0});
  store(6, 1);
  CHECK(read(6, 5) == Keys{1, 1, 1, 1, 0});
  store(6, 2);
  CHECK(read(6, 2) == Keys{2, 2});
  store(6, 3);
  CHECK(read(6, 5) == Keys{3, 3, 3, 3, 0});
}

TEST_CASE_METHOD(Cache, "The cache's limit is exact, and drops the least recently used") {
  store(1, 10);
  store(2, 20);
  CHECK(read(1) == Keys{10});
  store(3, 30);
  CHECK(read(2) == Keys{0});
  CHECK(read(1) == Keys{10});
  CHECK(read(3) == Keys{30});
}

TEST_CASE_METHOD(Cache, "Versions never see one another's cached samples") {
  store(1, 10, 1);
  CHECK(read(1, 1, 2) == Keys{0});
  store(1, 20, 2);
  store(1, 10, 1);
  CHECK(read(1, 1, 1) == Keys{0});
  CHECK(read(1, 1, 2) == Keys{20});
}

}  // namespace
}  // namespace shoal
