#include "runtime/storage/compaction.hpp"
#include "runtime/storage/directory.hpp"
#include "runtime/storage/read_graph.hpp"
#include "runtime/storage/record_codec.hpp"
#include "runtime/storage/store.hpp"

namespace shoal {
namespace {

namespace fs = std::filesystem;

class DirectoryStore final : public Store {
 public:
  /// If it `takes_any_partitions`, the layout's are only for a new graph.
  DirectoryStore(const fs::path& path, const Identity& wanted, bool takes_any_partitions)
      // A new graph starts as an empty one of format 1, and is upgraded like any other.
      : directory_(path, {Snapshot::empty(wanted.layout.partitions), 1, 1}),
        is_new_(!exists(directory_.path() / manifest_name)),
        log_(directory_.path() / log_name,
             manifest().format == 1 ? WriteLog::Mode::create : WriteLog::Mode::write),
        identity_(is_new_ ? wanted
                  : manifest().has_records()
                      ? read_identity(log_.header())
                      : Identity{{1, 1, checkpoint()->partitioner().count()}}) {
    if (takes_any_partitions) {
      require_whole_graph(identity_.layout.servers, directory_.path());
    } else {
      require_place(wanted);
    }
    if (manifest().format != directory_format) upgrade();
    directory_.remove_unused_segments();
  }

  [[nodiscard]] SnapshotPtr checkpoint() const override { return manifest().snapshot; }
  void require_writable() const override { directory_.require_writable(); }
  std::unique_ptr<SegmentWriter> begin_segment() override { return directory_.begin_segment(); }
  void commit(const SnapshotPtr& snapshot) override {
    directory_.commit(snapshot, directory_format);
  }

  void prepare(const SnapshotPtr& snapshot, std::uint64_t attempt) override {
    directory_.prepare(snapshot, attempt);
  }
  void withdraw() override { directory_.withdraw(); }
  [[nodiscard]] SnapshotPtr prepared() const override {
    return directory_.prepared().value_or(Manifest{}).snapshot;
  }

  [[nodiscard]] bool has_log() const override { return true; }

  [[nodiscard]] StoredReplica load() const override {
    StoredReplica stored{identity_.membership, checkpoint()->version()};
    if (const auto& waiting = directory_.prepared())
      stored.prepared = {waiting->token, waiting->snapshot->version()};
    for (std::uint64_t next = 1;;) {
      const auto entries = read(next, WriteLog::no_limit);
      if (entries.empty()) return stored;
      for (const Entry& entry : entries) {
        // A cut failed, before a copy of a later version.
        if (entry.version > next) stored.log.clear();
        const std::uint64_t due = std::max(next, stored.checkpoint + 1);
        if (entry.version > due && !entry.restores)
          fail_damaged(log_path(), fmt::format("it lacks the write of version {}", due));
        stored.log.push_back(entry);
        next = entry.version + 1;
      }
    }
  }

  void save(const Membership& membership) override {
    log_.set_header(encode_identity({identity_.layout, identity_.rank, membership}));
    identity_.membership = membership;
  }

  void append(std::span<const Entry> entries) override {
    std::vector<std::string_view> records;
    records.reserve(entries.size());
    for (const Entry& entry : entries) records.push_back(entry.record.chars());
    try {
      log_.append(entries[0].version, records);
    } catch (const Error& error) {
      if (error.code() != Errc::outcome_unknown) throw;
      directory_.fail_in_doubt(error, entries.back().version);
    }
  }

  [[nodiscard]] std::vector<Entry> read(std::uint64_t first, std::uint64_t last) const override {
    std::vector<Entry> entries;
    for (const auto& [version, record] : log_.records(first, last, 4 * mebibyte))
      entries.push_back(read_entry(version, Buffer::copy_of(record)));
    return entries;
  }

  void cut_through(std::uint64_t version) override { log_.cut_through(version); }

 private:
  [[nodiscard]] const Manifest& manifest() const { return directory_.manifest(); }
  [[nodiscard]] fs::path log_path() const { return directory_.path() / log_name; }

  void require_place(const Identity& wanted) const {
    if (identity_.layout == wanted.layout && identity_.rank == wanted.rank) return;
    const std::string path = printable(directory_.path().string());
    if (identity_.layout.servers == 1 && wanted.layout.servers > 1) {
      fail(Errc::wrong_cluster,
           "{} holds a whole graph, as an embedded graph's directory does. Serve it alone, or give "
           "this server a new directory and copy the graph in with `shoal restore`.",
           path);
    }
    fail(Errc::wrong_cluster,
         "{} belongs to rank {} with {}, not to rank {} with {}. Start it as it was made; to "
         "resize a cluster, back it up and restore it into a new one.",
         path, identity_.rank, identity_.layout.to_string(), wanted.rank,
         wanted.layout.to_string());
  }

  /// Each step leaves a whole graph of the earlier format, until the last one.
  void upgrade() {
    if (!manifest().has_records()) {
      const auto rows = log_.records();
      if (manifest().format == 1 && !rows.empty())
        fail_damaged(directory_.path() / manifest_name, "it is missing, or older than the log");
      directory_.remove_unused_segments();  // An earlier try may have left one.
      if (const SnapshotPtr newest = replay(manifest(), rows, log_path()); newest != checkpoint()) {
        directory_.commit(compact(*newest, *begin_segment()), manifest().format);
      }
      if (!rows.empty()) log_.cut_through(WriteLog::no_limit);
      save({});
    }
    commit(checkpoint());
  }

  Directory directory_;
  bool is_new_;
  WriteLog log_;
  Identity identity_;
};

}  // namespace

std::unique_ptr<Store> open_server_directory(const fs::path& directory, const ClusterLayout& layout,
                                             std::uint32_t rank) {
  return std::make_unique<DirectoryStore>(directory, Identity{layout, rank}, false);
}

std::unique_ptr<Store> open_directory(const fs::path& directory, std::uint32_t partitions) {
  return std::make_unique<DirectoryStore>(directory, Identity{{1, 1, partitions}}, true);
}

}  // namespace shoal
