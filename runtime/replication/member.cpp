#include "runtime/replication/member.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "runtime/cluster/cluster_view.hpp"
#include "runtime/cluster/status_codec.hpp"
#include "runtime/graph/write_check.hpp"
#include "runtime/replication/protocol_codec.hpp"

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

SnapshotPtr copy_share(const Holdings& holdings, std::uint64_t version, SegmentWriter& writer,
                       Control& control) {
  Link& link = *holdings.link;
  const auto lease = lease_version(link, version);
  const auto held = link.layout().held_by(holdings.rank);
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

Member::Member(MemberSetup setup)
    : setup_(std::move(setup)),
      holdings_(*setup_.holdings),
      layout_(holdings_.link->layout()),
      keeper_({setup_.store, setup_.shards, setup_.cores, setup_.threads,
               [this](const SnapshotPtr& snapshot) {
                 holdings_.shelf.post(snapshot, SteadyClock::now());
               },
               setup_.on_work_ended}),
      news_(layout_.servers),
      copy_control_(holdings_.work),
      replica_(*this, layout_, holdings_.rank, setup_.store->load()) {
  report();
}

Member::~Member() {
  copy_control_.cancel();
  run([&] { replica_.save(); });
}

std::optional<Error> Member::run(const std::function<void()>& event) {
  if (has_failed_) return Error(Errc::unavailable, "It is stopping.");
  try {
    event();
    report();
    return std::nullopt;
  } catch (const LogRefusal& error) {
    note(holdings_.rank, LogLevel::error, error.describe());
    return error;
  } catch (...) {
    has_failed_ = true;
    const Error error = current_error();
    if (error.code() != Errc::cancelled) holdings_.request_stop(error);
    return Error(Errc::outcome_unknown, error.what());
  }
}

void Member::report() {
  const ServerState state = replica_.state();
  holdings_.report(state, replica_.standing());
  if (std::exchange(reported_, state) == state) return;
  const char* hint = "";
  if (state == ServerState::joining) {
    hint = holdings_.rank == ClusterLayout::sequencer
               ? ". Its disk is empty, so it waits to hear from every server"
               : ". Its disk is empty, so it waits for rank 0";
  } else if (state == ServerState::diverged) {
    hint =
        ". Its log and another's disagree, so one directory is an old copy. Empty that one to "
        "have it rebuilt";
  }
  holdings_.log(state == ServerState::diverged ? LogLevel::error : LogLevel::info,
                fmt::format("Now {} at version {}{}", name_of(state), replica_.applied(), hint));
}

void Member::note(std::uint32_t about, LogLevel level, const std::string& news) {
  if (std::exchange(news_.at(about), news) != news) holdings_.log(level, news);
}

void Member::tick() {
  constexpr std::uint64_t loan_ticks = 30 * Replica::ticks_per_second;
  run([&] { replica_.tick(); });
  holdings_.shelf.expire(SteadyClock::now());
  holdings_.staged.expire(SteadyClock::now());
  if (++ticks_ % loan_ticks == 0) holdings_.lender.forget_idle();
  if (holdings_.rank != ClusterLayout::sequencer || replica_.state() == ServerState::joining)
    return;
  const auto absent = replica_.absent();
  for (std::uint32_t peer = 1; peer < layout_.servers; ++peer) {
    const bool is_absent = std::ranges::find(absent, peer) != absent.end();
    if (is_absent && news_[peer].empty()) continue;
    note(peer, is_absent ? LogLevel::warning : LogLevel::info,
         holdings_.link->name(peer) +
             (is_absent ? " has stopped following the log" : " is in touch"));
  }
}

void Member::handle(const Request& request, const Respond& respond) try {
  if (has_failed_) fail(Errc::unavailable, "It is stopping.");
  request.message.read([&](wire::Request::Reader in) {
    if (in.isPoll()) return take_poll(in.getPoll(), respond);
    if (in.isPrepare()) {
      prepare(in.getPrepare());
    } else {
      keeper_.compact_now(*holdings_.work);
    }
    respond(version_reply(keeper_.version()));
  });
} catch (...) {
  respond(error_reply(current_error()));
}

void Member::take_poll(wire::Poll::Reader poll, const Respond& respond) {
  const ClusterLayout theirs = read_layout(poll.getLayout());
  if (theirs != layout_ || poll.getReceiver() != holdings_.rank ||
      poll.getSender() >= layout_.servers || poll.getSender() == holdings_.rank) {
    fail(Errc::wrong_cluster,
         "It is rank {} with {}, and not rank {} with {}. Give every server the same --peers, "
         "--replicas and --partitions.",
         holdings_.rank, layout_.to_string(), poll.getReceiver(), theirs.to_string());
  }
  const Poll decoded = read_poll(poll);
  polls_[++next_ticket_] = respond;
  run([&] { replica_.on_poll(next_ticket_, decoded); });
}

void Member::on_poll_ended(std::uint32_t peer, const Outcome& outcome) {
  if (outcome.error) {
    // Servers start in any order, so a peer that was never there is no cause for alarm.
    const bool is_expected =
        outcome.error->code() == Errc::unavailable && !replica_.has_heard(peer);
    note(peer, is_expected ? LogLevel::info : LogLevel::warning, outcome.error->describe());
    run([&] { replica_.on_poll_failed(peer); });
    return;
  }
  note(peer, LogLevel::info, holdings_.link->name(peer) + " is in touch");
  run([&] { replica_.on_reply(peer, decode_poll_reply(outcome.reply)); });
}

void Member::prepare(wire::Prepare::Reader request) {
  const EntryHeader entry{request.getVersion(), request.getWrite(), request.getAttempt(),
                          request.getRestores()};
  Write write = holdings_.staged.join(request.getWrite(), request.getPieces());
  write.restored_version = entry.restores ? entry.version : 0;
  check_write(write, Partitioner(layout_.partitions));
  if (entry.prepared == 0 || !replica_.may_prepare(entry)) {
    fail(Errc::not_ready, "It is not ready to build version {}.", request.getVersion());
  }
  Control control(holdings_.work);
  setup_.store->directory().prepare(keeper_.build(write, control), request.getAttempt());
  replica_.on_prepared(entry);
}

void Member::on_work_ended() {
  run([&] {
    keeper_.collect_compaction();
    collect_copy();
  });
}

Replica::Admission Member::admit(std::uint64_t id, std::uint64_t after, std::uint64_t attempt) {
  if (has_failed_) fail(Errc::unavailable, "It is stopping.");
  return replica_.admit(id, after, attempt);
}

void Member::propose(const Entry& entry) {
  if (const auto error = run([&] { replica_.propose(entry); })) throw Error(*error);
}

void Member::abandon() {
  run([&] { replica_.abandon(); });
}

void Member::save(const Membership& membership) {
  change_log([&] { setup_.store->save(membership); });
}

void Member::append(std::span<const Entry> entries) {
  std::vector<std::string_view> records;
  records.reserve(entries.size());
  for (const Entry& entry : entries) records.push_back(entry.record.chars());
  change_log([&] { setup_.store->log().append(entries[0].version, records); });
  newest_ = entries.back();
}

std::vector<Entry> Member::read(std::uint64_t first, std::uint64_t last) {
  if (newest_ && newest_->version == first) return {*newest_};
  std::vector<Entry> entries;
  for (const auto& [version, record] :
       setup_.store->log().records(first, std::min(last, first + 255), 4 * mebibyte)) {
    entries.push_back(read_entry(version, Buffer::copy_of(record)));
  }
  return entries;
}

void Member::cut_through(std::uint64_t version) try {
  change_log([&] { setup_.store->log().cut_through(version); });
  holdings_.log(LogLevel::info, fmt::format("Cut the log through version {}", version));
} catch (const LogRefusal& error) {
  note(holdings_.rank, LogLevel::warning, error.describe());  // Opening passes over what is left.
}

void Member::apply(const EntryHeader& entry, bool is_old) {
  holdings_.report(replica_.state(), replica_.standing());
  if (entry.prepared == 0) {
    Control control(holdings_.work);
    const bool may_wait = is_old && !holdings_.shelf.is_leased(entry.version);
    keeper_.log(write_of(read(entry.version, entry.version).at(0)), may_wait, control);
    return;
  }
  keeper_.adopt(setup_.store->directory().prepared().value_or(Manifest{}).snapshot);
  holdings_.log(LogLevel::info, fmt::format("Committed a load as version {}", entry.version));
}

void Member::drop_prepared() {
  setup_.store->directory().withdraw();
  holdings_.log(LogLevel::info, "Deleted a load that was not committed");
}

void Member::copy(std::uint64_t version) {
  std::packaged_task<SnapshotPtr()> task([this, version, writer = setup_.store->begin_segment()] {
    if (layout_.replicas == 1) {
      fail(Errc::unavailable,
           "No other server holds them. Restore its directory, or start a new cluster and load the "
           "graph again.");
    }
    return copy_share(holdings_, version, *writer, copy_control_);
  });
  copying_ = task.get_future();
  copier_ = std::jthread([this, task = std::move(task)]() mutable {
    task();
    setup_.on_work_ended();
  });
}

void Member::collect_copy() {
  if (!copying_.valid() || copying_.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
    return;
  try {
    copied_ = copying_.get();
  } catch (...) {
    note(holdings_.rank, LogLevel::warning,
         "Cannot copy its partitions. " + current_error().describe());
  }
  replica_.on_copied(copied_ != nullptr);
  copied_ = nullptr;
}

void Member::install_copy() {
  keeper_.adopt(copied_);
  holdings_.log(LogLevel::info,
                fmt::format("Copied version {} from the other replicas", copied_->version()));
}

void Member::poll(std::uint32_t peer, const Poll& poll) {
  const Request request = holdings_.link->request([&](wire::Request::Builder whole) {
    whole.setCluster(poll.standing.cluster);
    auto out = whole.initPoll();
    write_poll(poll, out);
    write_layout(layout_, out.initLayout());
    out.setReceiver(peer);
  });
  holdings_.link->send(peer, request, std::bind_front(setup_.on_poll_ended, peer));
}

void Member::answer(std::uint64_t ticket, const PollReply& reply) {
  polls_.extract(ticket).mapped()(encode_poll_reply(reply));
}

}  // namespace shoal
