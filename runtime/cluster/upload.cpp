#include "runtime/cluster/upload.hpp"

#include <algorithm>

#include <utility>

#include "runtime/cluster/write_share.hpp"
#include "runtime/core/wire.hpp"
#include "runtime/storage/write_codec.hpp"

namespace shoal {

namespace {

Request piece_request(const Link& link, std::uint64_t write, const auto& describe,
                      Columns columns = {}) {
  const auto fill = [&](wire::Request::Builder request) {
    auto out = request.initPiece();
    out.setWrite(write);
    describe(out);
  };
  return link.request(fill, std::move(columns));
}

Request share_request(const Link& link, const Roster& roster, std::uint32_t rank,
                      const PieceOrder& order, const Write& piece) {
  const std::vector<std::uint32_t> partitions = roster.assigned_to(rank);
  const bool is_whole = partitions.size() == roster.partitions.size();
  const auto describe = [&](wire::Piece::Builder out) {
    out.setNumber(order.number);
    out.setRoster(roster.revision.number);
    out.setPartitions(to_list(partitions));
  };
  return piece_request(
      link, order.write, describe,
      {Buffer::copy_of(encode_write(is_whole ? piece : share_of(piece, partitions)))});
}

}  // namespace

void send_ordered_piece(const Link& link, const PieceOrder& order, const Write& piece,
                        Control& control) {
  const RosterPtr roster = link.roster();
  if (roster->revision.number != order.roster)
    fail(Errc::not_ready, "The cluster's servers changed while a result was being stored.");
  const Ranks ranks = roster->ranks();
  std::vector<Request> requests;
  for (const std::uint32_t rank : ranks)
    requests.push_back(share_request(link, *roster, rank, order, piece));
  for (const Outcome& outcome : link.call_each(ranks, requests, control))
    std::ignore = outcome.get();
}

std::shared_ptr<void> hold_placement(Link& link, std::uint64_t write, Control& control) {
  auto held = link.hold(piece_request(link, write, [](auto) {}),
                        piece_request(link, write, [](auto out) { out.setDiscard(true); }));
  if (link.roster()->is_fixed()) return held;
  const Request open = piece_request(link, write, [](auto out) { out.setOpens(true); });
  std::ignore = link.call(link.leader(), open, control);
  return held;
}

void Upload::start() {
  if (roster_) return;
  pin_ = hold_placement(link_, id_, control_);
  require_all_serving();
  roster_ = link_.roster();
}

void Upload::send(const Write& piece) {
  constexpr std::size_t window_pieces = 2;
  if (!piece.can_be_split()) {
    fail(Errc::limit_exceeded,
         "In a cluster, a write that removes anything has at most {}. Split it.",
         format_bytes(removing_write_bytes_max));
  }
  start();
  for (const Member& member : roster_->members) {
    link_.send(member.rank, share_request(link_, *roster_, member.rank, {id_, pieces_}, piece),
               inbox_.slot(member.rank));
    unanswered_.insert(member.rank);
  }
  ++pieces_;
  await_pieces(window_pieces * roster_->members.size());
}

PieceOrder Upload::delegate(std::uint64_t pieces) {
  start();
  return {id_, std::exchange(pieces_, static_cast<std::uint32_t>(pieces_ + pieces)),
          roster_->revision.number};
}

void Upload::await_pieces(std::size_t unanswered_max) {
  for (StallTimer stall(link_.timeout()); unanswered_.size() > unanswered_max; control_.idle()) {
    for (const auto& [rank, outcome] : inbox_.take(wait_slice)) {
      // A server that was being drained has been sent nothing that it needs.
      if (outcome.error && !roster_->is_fixed()) std::ignore = link_.head(control_);
      if (link_.roster()->at_rank(static_cast<std::uint32_t>(rank))) std::ignore = outcome.get();
      unanswered_.erase(unanswered_.find(rank));
      stall.reset();
    }
    if (stall.has_expired()) {
      fail(Errc::timeout, "{} is up, but takes no more rows. Check its disk, or raise the timeout.",
           link_.name(static_cast<std::uint32_t>(*unanswered_.begin())));
    }
  }
}

std::uint64_t Upload::commit(const Write& rest, std::uint64_t after) {
  Columns whole;
  const bool is_small = rest.removes() ? rest.bytes <= removing_write_bytes_max : rest.fits_log();
  if (is_small && !roster_) {
    whole.push_back(Buffer::copy_of(encode_write(rest)));
  } else {
    send(rest);
    await_pieces(0);
    after = link_.head_to_write(control_).version;  // Much may have been written meanwhile.
  }
  const auto fill = [&](wire::Request::Builder request) {
    auto out = request.initWrite();
    out.setId(id_);
    out.setAfter(after);
    out.setPieces(pieces_);
    out.setRestoredVersion(rest.restored_version);
  };
  const Request request = link_.request(fill, std::move(whole));
  bool is_in_doubt = false;
  try {
    return send_until_settled(request, is_in_doubt);
  } catch (const Error& error) {
    if (!is_in_doubt) throw;
    fail(Errc::outcome_unknown,
         "{} The write may or may not take effect: look for it once the cluster serves again.",
         error.what());
  }
}

std::uint64_t Upload::send_until_settled(const Request& request, bool& is_in_doubt) {
  for (Retry retry(link_.timeout());;) {
    const bool was_in_doubt = std::exchange(is_in_doubt, true);  // In case the wait is cut short.
    const Outcome outcome = link_.call(link_.leader(), request, control_);
    if (!outcome.error) {
      const std::uint64_t version =
          outcome.reply.message.read([](auto in) { return in.getVersion(); });
      link_.saw(version);
      return version;
    }
    const Error& error = *outcome.error;
    const bool was_answered = outcome.reply.message.is_set();
    const bool is_unknown =
        was_answered ? error.code() == Errc::outcome_unknown : outcome.may_have_arrived;
    is_in_doubt = was_in_doubt || is_unknown;
    const bool may_fail_over = !link_.roster()->is_fixed();
    // A leader that cannot write its log gives way to another.
    const bool may_hand_over = may_fail_over && !roster_ && error.code() == Errc::io_error;
    const bool may_settle =
        outcome.may_pass() || error.code() == Errc::outcome_unknown || may_hand_over;
    // Doubt is worth the whole timeout, and a server that a load has lost is worth none.
    const bool is_lost = was_answered && roster_ && error.code() == Errc::unavailable;
    const Errc wait = is_in_doubt || (may_fail_over && !was_answered) ? Errc::not_ready
                      : may_hand_over                                 ? Errc::unavailable
                                                                      : error.code();
    if (!may_settle || is_lost || !retry.pause({wait, ""}, control_)) throw Error(error);
    if (may_fail_over) std::ignore = link_.head_to_write(control_);
  }
}

}  // namespace shoal
