#include "runtime/server/replica_driver.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "runtime/cluster/tag_calls.hpp"
#include "runtime/core/wire.hpp"
#include "runtime/server/poll_codec.hpp"
#include "runtime/server/resolve.hpp"
#include "runtime/server/share_copier.hpp"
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

}  // namespace

ReplicaDriver::ReplicaDriver(DriverSetup setup)
    : setup_(std::move(setup)),
      server_(*setup_.server),
      builder_({setup_.store, setup_.shards, setup_.cores,
                [this](const SnapshotPtr& snapshot) {
                  server_.versions.post(snapshot, SteadyClock::now());
                },
                setup_.on_work_ended}),
      copier_(setup_.on_work_ended),
      replica_(*this, server_.link->roster(), setup_.store->load(),
               // An embedded write is never sent twice, so its id need not outlast a restart.
               server_.is_embedded ? 0 : Replica::usual_entries_kept),
      mover_(server_, *setup_.store, builder_, replica_, setup_.member.move_bytes_per_second,
             setup_.on_work_ended) {
  server_.versions.set_applied(builder_.version());
  server_.versions.set_tags(setup_.store->tags());
  report();
  report_to_etcd();
}

ReplicaDriver::~ReplicaDriver() {
  run([&] { replica_.save(); });
}

std::optional<Error> ReplicaDriver::run(const std::function<void()>& event) {
  if (has_failed_) return Error(Errc::unavailable, "It is stopping.");
  try {
    event();
    report();
    return std::nullopt;
  } catch (const LogRefusal& error) {
    note(server_.id, LogLevel::error, error.describe());
    server_.report_log_failure(error);
    report();
    return error;
  } catch (...) {
    has_failed_ = true;
    const Error error = current_error();
    if (error.code() != Errc::cancelled) server_.request_stop(error);
    return Error(Errc::outcome_unknown, error.what());
  }
}

