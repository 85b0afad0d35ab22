#include "runtime/server/server_context.hpp"

#include <utility>

#include "runtime/cluster/part_server.hpp"
#include "runtime/cluster/share_map.hpp"
#include "runtime/cluster/status_codec.hpp"
#include "runtime/cluster/whole_reads.hpp"
#include "runtime/core/directory_size.hpp"
#include "runtime/core/wire.hpp"
#include "runtime/storage/maintenance.hpp"

namespace shoal {

ServerContext::ServerContext(std::shared_ptr<Link> to_peers, ServerId own_id,
                             const std::filesystem::path& directory,
                             const std::shared_ptr<Control>& all_calls)
    : link(std::move(to_peers)),
      id(own_id),
      staged(directory),
      work(std::make_shared<Control>(all_calls)),
      relayed(std::make_shared<Control>(all_calls)),
      directory_(directory),
      all_calls_(all_calls) {}

ServerContext::ServerContext(std::uint32_t partitions, const std::shared_ptr<Control>& all_calls)
    : is_embedded(true),
      link(std::make_shared<Link>(
          nullptr, ClusterMap{std::make_shared<Roster>(Roster::fixed({1, 1, partitions}))},
          Seconds(0))),
      id(1),
      versions(std::chrono::seconds(0)),
      staged(std::filesystem::path()),
      work(std::make_shared<Control>(all_calls)),
      relayed(work),
      all_calls_(all_calls) {}

Reply ServerContext::answer(const Request& request, const Presence& caller, Evaluator& evaluator) {
  return request.message.read([&](wire::Request::Reader in) {
    if (in.isPiece()) return take_piece(in.getPiece(), request.columns, caller);
    Control control(is_whole_read(in) ? relayed : all_calls_);
    control.end_with(caller);
    control.idle();
    if (in.isCheck()) return check();
    if (in.isDiskBytes())
      return make_reply([&](auto out) { out.setDiskBytes(directory_bytes(directory_)); });
    if (in.isMap())
      return describe_share(*versions.at(in.getMap().getVersion()), directory_, run_, in.getMap());
    if (!in.isPart()) {
      const auto view = [&](std::uint64_t version) { return view_at(version, control); };
      return serve_whole_read(in, view, evaluator, control);
    }
    if (in.getPart().isCopy() && in.getPart().getCopy().getVersions().size() > 0)
      return lend_versions(in.getPart().getCopy(), request.columns);
    const HeldShare share{versions.at(in.getPart().getVersion()), lender, run_,
                          !link->roster()->is_fixed()};
    return serve_part(share, in.getPart(), request.columns, evaluator.workspace(), control);
  });
}

Reply ServerContext::take_piece(wire::Piece::Reader piece, const Columns& columns,
                                const Presence& caller) {
  const auto now = std::chrono::steady_clock::now();
  if (piece.getDiscard()) {
    staged.discard(piece.getWrite());
  } else if (columns.empty() && !piece.getOpens()) {
    staged.renew(piece.getWrite(), caller, now);
  } else {
    expect_of_request(piece.getPartitions().size() <= partitions_max, "partitions");
    staged.open(piece.getWrite(), {piece.getRoster(), to_vector(piece.getPartitions())}, caller,
                now);
    if (columns.empty()) return done_reply();
    try {
      staged.add(piece.getWrite(), piece.getNumber(), columns[0].chars(),
                 Partitioner(link->layout().partitions));
    } catch (...) {
      staged.discard(piece.getWrite());
      throw;
    }
  }
  return done_reply();
}

Reply ServerContext::check() const {
  const std::uint64_t bytes = check_snapshot(*versions.latest(), {[&] { work->checkpoint(); }});
  return make_reply([&](wire::Reply::Builder out) { out.setChecked(bytes); });
}

Reply ServerContext::lend_versions(wire::PartRequest::Copy::Reader request,
                                   const Columns& columns) {
  constexpr std::size_t versions_max = 4096;
  expect_of_request(columns.size() == 1 && columns[0].size() == sizeof(Key) &&
                        columns[0].as<Key>()[0] < link->layout().partitions &&
                        request.getVersions().size() <= versions_max,
                    "partition");
  const auto number = static_cast<std::uint32_t>(columns[0].as<Key>()[0]);
  std::vector<SnapshotPtr> found;
  for (const std::uint64_t version : request.getVersions()) {
    if (request.getToken() != 0) break;
    const SnapshotPtr snapshot = version == 0 ? versions.latest() : versions.find(version, number);
    if (version == 0 && !snapshot->holds(number))
      fail(Errc::not_ready, "It does not hold partition {}.", number);
    if (snapshot) found.push_back(snapshot);
  }
  return lender.lend(found, number, request);
}

Reply ServerContext::pins() const {
  const auto all = versions.pins();
  return make_reply([&](wire::Reply::Builder reply) {
    auto list = reply.initPins(list_size(all));
    for (unsigned i = 0; const auto& [pin, version] : all) {
      list[i].setLease(pin);
      list[i++].setVersion(version);
    }
  });
}

ViewPtr ServerContext::view_at(std::uint64_t version, Control& control) {
  Head head{version, nullptr};
  if (version == 0) {
    head = link->head(control);
  } else {
    head.schema = std::make_shared<Schema>(versions.at(version)->schema());
  }
  const std::scoped_lock lock(mutex_);
  if (!last_view_ || last_view_->version() != head.version) {
    last_view_ = std::make_shared<ClusterView>(link, std::move(head));
  }
  return last_view_;
}

ServerStatus ServerContext::status(std::uint64_t known_version) const {
  std::unique_lock lock(mutex_);
  // The state is read first: a version from before it began to serve would be stale.
  const RosterPtr roster = link->roster();
  const Member* self = roster->find(id);
  ServerStatus status{position_.cluster, self != nullptr ? self->rank : 0, roster, name_of(state_)};
  status.commit = position_.commit;
  status.last = position_.last;
  status.id = id;
  status.is_leader = is_leader_;
  status.term = position_.term;
  status.run = run_;
  lock.unlock();
  status.problem = problem();
  status.etcd_problem = member.health().etcd_problem;
  status.moved_bytes = moved_bytes;
  const SnapshotPtr snapshot = versions.latest();
  status.version = snapshot->version();
  for (const NodeTotals& nodes : snapshot->totals().nodes) status.nodes += nodes.count;
  for (const EdgeTotals& edges : snapshot->totals().edges) status.edges += edges.count;
  if (status.version != known_version) status.schema = {snapshot, &snapshot->schema()};
  return status;
}

Reply ServerContext::status(wire::StatusRequest::Reader in) const {
  ServerStatus own = status(in.getKnownVersion());
  if (own.roster->revision.number == in.getKnownRoster()) own.roster = nullptr;
  if (in.getTagged()) {
    const SnapshotPtr tagged = versions.at(in.getKnownVersion());
    own.schema = {tagged, &tagged->schema()};
  }
  return encode_status(own);
}

Reply ServerContext::join_epoch(wire::JoinEpoch::Reader in) {
  ServerStatus first = status(0);
  first.version = versions.join({in.getEpoch(), in.getRank(), in.getLease()}, in.getVersion(),
                                std::chrono::steady_clock::now());
  first.schema = nullptr;
  first.roster = nullptr;
  if (first.version != in.getVersion())
    first.schema = std::make_shared<Schema>(versions.at(first.version)->schema());
  return encode_status(first);
}

void ServerContext::report(ServerState state, const LogPosition& position, bool is_leader) {
  if (position.cluster != 0) link->join(position.cluster);
  const std::scoped_lock lock(mutex_);
  state_ = state;
  position_ = position;
  is_leader_ = is_leader;
}

void ServerContext::report_log_failure(const std::optional<Error>& error) {
  const std::scoped_lock lock(mutex_);
  problem_ = error ? fmt::format("It cannot write its log. {}", error->what()) : "";
  problem_until_ = SteadyClock::now() + std::chrono::seconds(5);
}

std::string ServerContext::problem() const {
  const std::scoped_lock lock(mutex_);
  return !problem_.empty() && SteadyClock::now() < problem_until_ ? problem_ : "";
}

Membership ServerContext::membership() const {
  const std::scoped_lock lock(mutex_);
  return position_;
}

void ServerContext::log(LogLevel level, std::string_view text) const {
  // An embedded graph's caller hears of errors itself.
  const RosterPtr roster = link->roster();
  const Member* self = roster->find(id);
  shoal::log(is_embedded ? LogLevel::debug : level,
             self != nullptr ? fmt::format("[rank {}] {}", self->rank, text) : std::string(text));
}

void ServerContext::request_stop(std::optional<Error> failure) {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(stop_requested_, true)) failure_ = std::move(failure);
  stopping_.notify_all();
}

bool ServerContext::await_stop(std::chrono::milliseconds patience) const {
  std::unique_lock lock(mutex_);
  return stopping_.wait_for(lock, patience, [&] { return stop_requested_; });
}

std::optional<Error> ServerContext::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

}  // namespace shoal
