#include "runtime/writes/shares.hpp"

#include <utility>

#include "runtime/core/error.hpp"

namespace shoal {
namespace {

using ShareColumns = ShareReader::Columns;
/// In a chunk, each share is the sizes of its columns, and then each padded to 8 bytes.
using ShareSizes = std::array<std::uint64_t, std::tuple_size_v<ShareColumns>>;

template <class T>
std::span<const T> span_of(std::string_view bytes) {
  return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
}

std::string_view part_of(std::string_view column, const RunStarts& starts,
                         std::uint32_t partition) {
  if (starts[partition] == starts[partition + 1]) return {};
  const std::size_t width = column.size() / starts.back();
  return column.substr(starts[partition] * width,
                       (starts[partition + 1] - starts[partition]) * width);
}

ShareColumns columns_of(const RowRun& run, std::uint32_t partition) {
  const std::string_view keys = part_of(run.keys.chars(), run.starts, partition);
  if (keys.empty() || run.values.offsets.size() == 0)
    return {keys, part_of(run.values.bytes.chars(), run.starts, partition)};
  const auto offsets = run.values.offsets.as<const std::uint64_t>().subspan(
      run.starts[partition], keys.size() / sizeof(Key) + 1);
  return {keys, run.values.bytes.chars().substr(offsets[0], offsets.back() - offsets[0]),
          chars_of(offsets)};
}

ShareColumns columns_of(const EdgeRun& run, std::uint32_t partition) {
  ShareColumns columns{run.arrivals.chars(), chars_of(run.owners.column.all<char>()),
                       chars_of(run.neighbors.column.all<char>()), run.weights.chars(),
                       run.times.chars()};
  for (std::string_view& column : columns) column = part_of(column, run.starts, partition);
  return columns;
}

void drop_columns(RowRun& run) { run.keys = run.values.bytes = run.values.offsets = {}; }

void drop_columns(EdgeRun& run) {
  run.arrivals = run.weights = run.times = {};
  run.owners = run.neighbors = {};
}

}  // namespace

template <class Run>
void RunSpiller::take(std::vector<Run>& runs, Taken<Run>& to) const {
  const auto is_spilled = [](const Run& run) { return run.spilled.batch != nullptr; };
  for (Run& run : std::span(std::ranges::partition_point(runs, is_spilled), runs.end())) {
    if (!to.batch) to.batch = std::make_shared<SpilledRuns>(SpilledRuns{file_, are_read_once_});
    to.runs.push_back(run);
    drop_columns(run);
    run.spilled = {to.batch, to.runs.size() - 1};
  }
}

void RunSpiller::take(std::span<Write* const> writes) {
  for (Write* write : writes) {
    for (std::size_t type = 0; type < write->nodes.size(); ++type) {
      NodeChanges& changes = write->nodes[type];
      take(changes.created, rows_[TableId::nodes(type)]);
      take(changes.string_ids, rows_[TableId::string_ids(type)]);
      for (std::size_t i = 0; i < changes.features.size(); ++i)
        take(changes.features[i], rows_[TableId::node_feature(type, i)]);
    }
    for (std::size_t type = 0; type < write->edges.size(); ++type) {
      EdgeChanges& changes = write->edges[type];
      take(changes.in, edges_[TableId::lists(type, Direction::in)]);
      take(changes.out, edges_[TableId::lists(type, Direction::out)]);
      for (std::size_t i = 0; i < changes.features.size(); ++i)
        take(changes.features[i], rows_[TableId::edge_feature(type, i)]);
    }
  }
}

template <class Run>
void RunSpiller::write(const Taken<Run>& taken, const Observer& observer) {
  if (taken.runs.empty()) return;
  for (std::uint32_t partition = 0; partition + 1 < taken.runs[0].starts.size(); ++partition) {
    observer.poll();
    chunk_.clear();
    for (const Run& run : taken.runs) {
      const ShareColumns columns = columns_of(run, partition);
      ShareSizes sizes{};
      std::ranges::transform(columns, sizes.begin(), &std::string_view::size);
      chunk_.append(chars_of(std::span<const std::uint64_t>(sizes)));
      for (const std::string_view column : columns) {
        chunk_.append(column);
        chunk_.resize(round_up(chunk_.size(), sizeof(Key)));
      }
    }
    taken.batch->chunks.push_back(file_->append(chunk_));
  }
}

void RunSpiller::write(const Observer& observer) {
  for (const auto& [id, taken] : std::exchange(rows_, {})) write(taken, observer);
  for (const auto& [id, taken] : std::exchange(edges_, {})) write(taken, observer);
  file_->end_batch();
}

const ShareColumns& ShareReader::read_spilled(const SpillPlace& place, std::uint32_t partition) {
  const SpilledRuns& batch = *place.batch;
  Loaded& loaded = loaded_[{&batch, partition}];
  if (!loaded.shares.empty()) return loaded.shares[place.number];
  if (partition >= batch.chunks.size())
    fail(Errc::io_error, "Some of the write's rows did not reach the disk.");
  const SpillFile::Chunk& chunk = batch.chunks[partition];
  loaded.bytes = Buffer::allocate(chunk.bytes);
  batch.file->read(chunk, loaded.bytes.as<char>());
  if (batch.is_read_once) batch.file->release(chunk);
  for (std::string_view rest = loaded.bytes.chars(); !rest.empty();) {
    ShareSizes sizes{};
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(sizes.data()), sizeof sizes));
    ShareColumns& columns = loaded.shares.emplace_back();
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      columns[i] = rest.substr(0, sizes[i]);
      rest.remove_prefix(round_up(sizes[i], sizeof(Key)));
    }
  }
  return loaded.shares[place.number];
}

RowShare ShareReader::read(const RowRun& run, std::uint32_t partition) {
  const ShareColumns columns =
      run.spilled.batch ? read_spilled(run.spilled, partition) : columns_of(run, partition);
  return {span_of<Key>(columns[0]), columns[1], span_of<std::uint64_t>(columns[2])};
}

EdgeShare ShareReader::read(const EdgeRun& run, std::uint32_t partition) {
  const ShareColumns columns =
      run.spilled.batch ? read_spilled(run.spilled, partition) : columns_of(run, partition);
  return {run.first_edge, span_of<std::uint16_t>(columns[0]), columns[1],
          columns[2],     span_of<float>(columns[3]),         span_of<std::int64_t>(columns[4])};
}

}  // namespace shoal
