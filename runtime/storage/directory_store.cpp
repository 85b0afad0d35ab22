#include "runtime/storage/compaction.hpp"
#include "runtime/storage/directory.hpp"
#include "runtime/storage/read_graph.hpp"
#include "runtime/storage/record_codec.hpp"
#include "runtime/storage/sqlite_log.hpp"
#include "runtime/storage/store.hpp"

namespace shoal {
namespace {

namespace fs = std::filesystem;

void require_place(const Identity& identity, const Identity& wanted, const fs::path& directory) {
  if (identity.layout == wanted.layout && identity.rank == wanted.rank) return;
  const std::string path = printable(directory.string());
  if (identity.layout.servers == 0) {
    fail(Errc::wrong_cluster, "{} belongs to a cluster on etcd. Start it with --etcd, not --peers.",
         path);
  }
  if (identity.layout.servers == 1 && wanted.layout.servers > 1) {
    fail(Errc::wrong_cluster,
         "{} holds a whole graph, as an embedded graph's directory does. Serve it alone, or give "
         "this server a new directory and copy the graph in with `shoal restore`.",
         path);
  }
  fail(Errc::wrong_cluster,
       "{} belongs to rank {} with {}, not to rank {} with {}. Start it as it was made; to "
       "resize a cluster, move it to etcd, or back it up and restore it into a new one.",
       path, identity.rank, identity.layout.to_string(), wanted.rank, wanted.layout.to_string());
}

class DirectoryStore final : public Store {
 public:
  /// `fresh` is for a new directory. `check` may refuse one, before anything in it has changed.
  DirectoryStore(const fs::path& path, const Identity& fresh,
                 const std::function<void(const Identity&, const fs::path&)>& check)
      : directory_(path, {Snapshot::empty(fresh.layout.partitions)}),
        log_(open_log(fresh, [&](const Identity& found) { check(found, directory_.path()); })),
        identity_(read_identity(log_.identity())) {
    require_log_to_follow_manifest();
    // An earlier release must not read what will be logged from now on.
    if (manifest().format != directory_format) directory_.commit(checkpoint());
    if (identity_.layout.servers > 1) mark_absent_partitions();
    directory_.remove_unused_segments();
    for (const auto& entry : fs::directory_iterator(directory_.path())) {
      if (is_sqlite_log_file(entry)) remove_file(entry);
    }
  }

  DirectoryStore(const DirectoryStore&) = delete;
  DirectoryStore& operator=(const DirectoryStore&) = delete;
  ~DirectoryStore() override { log_.note_end(); }

  [[nodiscard]] SnapshotPtr checkpoint() const override { return manifest().snapshot; }
  void require_writable() const override { directory_.require_writable(); }
  std::unique_ptr<SegmentWriter> begin_segment() override { return directory_.begin_segment(); }
  void commit(const SnapshotPtr& snapshot) override { directory_.commit(snapshot); }

  void prepare(const SnapshotPtr& snapshot, std::uint64_t attempt) override {
    directory_.prepare(snapshot, attempt);
  }
  void withdraw() override { directory_.withdraw(); }
  [[nodiscard]] SnapshotPtr prepared() const override {
    return directory_.prepared().value_or(Manifest{}).snapshot;
  }

  void retain(const SnapshotPtr& snapshot) override { directory_.retain(snapshot); }

  void tag(const std::string& name, const SnapshotPtr& snapshot) override {
    directory_.tag(name, snapshot);
  }

  void untag(const std::string& name) override { directory_.untag(name); }

  [[nodiscard]] Tags tags() const override {
    Tags tags;
    for (const auto& [name, file] : directory_.tags()) tags[name] = file.snapshot;
    return tags;
  }

  [[nodiscard]] bool has_log() const override { return true; }

  [[nodiscard]] StoredReplica load() const override {
    StoredReplica stored{identity_.membership, checkpoint()->version()};
    stored.id = identity_.id;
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
          fail_damaged(directory_.path(),
                       fmt::format("its log lacks the write of version {}", due));
        stored.log.push_back(entry);
        next = entry.version + 1;
      }
    }
  }

  [[nodiscard]] Identity identity() const override { return identity_; }

  void save(const RosterPtr& roster) override {
    save({{0, roster->replicas, identity_.layout.partitions},
          0,
          identity_.membership,
          identity_.id,
          roster});
  }

  void save(const Membership& membership) override {
    save({identity_.layout, identity_.rank, membership, identity_.id, identity_.roster});
  }

