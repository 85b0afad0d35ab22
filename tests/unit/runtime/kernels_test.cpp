#include <map>
#include <random>

#include "runtime/sampling/place_table.hpp"
#include "runtime/sampling/row_copy.hpp"
#include "runtime/sampling/uniform.hpp"
#include "tests/unit/support.hpp"

namespace shoal {
namespace {

TEST_CASE("Lists that are picked from at once get the picks that each would alone") {
  const PickLanes pick_lanes = uniform_lane_picker();
  std::mt19937_64 random(1);
  for (std::uint64_t round = 0; pick_lanes != nullptr && round < 2000; ++round) {
    const std::uint64_t count = round % (LanePicks::count_max + 1);
    std::vector<NeighborList> lists;
    std::vector<Draws> draws;
    while (lists.size() < LanePicks::lanes) {
      const std::uint64_t degree =
          random() % 2 == 0 ? random() % 70 : random() >> (32 + round % 24);
      lists.push_back({make_edge_ref(random() % 127, random() >> 24), degree});
      draws.emplace_back(random());
    }
    LanePicks picks;
    pick_lanes(lists.data(), count, draws.data(), picks);
    for (std::size_t lane = 0; lane < lists.size(); ++lane) {
      std::vector<EdgeRef> alone(count);
      alone.resize(pick_uniform(lists[lane], count, draws[lane], alone.data()) - alone.data());
      std::vector<EdgeRef> together(alone.size());
      for (std::size_t i = 0; i < alone.size(); ++i) together[i] = picks.edges[i][lane];
      REQUIRE(together == alone);
    }
  }
}

TEST_CASE("A table of places numbers keys in the order that they first come") {
  std::mt19937_64 random(2);
  PlaceTable table;
  // The last makes keys that differ only in their high bits.
  for (const Key stride : {Key{1}, Key{127}, golden_gamma, Key{1} << 48}) {
    table.reset(0);
    Scratch<Key> known;
    std::map<Key, std::uint32_t> first_place;
    for (const std::size_t count : {0, 1, 5, 300, 20'000, 257}) {
      std::vector<Key> keys(count);
      std::vector<std::uint32_t> expected;
      for (Key& key : keys) {
        key = random() % (2 * count) * stride;
        expected.push_back(first_place.emplace(key, first_place.size()).first->second);
      }
      std::vector<std::uint32_t> places(count);
      table.place(keys, known, places.data());
      REQUIRE(places == expected);
      REQUIRE(known.size() == first_place.size());
    }
    CHECK(std::ranges::all_of(first_place, [&](const auto& each) {
      return table.find(each.first, known.data()) == each.second;
    }));
    CHECK_FALSE(table.find(50'001 * stride, known.data()));
  }
}

TEST_CASE("Rows of any size reach a large buffer, and leave the bytes beside them alone") {
  std::mt19937_64 random(3);
  std::string table(mebibyte, '\0');
  for (char& byte : table) byte = static_cast<char>(random() | 1);
  for (const std::size_t row_bytes : {63, 64, 104, 400, 2047, 4096, 4112}) {
    const Buffer target = Buffer::allocate(8 * mebibyte);
    std::memset(target.data(), 0, target.size());
    std::string expected(target.size(), '\0');
    RowCopier copier(target, row_bytes);
    // Backwards, so that each run ends in a line that an earlier one began in.
    for (std::size_t end = 1500; end > 100; end -= random() % 2) {
      std::vector<const char*> rows(random() % 90);
      end -= rows.size();
      for (std::size_t i = 0; i < rows.size(); ++i) {
        rows[i] = &table[random() % (table.size() - row_bytes)];
        expected.replace((end + i) * row_bytes, row_bytes, rows[i], row_bytes);
      }
      copier.seek(end);
      copier.append(rows);
    }
    copier.finish();
    CHECK((target.chars() == expected));
  }
}

}  // namespace
}  // namespace shoal
