#include "runtime/cluster/upload.hpp"

#include <algorithm>

#include <utility>

#include "runtime/cluster/write_share.hpp"
#include "runtime/storage/write_codec.hpp"

namespace shoal {

Request Upload::piece_request(bool discard, Columns columns) const {
  const auto fill = [&](wire::Request::Builder request) {
    auto out = request.initPiece();
    out.setWrite(id_);
    out.setNumber(pieces_);
    out.setDiscard(discard);
  };
  return link_.request(fill, std::move(columns));
}

void Upload::start() {
  if (is_streaming_) return;
  link_.require_all_serving("A load or a large write", control_);
  pin_ = link_.hold(piece_request(false), piece_request(true));
  is_streaming_ = true;
}

void Upload::send(const Write& piece) {
  constexpr std::size_t window_pieces = 2;
  if (!piece.can_be_split()) {
    fail(Errc::limit_exceeded,
         "In a cluster, a write that removes anything has at most {}. Split it.",
         format_bytes(removing_write_bytes_max));
  }
  start();
  for (std::uint32_t rank = 0; rank < link_.layout().servers; ++rank) {
    const Buffer share = Buffer::copy_of(encode_write(share_of(piece, link_.layout(), rank)));
    link_.send(rank, piece_request(false, {share}), inbox_.slot(rank));
    unanswered_.insert(rank);
  }
  ++pieces_;
  await_pieces(window_pieces * link_.layout().servers);
}

void Upload::await_pieces(std::size_t unanswered_max) {
  for (StallTimer stall(link_.timeout()); unanswered_.size() > unanswered_max; control_.idle()) {
    for (const auto& [rank, outcome] : inbox_.take(wait_slice)) {
      std::ignore = outcome.get();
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
  if (is_small && !is_streaming_) {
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
    const Outcome outcome = link_.call(ClusterLayout::sequencer, request, control_);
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
    const bool may_settle = outcome.may_pass() || error.code() == Errc::outcome_unknown;
    // Doubt is worth the whole timeout, and a server that a load has lost is worth none.
    const bool is_lost = was_answered && is_streaming_ && error.code() == Errc::unavailable;
    if (may_settle && !is_lost &&
        retry.pause(is_in_doubt ? Error(Errc::not_ready, "") : error, control_))
      continue;
    throw Error(error);
  }
}

}  // namespace shoal
