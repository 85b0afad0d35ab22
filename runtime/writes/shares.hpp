#pragma once

#include <array>
#include <map>

#include "runtime/core/observer.hpp"
#include "runtime/core/spill_file.hpp"
#include "runtime/writes/write.hpp"

// A share is one partition's part of a run. On disk, the shares of many runs lie together for each
// partition, so that a shard reads its own in a few large pieces.

namespace shoal {

struct RowShare {
  std::span<const Key> keys;
  std::string_view values;                 ///< Empty if the run has none.
  std::span<const std::uint64_t> offsets;  ///< For strings: one more than the keys, from any start.

  [[nodiscard]] std::string_view value(std::size_t i) const {
    if (!offsets.empty())
      return values.substr(offsets[i] - offsets[0], offsets[i + 1] - offsets[i]);
    const std::size_t bytes = values.size() / keys.size();
    return {values.data() + i * bytes, bytes};
  }
};

struct EdgeShare {
  std::uint64_t first_edge;
  std::span<const std::uint16_t> arrivals;
  std::string_view owners;
  std::string_view neighbors;
  std::span<const float> weights;
  std::span<const std::int64_t> times;

  [[nodiscard]] bool is_wide(std::string_view keys) const {
    return keys.size() > arrivals.size() * sizeof(std::uint32_t);
  }

  /// Calls `use` with the owners or the neighbours, as a span of either width.
  void visit(std::string_view keys, const auto& use) const {
    if (is_wide(keys)) {
      use(std::span(reinterpret_cast<const std::uint64_t*>(keys.data()), arrivals.size()));
    } else {
      use(std::span(reinterpret_cast<const std::uint32_t*>(keys.data()), arrivals.size()));
    }
  }
};

/// Some runs of one table, on disk.
struct SpilledRuns {
  std::shared_ptr<SpillFile> file;
  bool is_read_once = false;
  std::vector<SpillFile::Chunk> chunks = {};  ///< One for each partition.
};

/// Moves the columns of runs out of memory.
class RunSpiller {
 public:
  /// If the runs `are_read_once`, reading a share gives its disk space back.
  RunSpiller(const std::filesystem::path& directory, bool are_read_once)
      : file_(std::make_shared<SpillFile>(directory)), are_read_once_(are_read_once) {}

  /// Takes the columns of all runs that have theirs. The writes are pieces of one.
  void take(std::span<Write* const> writes);

  /// Puts those on disk, after which their runs can be read. It does not touch the writes.
  void write(const Observer& observer);

 private:
  template <class Run>
  struct Taken {
    std::shared_ptr<SpilledRuns> batch;
    std::vector<Run> runs;
  };

  template <class Run>
  void take(std::vector<Run>& runs, Taken<Run>& to) const;
  template <class Run>
  void write(const Taken<Run>& taken, const Observer& observer);

  std::map<TableId, Taken<RowRun>> rows_;
  std::map<TableId, Taken<EdgeRun>> edges_;
  std::shared_ptr<SpillFile> file_;
  bool are_read_once_;
  std::string chunk_;
};

/// Reads shares, from memory or from disk. They are valid while it and their runs are.
class ShareReader {
 public:
  using Columns = std::array<std::string_view, 5>;

  [[nodiscard]] RowShare read(const RowRun& run, std::uint32_t partition);
  [[nodiscard]] EdgeShare read(const EdgeRun& run, std::uint32_t partition);

 private:
  struct Loaded {
    Buffer bytes;
    std::vector<Columns> shares;
  };

  [[nodiscard]] const Columns& read_spilled(const SpillPlace& place, std::uint32_t partition);

  std::map<std::pair<const SpilledRuns*, std::uint32_t>, Loaded> loaded_;
};

}  // namespace shoal
