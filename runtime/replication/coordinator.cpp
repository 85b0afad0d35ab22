#include "runtime/replication/coordinator.hpp"

#include <chrono>
#include <utility>
#include <vector>

#include "runtime/cluster/cluster_view.hpp"
#include "runtime/graph/write_check.hpp"
#include "runtime/replication/protocol_codec.hpp"
#include "runtime/replication/resolve.hpp"
#include "runtime/storage/write_codec.hpp"

namespace shoal {
namespace {

struct Commit {
  std::uint64_t id;
  std::uint64_t after;
  std::uint32_t pieces;
  std::uint64_t restored_version;
};

void prepare_everywhere(const Commit& commit, const EntryHeader& header, const Link& link,
                        Control& control) {
  const Request request = link.request([&](wire::Request::Builder whole) {
    auto out = whole.initPrepare();
    out.setWrite(commit.id);
    out.setPieces(commit.pieces);
    out.setVersion(header.version);
    out.setAttempt(header.prepared);
    out.setRestores(header.restores);
  });
  std::vector<std::uint32_t> ranks = link.layout().ranks();
  for (Retry retry(link.timeout()); !ranks.empty();) {
    const auto outcomes = link.call(ranks, request, control);
    std::vector<std::uint32_t> behind;
    for (std::size_t i = 0; i < ranks.size(); ++i) {
      const auto& error = outcomes[i].error;
      if (!error) continue;
      if (error->code() != Errc::not_ready || !retry.pause(*error, control)) throw Error(*error);
      behind.push_back(ranks[i]);
    }
    ranks = std::move(behind);
  }
}

std::vector<std::vector<EdgeEnds>> resolve(const Buffer& logged, Holdings& holdings,
                                           Control& control) {
  const Write write = decode_write(logged.chars());
  const SnapshotPtr current = holdings.shelf.latest();
  check_write(write, current->partitioner());
  const ClusterView view(holdings.link, {current->version(), {current, &current->schema()}});
  Workspace work;
  return resolve_write(write, *view.open(work, control));
}

void await_commit(std::uint64_t version, const Holdings& holdings, Control& control) {
  // The client asks again for as long as it cares to wait.
  constexpr Seconds patience(2);
  std::uint64_t progress = holdings.work->ticks();
  for (WaitClock stall; !holdings.shelf.await(version, std::chrono::milliseconds(20));
       control.idle()) {
    const std::uint64_t now = holdings.work->ticks();
    if (std::exchange(progress, now) != now) stall.reset();
    if (stall.waited() < patience) continue;
    std::string problems;
    for (const ServerStatus& server : holdings.link->statuses(control)) {
      if (!server.problem.empty()) problems += " " + server.problem;
    }
    fail(Errc::outcome_unknown, "It has logged version {}, but too few other servers have.{}",
         version, problems);
  }
}

}  // namespace

std::uint64_t coordinate_write(const Request& request, Holdings& holdings,
                               const ReplicaPort& replica) {
  const Commit commit = request.message.read([](wire::Request::Reader in) {
    const auto write = in.getWrite();
    return Commit{write.getId(), write.getAfter(), write.getPieces(), write.getRestoredVersion()};
  });
  const bool is_bulk = commit.pieces > 0;
  if (commit.id == 0 || request.columns.size() != (is_bulk ? 0 : 1) ||
      commit.restored_version > restored_version_max) {
    fail(Errc::bad_format, "A write has an id, and either pieces or one column.");
  }
  Control control(holdings.relayed);
  const std::uint64_t attempt = is_bulk ? fresh_id() : 0;
  const auto [next, is_logged] = replica.admit(commit.id, commit.after, attempt);
  const bool restores = is_bulk && commit.restored_version != 0;
  const std::uint64_t version = restores && !is_logged ? commit.restored_version : next;
  try {
    if (restores && !is_logged) require_unwritten(next - 1);
    const EntryHeader header{version, commit.id, attempt, restores};
    const std::uint64_t term = holdings.membership().term;
    if (!is_logged && is_bulk) {
      prepare_everywhere(commit, header, *holdings.link, control);
      replica.propose(make_entry(header, term, {}, {}));
    } else if (!is_logged) {
      const Buffer& write = request.columns[0];
      replica.propose(make_entry(header, term, write, resolve(write, holdings, control)));
    }
  } catch (...) {
    replica.abandon();
    throw;
  }
  try {
    await_commit(version, holdings, control);
  } catch (const Error& error) {
    throw Error(Errc::outcome_unknown, error.what());
  }
  return version;
}

}  // namespace shoal
