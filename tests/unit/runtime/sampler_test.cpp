#include "runtime/sampling/evaluator.hpp"
#include "runtime/sampling/snapshot_view.hpp"

#include <sys/mman.h>

#include <random>
#include <thread>

#include "runtime/graph/dense_copy.hpp"
#include "runtime/sampling/prefetch_queue.hpp"
#include "runtime/storage/compaction.hpp"
#include "runtime/storage/read_graph.hpp"
#include "tests/unit/support.hpp"

namespace shoal {
namespace {

using testing::values_of;
using Keys = std::vector<Key>;

Evaluator evaluator(const BufferPool& pool = {}) { return {pool, std::make_shared<SampleCache>()}; }

SnapshotView view_of(const Snapshot& snapshot) {
  return SnapshotView(SnapshotPtr(SnapshotPtr(), &snapshot));
}

Neighbors neighbors(const Snapshot& snapshot, const NeighborsQuery& query) {
  Control control;
  return evaluator().run(view_of(snapshot), query, control);
}

/// Everything about a sample that a user can see.
Keys sample_bytes(Evaluator& sampler, const Snapshot& snapshot, const SampleQuery& query) {
  Control control;
  const Batch batch = sampler.run(view_of(snapshot), query, control);
  Keys all = values_of<Key>(batch.nodes[0].keys);
  for (const Buffer& part : {batch.edges[0].index, batch.edges[0].ids}) {
    all.insert(all.end(), part.as<Key>().begin(), part.as<Key>().end());
  }
  return all;
}

/// A graph with hubs and skewed weights, written in `writes` parts.
SnapshotPtr random_graph(Store& store, std::size_t writes, Key stride) {
  constexpr std::size_t edges = 6000;
  std::mt19937_64 random(1);
  SnapshotPtr snapshot;
  for (std::size_t part = 0; part < writes; ++part) {
    Keys sources;
    Keys destinations;
    std::vector<float> weights;
    while (sources.size() < edges / writes) {
      sources.push_back(random() % 300 * stride);
      destinations.push_back(random() % 300 * stride);
      if (random() % 4 == 0) destinations.back() = 0;
      weights.push_back(std::ldexp(1.0F, static_cast<int>(random() % 40)));
    }
    snapshot = testing::commit(store, [&](WriteBuilder& write) {
      testing::add_edges(write, sources, destinations, weights);
    });
  }
  return snapshot;
}

TEST_CASE("Scattered keys get a dense copy once they have been sampled enough") {
  const Key stride = GENERATE(Key{1}, Key{0x9E3779B97F4A7C15});
  const auto store = make_memory_store(5);
  const SnapshotPtr graph = compact(random_graph(*store, 1, stride), *store);
  Evaluator sampler = evaluator();
  const SampleQuery query{{.fanout = {5, 5}, .weighted = true, .edge_ids = true}, {0, stride}};
  const Keys expected = sample_bytes(sampler, *graph, query);
  CHECK(graph->dense_copier().copy() == nullptr);
  for (int round = 0; round < 300; ++round)
    REQUIRE(sample_bytes(sampler, *graph, query) == expected);
  CHECK((graph->dense_copier().copy() != nullptr) == (stride != 1));
}

TEST_CASE("A sample does not depend on partitions, on how edges arrived, or on earlier samples") {
  const Key stride = GENERATE(Key{1}, Key{0x9E3779B97F4A7C15});
  const bool weighted = GENERATE(false, true);
  const bool replace = GENERATE(false, true);
  SampleQuery query{{.fanout = {70, 3}, .weighted = weighted, .replace = replace, .edge_ids = true},
                    {0, stride, 0},
                    {7, 1, 2}};
  Evaluator sampler = evaluator();
  const auto whole = random_graph(*make_memory_store(1), 1, stride);
  const Keys expected = sample_bytes(sampler, *whole, query);
  CHECK(sample_bytes(sampler, *random_graph(*make_memory_store(127), 1, stride), query) ==
        expected);
  CHECK(sample_bytes(sampler, *random_graph(*make_memory_store(5), 6, stride), query) == expected);
  for (std::uint64_t* coordinate : {&query.key.seed, &query.key.epoch, &query.key.batch}) {
    ++*coordinate;
    CHECK(sample_bytes(sampler, *whole, query) != expected);
    --*coordinate;
  }
}

TEST_CASE("Threads share a mapped snapshot and a pool while it is still being verified") {
  const testing::TempDirectory directory;
  const auto written = random_graph(*open_directory(directory.path(), 3), 2, 1);
  const SampleQuery query{{.fanout = {60, 90}, .weighted = true, .replace = true, .edge_ids = true},
                          {0, 1, 2, 3, 4, 5}};
  Evaluator alone = evaluator();
  const Keys expected = sample_bytes(alone, *written, query);

  const auto snapshot = read_graph(directory.path());
  const BufferPool pool;
  std::atomic<int> matches = 0;
  {
    std::array<std::jthread, 4> threads;
    for (auto& thread : threads) {
      thread = std::jthread([&] {
        Evaluator sampler = evaluator(pool);
        for (int i = 0; i < 5; ++i)
          matches += sample_bytes(sampler, *snapshot, query) == expected ? 1 : 0;
      });
    }
  }
  CHECK(matches == 20);
}

TEST_CASE("Lists are ordered by time and then by edge id, across writes and in both directions") {
  const auto store = make_memory_store(3);
  testing::commit(
      *store, [](auto& write) { testing::add_edges(write, {1, 2, 3}, {0, 0, 0}, {}, {9, -4, 9}); });
  const auto graph = testing::commit(*store, [](auto& write) {
    testing::add_edges(write, {4, 1, 1}, {0, 0, 2}, {0.5, 2, 3}, {9, 5, 1});
  });
  const Neighbors in = neighbors(*graph, {.keys = {0}});
  CHECK(values_of<Key>(in.keys) == Keys{2, 1, 1, 3, 4});
  CHECK(values_of<Key>(in.edge_ids) == Keys{1, 4, 0, 2, 3});
  CHECK(values_of<float>(in.weights) == std::vector<float>{1, 2, 1, 1, 0.5});
  CHECK(values_of<Key>(neighbors(*graph, {.keys = {1}, .outgoing = true}).edge_ids) ==
        Keys{5, 4, 0});
}

/// A column of zero pages that takes memory only where it is written.
template <class T>
std::pair<Column, std::span<T>> sparse_column(std::size_t count) {
  const std::size_t bytes = count * sizeof(T);
  void* region = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  REQUIRE(region != MAP_FAILED);
  const Buffer buffer(
      {static_cast<std::byte*>(region), [bytes](std::byte* at) { munmap(at, bytes); }}, bytes);
  return {Column(buffer), buffer.as<T>()};
}

TEST_CASE("Offsets past 2^31 and edge ids past 2^32 are exact") {
  constexpr Key start = (Key{1} << 31) - 1;
  constexpr Key first_id = (Key{1} << 32) - 1;
  const auto small = testing::commit(
      *make_memory_store(1), [](auto& write) { testing::add_edges(write, {0, 1}, {0, 1}); });
  auto partition = std::make_shared<Partition>(*small->partitions()[0]);
  const TableId incoming = TableId::lists(0, Direction::in);
  Layer lists = partition->base(incoming);
  const auto [neighbor_column, neighbor_keys] = sparse_column<std::uint32_t>(start + 3);
  const auto [id_column, ids] = sparse_column<std::uint64_t>(start + 3);
  for (std::uint32_t i = 0; i < 3; ++i) {
    neighbor_keys[start + i] = i % 2;
    ids[start + i] = first_id + i;
  }
  lists.offsets = Column(Keys{0, start, start + 3});
  lists.neighbors = {neighbor_column, false};
  lists.edge_ids = {id_column, 64};
  lists.totals.count = lists.edges();
  partition->set(incoming, {std::make_shared<Layer>(lists)});
  const Snapshot graph(1, small->schema(), {partition});

  const Neighbors found = neighbors(graph, {.keys = {1}});
  CHECK(values_of<Key>(found.keys) == Keys{0, 1, 0});
  CHECK(values_of<Key>(found.edge_ids) == Keys{first_id, first_id + 1, first_id + 2});
  CHECK(graph.totals().edges[0].count == start + 3);
  CHECK(neighbors(graph, {.keys = {0}, .fanout = 5}).keys.as<Key>().size() == 5);
  CHECK(testing::error_of([&] { return neighbors(graph, {.keys = {0}}); }) == "limit_exceeded");
}

TEST_CASE("Edge ids widen when their counter passes 32 bits") {
  constexpr Key next_id = (Key{1} << 32) - 1;
  const auto store = make_memory_store(2);
  const auto first =
      testing::commit(*store, [](auto& write) { testing::add_edges(write, {1}, {0}); });
  Schema schema = first->schema();
  schema.edge_types[0].next_edge_id = next_id;
  store->commit(std::make_shared<Snapshot>(2, schema, first->partitions()));
  const auto graph =
      testing::commit(*store, [](auto& write) { testing::add_edges(write, {2, 3}, {0, 0}); });
  CHECK(values_of<Key>(neighbors(*graph, {.keys = {0}}).edge_ids) == Keys{0, next_id, next_id + 1});
}

TEST_CASE("The prefetch queue starts a batch only when there is room for it") {
  PrefetchQueue<char> queue(4, 2);
  CHECK(queue.start_next() == 0);
  CHECK(queue.start_next() == 1);
  queue.finish(1, 'b');
  CHECK(queue.find(0) == nullptr);
  queue.finish(0, 'a');
  CHECK(!queue.start_next());
  CHECK(*queue.find(0) == 'a');
  queue.take_before(1);
  CHECK(queue.start_next() == 2);
  CHECK(!queue.start_next());
  queue.take_before(3);
  CHECK(queue.start_next() == 3);
  CHECK(!queue.start_next());
}

TEST_CASE("A weighted pick can be cancelled between any two long lists") {
  const Keys hub(20'000, 0);
  const auto snapshot = testing::commit(*make_memory_store(1), [&](WriteBuilder& write) {
    testing::add_edges(write, hub, hub, std::vector(hub.size(), 2.0F));
  });
  const NeighborsQuery query{.keys = Keys(100, 0), .fanout = 5, .weighted = true};
  Control control;
  static_cast<void>(evaluator().run(view_of(*snapshot), query, control));
  CHECK(control.ticks() >= query.keys.size());
}

TEST_CASE("A pooled buffer is reused only after its last copy is gone") {
  constexpr std::size_t bytes = std::size_t{1} << 20;
  BufferPool pool;
  Buffer first = pool.take(bytes);
  Buffer copy = first;
  first = {};
  const Buffer second = pool.take(bytes);
  CHECK(second.data() != copy.data());
  const std::byte* address = std::exchange(copy, {}).data();
  CHECK(pool.idle_bytes() >= bytes);
  CHECK(pool.take(bytes + 1000).data() == address);
}

}  // namespace
}  // namespace shoal
