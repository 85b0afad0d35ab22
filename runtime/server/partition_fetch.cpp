#include "runtime/server/partition_fetch.hpp"

#include "runtime/storage/moved_columns.hpp"

#include <thread>

namespace shoal {
namespace {

class Fetcher {
 public:
  Fetcher(const FetchPlan& plan, ServerContext& server, SegmentWriter& writer, Control& control)
      : plan_(plan), server_(server), link_(*server.link), writer_(writer), control_(control) {}

  Fetched run() && {
    // A load that commits meanwhile makes the whole batch useless.
    constexpr Seconds batch_time(2);
    ask_holders();
    for (const std::uint32_t number : plan_.partitions) {
      try {
        const std::vector<std::uint64_t> versions = lacking(number);
        if (versions.empty()) {
          require_answer(number);
          fetched_.complete.push_back(number);
        } else if (arrivals_.empty() || SteadyClock::now() - start_ < batch_time) {
          fetch(number, versions);
        }
      } catch (const Error& error) {
        if (error.code() == Errc::cancelled || error.code() == Errc::io_error) throw;
        fetched_.failure = error;
      }
    }
    writer_.finish();
    for (const Arrival& arrival : arrivals_) {
      Snapshot::Partitions partitions(plan_.roster->partitions.size(), Partition::absent());
      partitions[arrival.number] = arrival.partition;
      add_version(
          arrival.is_newest ? fetched_.newest : fetched_.kept,
          std::make_shared<Snapshot>(arrival.version, arrival.schema, std::move(partitions)));
    }
    return std::move(fetched_);
  }

 private:
  struct Arrival {
    std::uint32_t number;
    std::uint64_t version;
    bool is_newest;
    Schema schema;
    std::shared_ptr<const Partition> partition;
  };

  [[nodiscard]] bool is_incoming(std::uint32_t number) const {
    return !contains(plan_.roster->partitions[number].holders, plan_.rank);
  }

  [[nodiscard]] Ranks sources(std::uint32_t number) const {
    Ranks ranks = plan_.roster->partitions[number].holders;
    std::erase(ranks, plan_.rank);
    return ranks;
  }

  void ask_holders() {
    std::set<std::uint32_t> holders;
    for (const std::uint32_t number : plan_.partitions) {
      for (const std::uint32_t rank : sources(number)) holders.insert(rank);
    }
    const Ranks ranks(holders.begin(), holders.end());
    // A holder may not have finished one that this server has.
    for (const auto& [name, tagged] : plan_.tags) fetched_.tags[name] = tagged->version();
    const auto tags = link_.call(ranks, link_.request([](auto out) { out.setTags(); }), control_);
    for (std::size_t i = 0; i < ranks.size(); ++i) {
      if (tags[i].error) continue;
      answered_.push_back(ranks[i]);
      fetched_.tags.merge(decode_tags(tags[i].reply));
    }
    for (const std::string& name : plan_.untagged) fetched_.tags.erase(name);
    if (std::ranges::none_of(plan_.partitions, std::bind_front(&Fetcher::is_incoming, this)))
      return;
    // Their clients renew them here too, once they hear of this server.
    for (const Outcome& outcome :
         link_.call(answered_, link_.request([](auto out) { out.setPins(); }), control_)) {
      outcome.get().message.read([&](wire::Reply::Reader in) {
        const auto own = server_.versions.pins();
        for (const auto pin : in.getPins()) {
          pinned_.insert(pin.getVersion());
          if (!own.contains(pin.getLease()))
            server_.versions.pin(pin.getLease(), pin.getVersion(), SteadyClock::now());
        }
      });
    }
  }

  /// Otherwise it does not know the tags.
  void require_answer(std::uint32_t number) const {
    const Ranks ranks = sources(number);
    if (ranks.empty() || std::ranges::find_first_of(ranks, answered_) != ranks.end()) return;
    fail(Errc::unavailable, "No other holder of partition {} answers.", number);
  }