  void append(std::span<const Entry> entries) override {
    require_writable();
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

  void truncate_after(std::uint64_t version) override {
    require_writable();
    log_.truncate_after(version);
  }

  void erase_through(std::uint64_t version) override {
    require_writable();
    try {
      log_.erase_through(version);
    } catch (const Error& error) {
      if (error.code() != Errc::outcome_unknown) throw;
      directory_.fail_in_doubt(error, log_.last());
    }
  }

 private:
  [[nodiscard]] const Manifest& manifest() const { return directory_.manifest(); }

  void save(const Identity& next) {
    log_.set_identity(encode_identity(next));
    identity_ = next;
  }

  /// A new directory, and one from before format 10, has other servers' partitions as empty ones.
  void mark_absent_partitions() {
    const auto held = Roster::fixed(identity_.layout).held_by(identity_.rank);
    const auto mark = [&](const SnapshotPtr& snapshot, const auto& store) {
      if (const SnapshotPtr share = keep_only(snapshot, held); share != snapshot) store(share);
    };
    for (const auto& tag : tags())
      mark(tag.second, [&](const SnapshotPtr& share) { directory_.tag(tag.first, share); });
    mark(checkpoint(), [&](const SnapshotPtr& share) { commit(share); });
    if (const auto waiting = directory_.prepared())
      mark(waiting->snapshot, [&](const SnapshotPtr& share) { prepare(share, waiting->token); });
  }

  /// Under a manifest that is too old, the segments that look unused hold the only copy.
  void require_log_to_follow_manifest() const {
    log_.require_whole(checkpoint()->version());
    const StoredReplica stored = load();
    if (identity_.layout.servers != 1) return;  // It copies a missing load from its peers.
    for (const EntryHeader& entry : stored.log) {
      if (entry.version > stored.checkpoint && entry.prepared != 0 &&
          entry.prepared != stored.prepared.attempt) {
        fail_damaged(directory_.path(),
                     fmt::format("no manifest has the load of version {}", entry.version));
      }
    }
  }

  [[nodiscard]] WriteLog open_log(const Identity& wanted, const auto& check) {
    if (!exists(directory_.path() / manifest_name)) {
      WriteLog::create(directory_.path(), encode_identity(wanted));
      directory_.commit(manifest().snapshot);
    } else if (manifest().format < first_format_with_log_files) {
      upgrade(check);
    }
    WriteLog log(directory_.path(), WriteLog::Mode::write);
    check(read_identity(log.identity()));
    return log;
  }

  /// The graph is whole in its earlier format until the last step.
  void upgrade(const auto& check) {
    const fs::path& path = directory_.path();
    SnapshotPtr snapshot = manifest().snapshot;
    LogRows rows = manifest().format == 1 ? LogRows() : read_sqlite_log(path);
    const Identity identity = manifest().has_records()
                                  ? read_identity(take_identity(rows, path))
                                  : Identity{{1, 1, snapshot->partitioner().count()}};
    check(identity);
    WriteLog::create(path, encode_identity(identity));
    if (manifest().has_records()) {
      WriteLog log(path, WriteLog::Mode::write);
      for (const auto& [version, record] : rows)
        log.append(version, std::array{std::string_view(record)});
    } else if (const SnapshotPtr newest = replay(snapshot, rows, false, path); newest != snapshot) {
      directory_.remove_unused_segments();  // An earlier try may have left some.
      snapshot = compact(newest, *this);
    }
    directory_.commit(snapshot);
  }

  Directory directory_;
  WriteLog log_;
  Identity identity_;
};

}  // namespace

std::unique_ptr<Store> open_server_directory(const fs::path& directory, const ClusterLayout& layout,
                                             std::uint32_t rank) {
  return std::make_unique<DirectoryStore>(directory, Identity{layout, rank},
                                          [&](const Identity& found, const fs::path& path) {
                                            require_place(found, {layout, rank}, path);
                                          });
}

std::unique_ptr<Store> open_member_directory(const fs::path& directory, const Identity& fresh) {
  auto store = std::make_unique<DirectoryStore>(
      directory, fresh, [](const Identity& found, const fs::path& path) {
        if (found.layout.servers <= 1 || found.membership.cluster != 0) return;
        fail(Errc::wrong_cluster,
             "{} was made with --peers, and never joined them. It holds nothing, so delete it.",
             printable(path.string()));
      });
  // A graph that was never opened for writing, as a backup, must not pass for an empty server.
  if (const Identity found = store->identity();
      found.layout.servers == 1 && found.membership.cluster == 0) {
    store->save(Membership{fresh.id, 1, 0, 1});
  }
  return store;
}

std::unique_ptr<Store> open_directory(const fs::path& directory, std::uint32_t partitions) {
  return std::make_unique<DirectoryStore>(directory, Identity{{1, 1, partitions}},
                                          [](const Identity& found, const fs::path& path) {
                                            require_whole_graph(found.layout.servers, path);
                                          });
}

}  // namespace shoal
