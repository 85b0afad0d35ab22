#include <fcntl.h>

#include <random>

#include "runtime/caching/row_cache.hpp"
#include "runtime/core/row_reads.hpp"
#include "runtime/core/spill_file.hpp"
#include "runtime/graph/packed_column.hpp"
#include "runtime/metrics/loader_report.hpp"
#include "runtime/metrics/meters.hpp"
#include "tests/unit/support.hpp"

namespace shoal {
namespace {

/// Columns of random bytes in a file that is large enough to keep its descriptor.
struct StoredColumns {
  testing::TempDirectory directory;
  std::vector<std::string> bytes;
  std::vector<Column> columns;
  std::vector<const Extent*> extents;

  StoredColumns(std::uint8_t layout, std::mt19937_64& random) {
    const auto writer = make_file_writer(std::make_shared<Segment>(
        Segment{.id = 7, .path = directory.path() / "segment", .layout = layout}));
    Control control;
    for (const std::size_t size : {50'001, 3'000'000, 40'000, 700'003}) {
      std::string& own = bytes.emplace_back(size, '\0');
      std::ranges::generate(own, [&] { return static_cast<char>(random()); });
      columns.push_back(writer->append(Column(Buffer::copy_of(own)), control));
      extents.push_back(columns.back().extent());
    }
    writer->finish();
  }
};

TEST_CASE("Rows from the disk are the column's own bytes, in either layout") {
  const auto layout = GENERATE(std::uint8_t{1}, segment_layout);
  std::mt19937_64 random(layout);
  const StoredColumns stored(layout, random);
  PageReader reader;
  Control control;
  for (const std::size_t row_bytes : {1, 104, 400, 4096, 5000, 40'000}) {
    for (const std::uint32_t count : {1, 30, 3000}) {
      std::vector<DiskRow> rows;
      for (std::uint32_t place = 0; place < count; ++place) {
        const auto column = static_cast<std::uint32_t>(random() % stored.bytes.size());
        const std::size_t size = stored.bytes[column].size() / row_bytes;
        rows.push_back({column,
                        static_cast<std::uint32_t>(place % 7 == 0 ? size - 1 : random() % size),
                        place});
      }
      std::vector<int> right(count);
      const auto take = [&](const DiskRow& row, const char* bytes) {
        const std::string_view whole = stored.bytes[row.column];
        if (whole.substr(row.row * row_bytes, row_bytes) == std::string_view(bytes, row_bytes))
          ++right[row.place];
      };
      CHECK(read_rows(stored.extents, row_bytes, rows, reader, control, take) > 0);
      CHECK(right == std::vector<int>(count, 1));
    }
  }
}

TEST_CASE("A damaged page fails only its own rows, and the reader goes on") {
  std::mt19937_64 random(0);
  const StoredColumns stored(segment_layout, random);
  const char flipped = static_cast<char>(~stored.bytes[1][100 * disk_page_bytes]);
  File(stored.directory.path() / "segment", O_WRONLY)
      .write_at(stored.extents[1]->offset() + 100 * disk_page_bytes, {&flipped, 1});
  PageReader reader;
  Control control;
  const auto read_pages = [&](std::uint32_t first) {
    std::vector<DiskRow> rows;
    for (std::uint32_t page = first; page < 700; page += 2) rows.push_back({1, page, 0});
    return read_rows(stored.extents, disk_page_bytes, rows, reader, control, [](auto...) {});
  };
  CHECK(testing::error_of([&] { return read_pages(0); }) == "damaged");
  CHECK(read_pages(1) == 350 * disk_page_bytes);
  const auto mapped = stored.columns[1].view<char>();
  for (std::size_t page = 1; page < 700; page += 2) std::ignore = mapped[page * disk_page_bytes];
  CHECK(testing::error_of([&] { return mapped[100 * disk_page_bytes]; }) == "damaged");
}

TEST_CASE("Packed integers of every width read back, alone and in runs") {
  std::mt19937_64 random(0);
  for (unsigned bits = 1; bits <= 64; ++bits) {
    std::vector<std::uint64_t> values(1 + random() % 100);
    std::ranges::generate(values, [&] { return random() >> (64 - bits); });
    values.back() = ~std::uint64_t{0} >> (64 - bits);
    const PackedColumn plain =
        bits <= 32 && bits % 2 == 1
            ? PackedColumn{Column(std::vector<std::uint32_t>(values.begin(), values.end())), 32}
            : PackedColumn{Column(values), 64};
    const PackedColumn packed = plain.packed();
    CHECK(packed.bits == (bits > 56 ? 64 : bits == 32 ? 33 : bits));
    const PackedView view(packed);
    std::vector<std::uint64_t> found(values.size());
    for (std::size_t i = 0; i < found.size(); ++i) found[i] = view[i];
    CHECK(found == values);
    const std::size_t first = random() % values.size();
    if (packed.is_plain()) continue;
    std::ranges::fill(std::span(found).subspan(first), 0);
    view.unpack(first, values.size() - first, &found[first]);
    CHECK(found == values);
  }
}

TEST_CASE("A chunk that was released is not read as zeros") {
  const testing::TempDirectory directory;
  SpillFile file(directory.path());
  const std::string bytes(2'000'001, 'x');
  const std::array chunks{file.append("small"), file.append(bytes), file.append(bytes)};
  file.release(chunks[1]);
  std::string found(bytes.size(), '\0');
  const auto read = [&](std::size_t i) {
    file.read(chunks[i], std::span(found).first(chunks[i].bytes));
    return 0;
  };
  const std::string released = testing::error_of([&] { return read(1); });
  CHECK((released == "io_error" || found == bytes));  // Some file systems release nothing.
  read(2);
  read(0);
  CHECK(found == "small" + bytes.substr(5));
}

TEST_CASE("Knowing the coming batches keeps rows that counting their reads would not") {
  constexpr std::size_t row_bytes = 32;
  constexpr std::size_t batch_keys = 100;
  constexpr std::uint64_t batches = 300;
  constexpr std::uint64_t ahead = 5;
  // A fifth of each batch is read once more, a few batches later, and the rest never.
  const auto keys_of = [](std::uint64_t batch) {
    std::vector<Key> keys(batch_keys);
    std::iota(keys.begin(), keys.end(), (batch + ahead) * batch_keys);
    for (std::size_t i = 0; i < batch_keys / 5; ++i) keys.push_back((batch + 1) * batch_keys + i);
    return keys;
  };
  const auto hits_with = [&](bool looks_ahead) {
    const Buffer memory = Buffer::allocate(RowCache::bytes_for(256, row_bytes));
    std::ranges::fill(memory.as<char>(), 0);
    const RowCache cache(memory, row_bytes);
    const UpcomingRows rows(1 << 14);
    const std::string row(row_bytes, 'x');
    const RowVersion version{1, 1, 1};
    std::size_t hits = 0;
    for (std::uint64_t now = 0; now < batches; ++now) {
      rows.announce(0, keys_of(now + ahead), now + ahead, now);
      std::vector<Key> missed = keys_of(now);
      hits += std::erase_if(missed, [&](Key key) {
        RowCache::Hit hit;
        cache.find({&key, 1}, {&version, 1}, &hit);
        return hit.row != nullptr;
      });
      for (const Key key : missed)
        cache.offer(key, row.data(), version, {looks_ahead ? &rows : nullptr, 0, now});
    }
    return hits;
  };
  constexpr std::size_t possible = batches * batch_keys / 5;
  CHECK(hits_with(true) > possible * 9 / 10);
  CHECK(hits_with(false) < possible / 3);
}

TEST_CASE("A loader's report blames the disk for rows or for lists that come from it") {
  std::vector<IteratorStats> meters(stage::first_server);
  const auto spend = [&](std::size_t meter, std::uint64_t us) {
    meters[meter].durations_us.add(us);
    meters[meter].lifetime_us = meters[meter].busy_us += us;
  };
  spend(stage::wait, 500'000);
  spend(stage::wait, 500'000);
  spend(stage::sample, 1'000'000);
  CHECK(LoaderReport::of(meters, {}).limit == "sample");
  meters[stage::paged_lists].bytes_fetched = 200 * mebibyte;
  CHECK_THAT(LoaderReport::of(meters, {}).advice, Catch::Contains("neighbour lists"));

  spend(stage::features, 3'000'000);
  CHECK(LoaderReport::of(meters, {}).limit == "features");
  spend(stage::disk, 2'500'000);
  meters[stage::disk].bytes_fetched = 100 * mebibyte;
  meters[stage::cached_rows].bytes_fetched = 30;
  meters[stage::missed_rows].bytes_fetched = 10;
  const LoaderReport report = LoaderReport::of(meters, {});
  CHECK(report.limit == "disk");
  CHECK_THAT(report.text, Catch::Contains("300") && Catch::Contains("75% of rows"));
}

}  // namespace
}  // namespace shoal
