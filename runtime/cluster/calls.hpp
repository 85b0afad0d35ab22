#pragma once

#include <functional>
#include <optional>
#include <string>

#include "messages/server.capnp.h"
#include "runtime/cluster/reports.hpp"
#include "runtime/core/control.hpp"
#include "runtime/core/error.hpp"
#include "runtime/core/packet.hpp"

namespace shoal {

// The requests and replies of messages/server.capnp, and what carries them.

inline constexpr std::uint32_t protocol_version = 1;

inline constexpr std::size_t request_bytes_max = 64 * mebibyte;
/// The most that a server builds for a step of a read that the client could split.
inline constexpr std::size_t part_bytes_max = 32 * mebibyte;
/// The most that it builds for a whole read, or for one node's edges.
inline constexpr std::size_t answer_bytes_max = 256 * mebibyte;
inline constexpr std::size_t reply_bytes_max = 500 * mebibyte;

using Request = Packet<wire::Request>;
using Reply = Packet<wire::Reply>;

[[nodiscard]] Reply make_reply(const auto& fill, Columns columns = {}) {
  return {Message<wire::Reply>::build(fill), std::move(columns)};
}
[[nodiscard]] Reply done_reply(Columns columns = {});
[[nodiscard]] Reply version_reply(std::uint64_t version);
[[nodiscard]] Reply error_reply(const Error& error);

/// What `work` returns, or the error that it throws.
[[nodiscard]] Reply reply_from(const auto& work) try { return work(); } catch (...) {
  return error_reply(current_error());
}

/// These throw Errc::bad_format unless it holds.
void expect_of_request(bool holds, std::string_view part);
void expect_of_reply(bool holds);

/// Whether a server answers the request by gathering from the others.
[[nodiscard]] inline bool is_whole_read(wire::Request::Reader request) {
  return request.isSample() || request.isNeighbors() || request.isWalks() || request.isFeatures() ||
         request.isStringIds() || request.isNodes() || request.isRandomNodes() || request.isEdges();
}

/// Whether another try, or another replica, may do better.
[[nodiscard]] bool may_pass(const Error& error);

/// How a request ended.
struct Outcome {
  Reply reply = {};
  std::optional<Error> error = {};
  bool may_have_arrived = true;
  bool nobody_listens = false;

  /// Takes the error out of a reply that holds one.
  [[nodiscard]] static Outcome of(Reply reply);

  [[nodiscard]] bool may_pass() const { return error && shoal::may_pass(*error); }

  /// Throws the error, if there is one.
  [[nodiscard]] const Reply& get() const {
    if (error) throw Error(*error);
    return reply;
  }
};

using Respond = std::function<void(Reply)>;

/// Passes on the first reply only. If it is dropped with none, as when an actor ends with the
/// request in its mailbox, it replies Errc::closed.
[[nodiscard]] Respond exactly_once(Respond respond);

/// Answers requests.
class Service {
 public:
  virtual ~Service() = default;

  /// Never blocks or throws. Calls `respond` once, from any thread, unless the server stops.
  virtual void handle(Request request, Respond respond, Presence caller) = 0;

  /// Grows while its long work advances; `with_relayed`, also that of the servers it waits for.
  [[nodiscard]] virtual std::uint64_t progress(bool with_relayed) const = 0;
};

/// Carries requests to servers, by address. Thread-safe.
class Transport {
 public:
  virtual ~Transport() = default;

  /// Never blocks. Calls `done` once, from any thread, unless the transport closes. A server that
  /// is dead or silent gives Errc::unavailable; after that, no reply to the request comes.
  virtual void send(const std::string& address, Request request,
                    std::function<void(Outcome)> done) = 0;

  /// Changes when a server that is being waited for reports that its long work has advanced.
  [[nodiscard]] virtual std::uint64_t progress() const = 0;
  [[nodiscard]] virtual Traffic traffic() const = 0;
  virtual void close() = 0;
};

}  // namespace shoal