  /// 0 stands for the newest, and comes first.
  [[nodiscard]] std::vector<std::uint64_t> lacking(std::uint32_t number) const {
    std::set<std::uint64_t> versions;
    const bool has_newest = plan_.current->holds(number);
    for (const auto& [name, version] : fetched_.tags) {
      const auto own = plan_.tags.find(name);
      if (own == plan_.tags.end() ||
          (own->second->version() == version && !own->second->holds(number))) {
        versions.insert(version);
      }
    }
    for (const std::uint64_t version : pinned_) {
      const bool will_come = has_newest && version >= plan_.current->version();
      if (is_incoming(number) && !will_come && !server_.versions.find(version, number))
        versions.insert(version);
    }
    std::erase_if(versions, [&](auto version) { return plan_.lost.contains({version, number}); });
    versions.erase(0);
    if (!has_newest) versions.insert(0);
    return {versions.begin(), versions.end()};
  }

  void fetch(std::uint32_t number, std::vector<std::uint64_t> versions) {
    require_answer(number);
    std::optional<Error> failure;
    for (const std::uint32_t rank : sources(number)) {
      if (versions.empty() || !contains(answered_, rank)) continue;
      try {
        store(number, versions,
              fetch_versions(link_, rank, number, versions,
                             std::bind_front(&Fetcher::keep_pace, this), control_));
      } catch (const Error& error) {
        if (error.code() == Errc::cancelled || error.code() == Errc::io_error) throw;
        if (error.code() != Errc::not_found) failure = error;
      }
    }
    if (versions.empty()) return;
    if (failure) throw Error(*failure);
    if (versions[0] == 0) fail(Errc::unavailable, "No other server holds partition {}.", number);
    for (const std::uint64_t version : versions) fetched_.lost.insert({version, number});
  }

  /// Takes those that have come out of `versions`.
  void store(std::uint32_t number, std::vector<std::uint64_t>& versions,
             const std::vector<SnapshotPtr>& copies) {
    MovedColumns stored;
    const auto place = [&](const TableId& /*id*/, Column& column) {
      Column& copy = stored.copy_of(column);
      if (copy.empty()) copy = writer_.append(column.unverified(), control_);
      column = copy;
    };
    for (const SnapshotPtr& copy : copies) {
      const bool is_newest = !versions.empty() && versions[0] == 0;
      arrivals_.push_back(
          {number, copy->version(), is_newest, copy->schema(),
           std::make_shared<Partition>(with_columns(*copy->partitions().at(0), place))});
      std::erase(versions, is_newest ? 0 : copy->version());
    }
  }

  void keep_pace(std::size_t bytes) {
    server_.moved_bytes += bytes;
    bytes_ += bytes;
    const Seconds due(static_cast<double>(bytes_) / static_cast<double>(plan_.bytes_per_second));
    for (; SteadyClock::now() - start_ < due; control_.idle())
      std::this_thread::sleep_for(std::min<Seconds>(wait_slice, start_ + due - SteadyClock::now()));
  }

  const FetchPlan& plan_;
  ServerContext& server_;
  const Link& link_;
  SegmentWriter& writer_;
  Control& control_;
  SteadyClock::time_point start_ = SteadyClock::now();
  std::uint64_t bytes_ = 0;
  Ranks answered_;
  std::set<std::uint64_t> pinned_;
  std::vector<Arrival> arrivals_;
  Fetched fetched_;
};

}  // namespace

void add_version(PartialVersions& versions, const SnapshotPtr& more) {
  SnapshotPtr& known = versions[more->version()];
  known = known ? combine(known, *more) : more;
}

Fetched fetch_lacking(const FetchPlan& plan, ServerContext& server, SegmentWriter& writer,
                      Control& control) {
  return Fetcher(plan, server, writer, control).run();
}

}  // namespace shoal
