#include "runtime/caching/row_cache.hpp"

#include <array>

#include "runtime/caching/row_caches.hpp"
#include "runtime/caching/shared_memory.hpp"
#include "tests/unit/support.hpp"

namespace shoal {
namespace {

using CachedRow = std::array<std::uint64_t, 4>;

RowCache cache_of_one_set() {
  const Buffer memory = Buffer::allocate(RowCache::bytes_for(16, sizeof(CachedRow)));
  std::ranges::fill(memory.as<char>(), 0);
  return {memory, sizeof(CachedRow)};
}

/// As a reader of `version` sees a table whose rows last changed in `changed`.
RowChanges seen_at(std::uint64_t version, std::uint64_t changed, std::uint64_t origin = 1) {
  return {version, {{changed, origin}}, {}};
}

void offer_row(const RowCache& cache, Key key, std::uint64_t value, const RowChanges& changes) {
  const CachedRow row{value};
  const char* const bytes = reinterpret_cast<const char*>(row.data());
  cache.offer({&key, 1}, &bytes, changes.of({&key, 1}));
}

RowCache::Hit find_row(const RowCache& cache, Key key, const RowChanges& changes) {
  RowCache::Hit hit;
  cache.find({&key, 1}, changes.of({&key, 1}), &hit);
  return hit;
}

TEST_CASE("A cached row serves only the versions in which it is known to be the same") {
  const RowCache cache = cache_of_one_set();
  CHECK(find_row(cache, 0, seen_at(0, 0)).row == nullptr);
  offer_row(cache, 7, 42, seen_at(8, 5));
  CHECK(find_row(cache, 7, seen_at(4, 2)).row == nullptr);
  CHECK(find_row(cache, 7, seen_at(5, 5)).row != nullptr);
  CHECK(find_row(cache, 7, seen_at(20, 8)).row != nullptr);
  CHECK(find_row(cache, 7, seen_at(20, 9)).row == nullptr);
  CHECK(find_row(cache, 7, seen_at(8, 5, 3)).row == nullptr);
  const std::array<RowChanges::OfRow, 2> listed{{{7, 9}, {7, 6}}};
  CHECK(find_row(cache, 7, {20, {{5, 1}}, listed}).row == nullptr);

  offer_row(cache, 7, 41, seen_at(4, 2));
  const RowCache::Hit kept = find_row(cache, 7, seen_at(8, 5));
  REQUIRE(kept.row != nullptr);
  CHECK(*kept.row == 42);
  CHECK(RowCache::is_intact(kept));
  offer_row(cache, 7, 43, seen_at(9, 9));
  CHECK_FALSE(RowCache::is_intact(kept));
}

TEST_CASE("Rows that are no longer read give way to those that are") {
  const RowCache cache = cache_of_one_set();
  const RowChanges changes = seen_at(1, 1);
  for (const Key first : {0, 100, 200}) {
    int hits = 0;
    for (int round = 0; round < 600; ++round) {
      hits = 0;
      for (Key key = first; key < first + 16; ++key) {
        const bool is_hit = find_row(cache, key, changes).row != nullptr;
        if (!is_hit) offer_row(cache, key, key, changes);
        hits += is_hit ? 1 : 0;
      }
    }
    CHECK(hits == 16);
  }
}

TEST_CASE("Shared memory is the same under one name until its last user drops it") {
  const std::string name = fmt::format("A test in process {}", getpid());
  {
    const Buffer first = shared_memory(name, 5000);
    first.as<char>().back() = 1;
    CHECK(shared_memory(name, 5000).as<char>().back() == 1);
    CHECK(shared_memory(name + ".", 5000).as<char>().back() == 0);
  }
  CHECK(shared_memory(name, 5000).as<char>().back() == 0);
}

TEST_CASE("A budget that holds no set of a table gives it no cache") {
  RowCaches caches(100'000);
  CHECK(caches.of("narrow", 1000, 400) != nullptr);
  CHECK(caches.of("wide", 1000, 100'000) == nullptr);
}

}  // namespace
}  // namespace shoal