void ReplicaDriver::report() {
  const ServerState state = drained_at_ ? ServerState::drained : replica_.state();
  server_.report(state, replica_.position(), replica_.role() == ReplicaRole::leader);
  const bool is_fixed = roster()->is_fixed();
  if (const ReplicaRole before = std::exchange(reported_role_, replica_.role());
      !is_fixed && before != reported_role_) {
    if (before == ReplicaRole::leader) server_.log(LogLevel::info, "No longer the leader");
    if (reported_role_ == ReplicaRole::leader) server_.log(LogLevel::info, "Now the leader");
    report_to_etcd();
  }
  if (std::exchange(reported_, state) == state) return;
  const char* hint = "";
  if (state == ServerState::joining && is_fixed) {
    hint = replica_.role() == ReplicaRole::candidate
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

void ReplicaDriver::note(ServerId about, LogLevel level, const std::string& news) {
  if (std::exchange(news_[about], news) != news) server_.log(level, news);
}

void ReplicaDriver::tick() {
  constexpr std::uint64_t loan_ticks = 30 * Replica::ticks_per_second;
  constexpr std::uint64_t repair_ticks = 2 * Replica::ticks_per_second;
  run([&] { replica_.tick(); });
  server_.versions.expire(SteadyClock::now());
  server_.staged.expire(SteadyClock::now());
  if (++ticks_ % loan_ticks == 0) server_.lender.forget_idle();
  run([&] {
    take_news();
    mover_.advance();
    leave_if_drained();
    if (ticks_ % repair_ticks != 0) return;
    builder_.retry_checkpoint();
    if (replica_.state() == ServerState::serving && !copier_.is_started() && builder_.is_damaged())
      replica_.on_damage();
  });
  report_to_etcd();
  if (replica_.role() != ReplicaRole::leader) return;
  const auto absent = replica_.absent();
  for (const Member& peer : roster()->members) {
    const bool is_absent = contains(absent, peer.id);
    if (peer.id == server_.id || (is_absent && news_[peer.id].empty())) continue;
    note(peer.id, is_absent ? LogLevel::warning : LogLevel::info,
         name_of_peer(peer.id) + (is_absent ? " has stopped following the log" : " is in touch"));
  }
}

std::string ReplicaDriver::name_of_peer(ServerId peer) const {
  return server_.link->name(roster()->find(peer)->rank);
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

void ReplicaDriver::handle(const Request& request, const Respond& respond,
                           const std::shared_ptr<Control>& control, const SnapshotPtr& tagged) try {
  require_running();
  request.message.read([&](wire::Request::Reader in) {
    if (in.isPoll()) return take_poll(in.getPoll(), respond);
    const auto answer = [respond, version = builder_.version()](const std::optional<Error>& error) {
      respond(error ? error_reply(*error) : version_reply(version));
    };
    switch (in.which()) {
      case wire::Request::PREPARE: return prepare(in.getPrepare(), {control, {}, answer});
      case wire::Request::TAG: return tag(in.getTag(), tagged, {control, {}, answer});
      case wire::Request::COMPACT:
        return builder_.compact(Compaction::Depth::full, nullptr, {control, {}, answer});
      case wire::Request::ERASE_LOG: erase_log(in.getEraseLog()); break;
      default:
        expect_of_request(in.isUntag(), "kind");
        setup_.store->untag(to_string(in.getUntag()));
        server_.versions.set_tags(setup_.store->tags());
        mover_.on_untag(to_string(in.getUntag()));
    }
    answer({});
  });
} catch (...) {
  respond(error_reply(current_error()));
}

void ReplicaDriver::take_poll(wire::Poll::Reader poll, const Respond& respond) {
  const ClusterLayout theirs = read_layout(poll.getLayout());
  const bool is_expected = poll.getReceiver() == server_.id && replica_.knows(poll.getSender());
  if (roster()->is_fixed() && (!is_expected || theirs != roster()->layout())) {
    fail(Errc::wrong_cluster,
         "It is rank {} with {}, and not rank {} with {}. Give every server the same --peers, "
         "--replicas and --partitions.",
         server_.id - 1, roster()->layout().to_string(), poll.getReceiver() - 1,
         theirs.to_string());
  }
  // A server that still has fixed peers gives their number.
  if (!is_expected || (!roster()->is_fixed() && theirs.servers != 0))
    fail(Errc::not_ready, "It goes by another list of servers.");
  const Poll decoded = read_poll(poll);
  const std::uint64_t ticket = ++next_ticket_;
  polls_[ticket] = respond;
  const auto error = run([&] { replica_.on_poll(ticket, decoded); });
  if (error && polls_.erase(ticket) > 0) respond(error_reply(*error));
}

void ReplicaDriver::on_poll_ended(ServerId peer, const Outcome& outcome) {
  if (!replica_.knows(peer)) return;
  if (outcome.error) {
    // Servers start in any order, so a peer that was never there is no cause for alarm.
    const bool is_expected =
        outcome.may_pass() && outcome.error->code() != Errc::refused && !replica_.has_heard(peer);
    note(peer, is_expected ? LogLevel::info : LogLevel::warning, outcome.error->describe());
    run([&] { replica_.on_poll_failed(peer); });
    return;
  }
  note(peer, LogLevel::info, name_of_peer(peer) + " is in touch");
  run([&] { replica_.on_reply(peer, decode_poll_reply(outcome.reply)); });
}

void ReplicaDriver::erase_log(std::uint64_t version) {
  if (const auto error = run([&] { replica_.cut_through(version); })) throw Error(*error);
  setup_.store->erase_through(std::min(version, checkpoint()));
}

void ReplicaDriver::tag(wire::Tag::Reader request, const SnapshotPtr& tagged, BuilderTask task) {
  const std::string name = to_string(request.getName());
  const std::uint64_t version = request.getVersion();
  check_name(name, "tag");
  const auto is_new = [this, name, version] {
    constexpr std::size_t tags_max = 1024;
    const TagVersions tags = server_.versions.tags();
    if (tags.contains(name) && tags.at(name) != version) {
      fail(Errc::invalid_argument,
           "The tag {} keeps version {}. Use another name, or untag it first.", quote(name),
           tags.at(name));
    }
    if (!tags.contains(name) && tags.size() >= tags_max)
      fail(Errc::limit_exceeded, "A graph has at most {} tags. Untag some.", tags_max);
    return !tags.contains(name);
  };
  if (!is_new()) return task.on_ended({});
  task.keep = [this, name, is_new](const SnapshotPtr& stored) {
    if (is_new()) setup_.store->tag(name, stored);
    server_.versions.set_tags(setup_.store->tags());
  };
  const SnapshotPtr source = tagged ? tagged : server_.versions.at(version);
  task.on_ended = [this, answer = task.on_ended](const std::optional<Error>& error) {
    mover_.on_tag_ended();
    answer(error);
  };
  mover_.on_tag_begun(name);
  try {
    builder_.compact(Compaction::Depth::purging, source, task);
  } catch (...) {
    task.on_ended(current_error());
  }
  report_to_etcd();
}

void ReplicaDriver::require_share(std::uint64_t write) {
  if (roster()->is_fixed()) return;
  mover_.advance();
  const StagedWrites::Share sent = server_.staged.share(write);
  if (std::ranges::includes(sent.partitions, builder_.current()->held())) return;
  const Member* self = roster()->find(server_.id);
  if (self == nullptr || sent.roster >= roster()->revision.number ||
      std::ranges::includes(sent.partitions, roster()->assigned_to(self->rank))) {
    fail(Errc::not_ready, "It has yet to drop partitions that have moved away.");
  }
  fail(Errc::unavailable,
       "It was given more partitions while the rows were sent. Write them again.");
}

void ReplicaDriver::prepare(wire::Prepare::Reader request, BuilderTask task) {
  const EntryHeader entry{
      request.getVersion(), request.getWrite(), request.getAttempt(), request.getRestores(), 0,
      request.getTerm()};
  const auto write = std::make_shared<Write>(server_.staged.join(entry.id, request.getPieces()));
  require_share(entry.id);
  write->restored_version = entry.restores ? entry.version : 0;
  const auto checked = [write, roster = roster(), current = server_.versions.latest(),
                        link = server_.link, control = task.control] {
    check_counts(*write);
    // No record lists the edges that a bulk write removes, so each server asks for itself.
    if (write->removes() && !roster->is_fully_replicated())
      write->removed_edges = resolve_write(*write, current, link, *control);
    return std::shared_ptr<const Write>(write);
  };
  prepare(entry, checked, std::move(task.control), std::move(task.on_ended));
}

void ReplicaDriver::prepare(const EntryHeader& entry,
                            std::function<std::shared_ptr<const Write>()> write,
                            std::shared_ptr<Control> control,
                            std::function<void(const std::optional<Error>&)> on_ended) {
  const auto require_turn = [this, entry] {
    if (entry.prepared != 0 && replica_.may_prepare(entry)) return;
    if (const std::string problem = server_.problem(); !problem.empty())
      fail(Errc::io_error, "{}", problem);
    fail(Errc::not_ready, "It is not ready to build version {}.", entry.version);
  };
  require_turn();
  const auto keep = [this, entry, require_turn](const SnapshotPtr& built) {
    require_turn();
    setup_.store->prepare(built, entry.prepared);
    replica_.on_prepared(entry);
  };
  builder_.start_load(std::move(write), {std::move(control), keep, std::move(on_ended)});
}

void ReplicaDriver::stage(std::shared_ptr<const Write> write, bool may_wait, Control& control) {
  const bool waits = may_wait && builder_.can_wait(*write);
  builder_.stage(std::move(write), waits, control);
}

void ReplicaDriver::on_work_ended() {
  run([&] {
    builder_.collect();
    collect_copy();
    if (server_.is_embedded) return;
    take_news();
    mover_.advance();
  });
  report_to_etcd();
  cut_if_embedded();
}

Replica::Admission ReplicaDriver::admit(std::uint64_t id, std::uint64_t after,
                                        std::uint64_t attempt) {
  require_running();
  return replica_.admit(id, after, attempt);
}

void ReplicaDriver::propose(std::span<const Entry> group) {
  if (const auto error = run([&] { replica_.propose(group); })) throw Error(*error);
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
  server_.report_log_failure({});
  if (roster()->members.size() > 1) newest_ = entries.back();
}

std::vector<Entry> ReplicaDriver::read(std::uint64_t first, std::uint64_t last) {
  if (newest_ && newest_->version == first) return {*newest_};
  return setup_.store->read(first, std::min(last, first + 255));
}

void ReplicaDriver::cut_through(std::uint64_t version) try {
  change_log([&] { setup_.store->cut_through(version); });
  server_.log(LogLevel::info, fmt::format("Cut the log through version {}", version));
} catch (const LogRefusal& error) {
  note(server_.id, LogLevel::warning, error.describe());  // Opening passes over what is left.
}

void ReplicaDriver::truncate_after(std::uint64_t version) {
  newest_.reset();
  setup_.store->truncate_after(version);
  server_.log(LogLevel::info,
              fmt::format("Dropped the writes after version {}, which never committed", version));
}

void ReplicaDriver::apply(const EntryHeader& entry, bool is_old) {
  server_.report(replica_.state(), replica_.position(), replica_.role() == ReplicaRole::leader);
  if (entry.prepared != 0) {
    builder_.adopt(setup_.store->prepared());
    server_.log(LogLevel::info, fmt::format("Committed a load as version {}", entry.version));
  } else {
    apply_small(entry.version, is_old);
  }
  server_.versions.set_applied(entry.version);
}

void ReplicaDriver::apply_small(std::uint64_t version, bool is_old) {
  // A request may name any version that a server has posted. Of a group that it logged, the
  // leader posts only the last.
  Control control(server_.work);
  const bool was_staged = builder_.has_staged();
  if (!was_staged && builder_.version() < version) {
    if (unapplied_.empty() || unapplied_.front().version != version) {
      const auto entries = read(version, replica_.position().commit);
      unapplied_.assign(entries.begin(), entries.end());
    }
    stage(std::make_shared<Write>(write_of(unapplied_.at(0))), true, control);
    unapplied_.pop_front();
  }
  if (builder_.has_staged()) builder_.apply_staged(control);
  if (was_staged && version < replica_.position().commit) return;
  // While an embedded graph is being read, its writer pays for applying a write, and not a reader.
  const bool may_wait = server_.is_embedded
                            ? !server_.was_read.exchange(false)
                            : !was_staged && is_old && !server_.versions.is_pinned(version);
  if (!may_wait) builder_.flush(control);
}

void ReplicaDriver::drop_prepared() {
  setup_.store->withdraw();
  setup_.on_work_ended();  // A compaction may have waited for it.
  server_.log(LogLevel::info, "Deleted a load that was not committed");
}

void ReplicaDriver::copy(std::uint64_t version) {
  // One that is moving here and has yet to arrive is left to the mover.
  const std::uint32_t rank = roster()->find(server_.id)->rank;
  std::vector<std::uint32_t> numbers = roster()->assigned_to(rank);
  std::erase_if(numbers, [&](std::uint32_t number) {
    return !builder_.current()->holds(number) &&
           !contains(roster()->partitions[number].holders, rank);
  });
  copier_.start(
      [=, link = server_.link, writer = std::shared_ptr(setup_.store->begin_segment())](
          Control& control) { return copy_share(*link, version, numbers, *writer, control); },
      server_.work);
}

void ReplicaDriver::collect_copy() {
  if (!copier_.has_ended()) return;
  try {
    copied_ = copier_.take();
  } catch (...) {
    note(server_.id, LogLevel::warning,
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

void ReplicaDriver::poll(ServerId peer, const Poll& poll) {
  ClusterLayout layout = roster()->layout();
  if (!roster()->is_fixed()) layout.servers = 0;
  const Request request = server_.link->request([&](wire::Request::Builder whole) {
    whole.setCluster(roster()->is_fixed() ? poll.position.cluster : roster()->cluster);
    auto out = whole.initPoll();
    write_poll(poll, out);
    write_layout(layout, out.initLayout());
    out.setReceiver(peer);
  });
  server_.link->send(roster()->find(peer)->rank, request,
                     std::bind_front(setup_.on_poll_ended, peer));
}

void ReplicaDriver::answer(std::uint64_t ticket, const PollReply& reply) {
  if (const auto poll = polls_.extract(ticket)) poll.mapped()(encode_poll_reply(reply));
}

}  // namespace shoal
