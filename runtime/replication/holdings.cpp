#include "runtime/replication/holdings.hpp"

#include <utility>

#include "runtime/cluster/part_server.hpp"
#include "runtime/cluster/status_codec.hpp"
#include "runtime/cluster/whole_reads.hpp"
#include "runtime/storage/maintenance.hpp"

namespace shoal {

Holdings::Holdings(std::shared_ptr<Link> to_peers, std::uint32_t own_rank,
                   const std::filesystem::path& directory,
                   const std::shared_ptr<Control>& all_calls)
    : link(std::move(to_peers)),
      rank(own_rank),
      staged(directory),
      work(std::make_shared<Control>(all_calls)),
      relayed(std::make_shared<Control>(all_calls)),
      all_calls_(all_calls) {}

Reply Holdings::answer(const Request& request, Evaluator& evaluator) {
  return request.message.read([&](wire::Request::Reader in) {
    Control control(all_calls_);
    if (in.isPiece()) return take_piece(in.getPiece(), request.columns);
    if (in.isCheck()) return check();
    if (!in.isPart()) {
      const auto view = [&](std::uint64_t version) { return view_at(version, control); };
      return serve_whole_read(in, view, evaluator, control);
    }
    const HeldShare share{shelf.at(in.getPart().getVersion()), link->layout(), rank, lender};
    return serve_part(share, in.getPart(), request.columns, evaluator.workspace(), control);
  });
}

Reply Holdings::take_piece(wire::Piece::Reader piece, const Columns& columns) {
  const auto now = std::chrono::steady_clock::now();
  if (piece.getDiscard()) {
    staged.discard(piece.getWrite());
  } else if (columns.empty()) {
    staged.renew(piece.getWrite(), now);
  } else {
    staged.add(piece.getWrite(), piece.getNumber(), columns[0].chars(), now);
  }
  return done_reply();
}

Reply Holdings::check() const {
  const std::uint64_t bytes = check_snapshot(*shelf.latest(), {[&] { work->checkpoint(); }});
  return make_reply([&](wire::Reply::Builder out) { out.setChecked(bytes); });
}

ViewPtr Holdings::view_at(std::uint64_t version, Control& control) {
  Head head{version, nullptr};
  if (version == 0) {
    head = link->head(control);
  } else {
    head.schema = std::make_shared<Schema>(shelf.at(version)->schema());
  }
  const std::scoped_lock lock(mutex_);
  if (!last_view_ || last_view_->version() != head.version) {
    last_view_ = std::make_shared<ClusterView>(link, std::move(head));
  }
  return last_view_;
}

ServerStatus Holdings::status(std::uint64_t known_version) const {
  const ClusterMap map = link->map();
  std::unique_lock lock(mutex_);
  // The state is read first: a version from before it began to serve would be stale.
  ServerStatus status{membership_.cluster, rank, map.layout, map.peers, name_of(state_)};
  status.commit = membership_.commit;
  lock.unlock();
  const SnapshotPtr snapshot = shelf.latest();
  status.version = snapshot->version();
  for (const NodeTotals& nodes : snapshot->totals().nodes) status.nodes += nodes.count;
  for (const EdgeTotals& edges : snapshot->totals().edges) status.edges += edges.count;
  if (status.version != known_version) status.schema = {snapshot, &snapshot->schema()};
  return status;
}

Reply Holdings::join_epoch(wire::JoinEpoch::Reader in) {
  ServerStatus first = status(0);
  first.version = shelf.join({in.getEpoch(), in.getRank(), in.getLease()}, in.getVersion(),
                             std::chrono::steady_clock::now());
  first.schema = nullptr;
  if (first.version != in.getVersion())
    first.schema = std::make_shared<Schema>(shelf.at(first.version)->schema());
  return encode_status(first);
}

void Holdings::report(ServerState state, const Membership& membership) {
  if (membership.cluster != 0) link->join(membership.cluster);
  const std::scoped_lock lock(mutex_);
  state_ = state;
  membership_ = membership;
}

Membership Holdings::membership() const {
  const std::scoped_lock lock(mutex_);
  return membership_;
}

void Holdings::log(LogLevel level, std::string_view text) const {
  shoal::log(level, fmt::format("[rank {}] {}", rank, text));
}

void Holdings::request_stop(std::optional<Error> failure) {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(stop_requested_, true)) failure_ = std::move(failure);
  stopping_.notify_all();
}

bool Holdings::await_stop(std::chrono::milliseconds patience) const {
  std::unique_lock lock(mutex_);
  return stopping_.wait_for(lock, patience, [&] { return stop_requested_; });
}

std::optional<Error> Holdings::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

}  // namespace shoal
