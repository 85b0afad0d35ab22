#pragma once

#include "runtime/replication/replica.hpp"
#include "runtime/server/partition_fetch.hpp"
#include "runtime/server/version_builder.hpp"
#include "runtime/storage/log_file.hpp"

namespace shoal {

/// Makes a server's partitions those that the roster assigns to it, while it serves and applies
/// writes. It drops the others. It fetches a missing one in the background, with its tags and
/// pinned versions, brings it up to date from the server's own log, and only then adds it to the
/// newest version. It also gives a server back the tags that it lost with its disk.
///
/// One thread uses it at a time.
class PartitionMover {
 public:
  PartitionMover(ServerContext& server, Store& store, VersionBuilder& builder, Replica& replica,
                 std::uint64_t bytes_per_second, std::function<void()> on_work_ended);

  /// Goes as far as it can. Call it at each tick, with each roster, and when work has ended.
  void advance();

  /// A tag may lack a partition that arrives while it is being made, so none is ready meanwhile.
  /// Once it is made, or has failed, on_tag_ended() follows.
  void on_tag_begun(const std::string& name);
  void on_tag_ended();
  /// Other servers may still list it for a while.
  void on_untag(const std::string& name);

  /// In order: the assigned partitions that are on its disk in full.
  [[nodiscard]] std::vector<std::uint32_t> ready() const;

 private:
  [[nodiscard]] std::vector<std::uint32_t> assigned() const;
  void drop_unassigned();
  void start_fetch();
  void take_fetched();
  void keep_tags();
  void catch_up();
  void replay_log(const LogRows& rows, const std::set<std::uint64_t>& kept);
  void add_caught_up();
  void give_up(const Error& error);

  ServerContext& server_;
  Store& store_;
  VersionBuilder& builder_;
  Replica& replica_;
  std::uint64_t bytes_per_second_;

  RosterPtr dropped_by_;
  std::set<std::uint32_t> complete_;
  std::set<std::pair<std::uint64_t, std::uint32_t>> lost_;
  std::set<std::string> partial_tags_;
  std::map<std::string, SteadyClock::time_point> untagged_;
  std::size_t tags_under_way_ = 0;
  bool was_tagged_ = false;  // Since the fetch began.
  bool is_fetching_ = false;
  SteadyClock::time_point fetch_at_;
  std::string last_failure_;

  // While it runs, these are the work's.
  Fetched fetched_;
  PartialVersions replayed_;
  BackgroundWork work_;
};

}  // namespace shoal
