#include "runtime/server/replica_driver.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "runtime/cluster/cluster_view.hpp"
#include "runtime/server/poll_codec.hpp"
#include "runtime/storage/record_codec.hpp"
#include "runtime/writes/write_check.hpp"

namespace shoal {
namespace {

/// The log refused a change and is as it was, so the server can go on.
struct LogRefusal : Error {
  explicit LogRefusal(const Error& error) : Error(error) {}
};

void change_log(const auto& change) {
  try {
    change();
  } catch (const Error& error) {
    if (error.code() == Errc::io_error) throw LogRefusal(error);
    throw;
  }
}

SnapshotPtr copy_share(const ServerContext& server, std::uint64_t version, SegmentWriter& writer,
                       Control& control) {
  Link& link = *server.link;
  const auto pin = pin_version(link, version);
  const auto held = link.layout().held_by(server.rank);
  Snapshot::Partitions partitions;
  Schema schema;
  for (const std::uint32_t number : held) {
    const SnapshotPtr fetched = fetch_partition(link, version, number, control);
    if (partitions.empty()) {
      schema = fetched->schema();
      partitions.resize(link.layout().partitions, Partition::empty(schema));
    }
    partitions[number] = copy_columns(*fetched->partitions()[0], writer, control);
  }
  writer.finish();
  return std::make_shared<Snapshot>(version, std::move(schema), std::move(partitions));
}

}  // namespace

ReplicaDriver::ReplicaDriver(DriverSetup setup)
    : setup_(std::move(setup)),
      server_(*setup_.server),
      layout_(server_.link->layout()),
      builder_({setup_.store, setup_.shards, setup_.cores,
                [this](const SnapshotPtr& snapshot) {
                  server_.versions.post(snapshot, SteadyClock::now());
                },
                setup_.on_work_ended}),
      news_(layout_.servers),
      copy_control_(server_.work),
      replica_(*this, layout_, server_.rank, setup_.store->load(),
               // An embedded write is never sent twice, so its id need not outlast a restart.
               server_.is_embedded ? 0 : Replica::usual_entries_kept) {
  server_.versions.set_applied(builder_.version());
  report();
}

ReplicaDriver::~ReplicaDriver() {
  copy_control_.cancel();
  run([&] { replica_.save(); });
}

std::optional<Error> ReplicaDriver::run(const std::function<void()>& event) {
  if (has_failed_) return Error(Errc::unavailable, "It is stopping.");
  try {
    event();
    report();
    return std::nullopt;
  } catch (const LogRefusal& error) {
    note(server_.rank, LogLevel::error, error.describe());
    return error;
  } catch (...) {
    has_failed_ = true;
    const Error error = current_error();
    if (error.code() != Errc::cancelled) server_.request_stop(error);
    return Error(Errc::outcome_unknown, error.what());
  }
}

void ReplicaDriver::report() {
  const ServerState state = replica_.state();
  server_.report(state, replica_.position());
  if (std::exchange(reported_, state) == state) return;
  const char* hint = "";
  if (state == ServerState::joining) {
    hint = server_.rank == ClusterLayout::sequencer
               ? ". Its disk is empty, so it waits to hear from every server"
               : ". Its disk is empty, so it waits for rank 0";
  } else if (state == ServerState::diverged) {
    hint =
        ". Its log and another's disagree, so one directory is an old copy. Empty that one to "
        "have it rebuilt";
  }
  server_.log(state == ServerState::diverged ? LogLevel::error : LogLevel::info,
              fmt::format("Now {} at version {}{}", name_of(state), replica_.applied(), hint));
}

void ReplicaDriver::note(std::uint32_t about, LogLevel level, const std::string& news) {
  if (std::exchange(news_.at(about), news) != news) server_.log(level, news);
}

void ReplicaDriver::tick() {
  constexpr std::uint64_t loan_ticks = 30 * Replica::ticks_per_second;
  run([&] { replica_.tick(); });
  server_.versions.expire(SteadyClock::now());
  server_.staged.expire(SteadyClock::now());
  if (++ticks_ % loan_ticks == 0) server_.lender.forget_idle();
  if (server_.rank != ClusterLayout::sequencer || replica_.state() == ServerState::joining) return;
  const auto absent = replica_.absent();
  for (std::uint32_t peer = 1; peer < layout_.servers; ++peer) {
    const bool is_absent = std::ranges::find(absent, peer) != absent.end();
    if (is_absent && news_[peer].empty()) continue;
    note(
        peer, is_absent ? LogLevel::warning : LogLevel::info,
        server_.link->name(peer) + (is_absent ? " has stopped following the log" : " is in touch"));
  }
}

void ReplicaDriver::start_alone() {
  if (const auto error = run([&] { replica_.tick(); }))
    throw Error(server_.failure().value_or(*error));
  if (replica_.state() != ServerState::serving) {
    fail(Errc::damaged,
         "The graph's log commits a load after version {}, but its manifest.prepared is missing. "
         "Restore the directory from a backup.",
         replica_.applied());
  }
  builder_.flush(*server_.work);
}

// A server's ticks do this. Its failure is not that of the call before it.
void ReplicaDriver::cut_if_embedded() {
  if (server_.is_embedded) run([&] { replica_.cut_log(); });
}

void ReplicaDriver::require_running() const {
  if (!has_failed_) return;
  if (!server_.is_embedded) fail(Errc::unavailable, "It is stopping.");
  fail(Errc::io_error, "The graph takes no writes after a failure. Close it and open it again. {}",
       server_.failure().value_or(Error(Errc::closed, "")).what());
}

void ReplicaDriver::handle(const Request& request, const Respond& respond, Control& control) try {
  require_running();
  request.message.read([&](wire::Request::Reader in) {
    if (in.isPoll()) return take_poll(in.getPoll(), respond);
    if (in.isPrepare()) {
      prepare(in.getPrepare(), control);
    } else {
      expect_of_request(in.isCompact(), "kind");
      builder_.compact_now(control);
      cut_if_embedded();
    }
    respond(version_reply(builder_.version()));
  });
} catch (...) {
  respond(error_reply(current_error()));
}

void ReplicaDriver::take_poll(wire::Poll::Reader poll, const Respond& respond) {
  const ClusterLayout theirs = read_layout(poll.getLayout());
  if (theirs != layout_ || poll.getReceiver() != server_.rank ||
      poll.getSender() >= layout_.servers || poll.getSender() == server_.rank) {
    fail(Errc::wrong_cluster,
         "It is rank {} with {}, and not rank {} with {}. Give every server the same --peers, "
         "--replicas and --partitions.",
         server_.rank, layout_.to_string(), poll.getReceiver(), theirs.to_string());
  }
  const Poll decoded = read_poll(poll);
  polls_[++next_ticket_] = respond;
  run([&] { replica_.on_poll(next_ticket_, decoded); });
}

void ReplicaDriver::on_poll_ended(std::uint32_t peer, const Outcome& outcome) {
  if (outcome.error) {
    // Servers start in any order, so a peer that was never there is no cause for alarm.
    const bool is_expected =
        outcome.error->code() == Errc::unavailable && !replica_.has_heard(peer);
    note(peer, is_expected ? LogLevel::info : LogLevel::warning, outcome.error->describe());
    run([&] { replica_.on_poll_failed(peer); });
    return;
  }
  note(peer, LogLevel::info, server_.link->name(peer) + " is in touch");
  run([&] { replica_.on_reply(peer, decode_poll_reply(outcome.reply)); });
}

void ReplicaDriver::prepare(wire::Prepare::Reader request, Control& control) {
  const EntryHeader entry{request.getVersion(), request.getWrite(), request.getAttempt(),
                          request.getRestores()};
  Write write = server_.staged.join(request.getWrite(), request.getPieces());
  write.restored_version = entry.restores ? entry.version : 0;
  check_write(write, Partitioner(layout_.partitions));
  if (entry.prepared == 0 || !replica_.may_prepare(entry)) {
    fail(Errc::not_ready, "It is not ready to build version {}.", request.getVersion());
  }
  stage(entry, write, control);
}

void ReplicaDriver::stage(const EntryHeader& entry, const Write& write, Control& control) {
  // A server's request may name any version, so only an embedded graph lets writes wait.
  if (entry.prepared == 0) return builder_.stage(write, server_.is_embedded, control);
  setup_.store->prepare(builder_.build(write, control), entry.prepared);
  replica_.on_prepared(entry);
}

void ReplicaDriver::on_work_ended() {
  run([&] {
    builder_.collect_compaction();
    collect_copy();
  });
  cut_if_embedded();
}

Replica::Admission ReplicaDriver::admit(std::uint64_t id, std::uint64_t after,
                                        std::uint64_t attempt) {
  require_running();
  return replica_.admit(id, after, attempt);
}

void ReplicaDriver::propose(const Entry& entry) {
  if (const auto error = run([&] { replica_.propose(entry); })) throw Error(*error);
  cut_if_embedded();
}

void ReplicaDriver::abandon() {
  builder_.drop_staged();
  run([&] { replica_.abandon(); });
}

void ReplicaDriver::save(const Membership& membership) {
  change_log([&] { setup_.store->save(membership); });
}

void ReplicaDriver::append(std::span<const Entry> entries) {
  change_log([&] { setup_.store->append(entries); });
  if (layout_.servers > 1) newest_ = entries.back();
}

std::vector<Entry> ReplicaDriver::read(std::uint64_t first, std::uint64_t last) {
  if (newest_ && newest_->version == first) return {*newest_};
  return setup_.store->read(first, std::min(last, first + 255));
}

void ReplicaDriver::cut_through(std::uint64_t version) try {
  change_log([&] { setup_.store->cut_through(version); });
  server_.log(LogLevel::info, fmt::format("Cut the log through version {}", version));
} catch (const LogRefusal& error) {
  note(server_.rank, LogLevel::warning, error.describe());  // Opening passes over what is left.
}

void ReplicaDriver::apply(const EntryHeader& entry, bool is_old) {
  server_.report(replica_.state(), replica_.position());
  if (entry.prepared != 0) {
    builder_.adopt(setup_.store->prepared());
    server_.log(LogLevel::info, fmt::format("Committed a load as version {}", entry.version));
  } else {
    if (!builder_.has_staged()) {
      Control control(server_.work);
      const bool may_wait =
          server_.is_embedded || (is_old && !server_.versions.is_pinned(entry.version));
      if (unapplied_.empty() || unapplied_.front().version != entry.version) {
        const auto entries = read(entry.version, replica_.position().commit);
        unapplied_.assign(entries.begin(), entries.end());
      }
      builder_.stage(write_of(unapplied_.at(0)), may_wait, control);
      unapplied_.pop_front();
    }
    builder_.apply_staged();
  }
  server_.versions.set_applied(entry.version);
}

void ReplicaDriver::drop_prepared() {
  setup_.store->withdraw();
  server_.log(LogLevel::info, "Deleted a load that was not committed");
}

void ReplicaDriver::copy(std::uint64_t version) {
  std::packaged_task<SnapshotPtr()> task([this, version, writer = setup_.store->begin_segment()] {
    if (layout_.replicas == 1) {
      fail(Errc::unavailable,
           "No other server holds them. Restore its directory, or start a new cluster and load the "
           "graph again.");
    }
    return copy_share(server_, version, *writer, copy_control_);
  });
  copying_ = task.get_future();
  copier_ = std::jthread([this, task = std::move(task)]() mutable {
    task();
    setup_.on_work_ended();
  });
}

void ReplicaDriver::collect_copy() {
  if (!copying_.valid() || copying_.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
    return;
  try {
    copied_ = copying_.get();
  } catch (...) {
    note(server_.rank, LogLevel::warning,
         "Cannot copy its partitions. " + current_error().describe());
  }
  replica_.on_copied(copied_ != nullptr);
  copied_ = nullptr;
}

void ReplicaDriver::install_copy() {
  builder_.adopt(copied_);
  server_.log(LogLevel::info,
              fmt::format("Copied version {} from the other replicas", copied_->version()));
}

void ReplicaDriver::poll(std::uint32_t peer, const Poll& poll) {
  const Request request = server_.link->request([&](wire::Request::Builder whole) {
    whole.setCluster(poll.position.cluster);
    auto out = whole.initPoll();
    write_poll(poll, out);
    write_layout(layout_, out.initLayout());
    out.setReceiver(peer);
  });
  server_.link->send(peer, request, std::bind_front(setup_.on_poll_ended, peer));
}

void ReplicaDriver::answer(std::uint64_t ticket, const PollReply& reply) {
  polls_.extract(ticket).mapped()(encode_poll_reply(reply));
}

}  // namespace shoal
