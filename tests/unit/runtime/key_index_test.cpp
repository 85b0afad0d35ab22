#include <random>
#include <set>

#include "tests/unit/support.hpp"

namespace shoal {
namespace {

TEST_CASE("A key's place is its quotient and remainder") {
  const std::uint32_t partitions = GENERATE(1U, 2U, 3U, 127U, 128U, partitions_max);
  const Partitioner partitioner(partitions);
  std::mt19937_64 random(partitions);
  for (Key i = 0; i < 20'000; ++i) {
    for (const Key key : {i, ~i, random(), random() / partitions * partitions}) {
      const auto [quotient, partition] = partitioner.place(key);
      if (quotient != key / partitions || partition != key % partitions) FAIL(key);
    }
  }
}

TEST_CASE("An index finds exactly its keys, whether dense, gappy or scattered") {
  const Key spread = GENERATE(Key{50}, Key{1000}, Key{1} << 20, ~Key{0} / 8);
  const Key first = GENERATE(Key{0}, Key{1} << 57);
  const Partitioner partitioner(7);
  std::mt19937_64 random(spread);
  const auto some_key = [&] { return (first + random() % spread) * 7 + 3; };
  KeyIndexer indexer(partitioner);
  KeyIndex index;
  std::set<Key> model;
  for (int round = 0; round < 4; ++round) {
    std::vector<Key> keys(150);
    std::ranges::generate(keys, some_key);
    std::ranges::copy(index.sorted_keys(partitioner), back_inserter(keys));
    index = indexer.index_of(keys, 8);
    model.insert(keys.begin(), keys.end());
    const std::vector<Key> sorted(model.begin(), model.end());
    REQUIRE(index.sorted_keys(partitioner) == sorted);
    const auto rows = indexer.rows_of(index, sorted);
    CHECK(std::ranges::adjacent_find(rows, std::greater_equal()) == rows.end());
    CHECK(rows.back() < index.rows);
    CHECK(index.rows < 6 * model.size());

    std::ranges::generate(keys, some_key);
    const auto probed = indexer.rows_of(index, keys);
    for (std::size_t i = 0; i < keys.size(); ++i) {
      REQUIRE((probed[i] != no_row) == model.contains(keys[i]));
    }
  }
}

TEST_CASE("The hash of string ids is a constant of the format") {
  CHECK(key_of("") == 0x2D06800538D394C2);  // xxHash's own test vector.
  CHECK(key_of("abc") == 0x78AF5F94892F3950);
}

TEST_CASE("A string id whose key is taken by another is refused") {
  const auto store = make_memory_store(1);
  const auto base = testing::commit(*store, [](WriteBuilder& write) {
    write.intern(write.node_type("user", IdKind::string), "ann");
  });
  // No real collision is at hand, so the staged id is changed under its key.
  WriteBuilder builder(base->schema(), base->partitioner());
  builder.intern(0, "ann");
  const Write write = std::move(builder).finish();
  write.nodes[0].string_ids[0].values.bytes.as<char>()[0] = 'i';

  CHECK(testing::error_of([&] { return apply_write(*base, write); }) == "id_collision");
}

}  // namespace
}  // namespace shoal
