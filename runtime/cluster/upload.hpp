#pragma once

#include <memory>
#include <set>

#include "runtime/cluster/link.hpp"
#include "runtime/writes/write.hpp"

namespace shoal {

/// A write that removes anything is logged whole up to this size. Only a load of tables may be
/// larger.
inline constexpr std::uint64_t removing_write_bytes_max = 32 * mebibyte;

/// Keeps a write's place on the servers until the result is dropped. On etcd, no server is admitted
/// and no move starts meanwhile, unless that was already on its way.
[[nodiscard]] std::shared_ptr<void> hold_placement(Link& link, std::uint64_t write,
                                                   Control& control);

/// One piece of a large write. messages/propagation.capnp describes the fields.
struct PieceOrder {
  std::uint64_t write = 0;
  std::uint32_t number = 0;
  std::uint64_t roster = 0;
};

/// On a server: sends every server its share of a piece in the client's place, and waits for them.
void send_ordered_piece(const Link& link, const PieceOrder& order, const Write& piece,
                        Control& control);

/// Takes one write to a cluster. A small one goes to the leader whole. A large one is streamed to
/// the servers while it is built, each getting its share, and the leader then commits it. Dropping
/// it before commit() changes nothing.
class Upload {
 public:
  Upload(Link& link, Control& control) : link_(link), control_(control) {}

  /// Throws at once, naming it, if a server is not serving.
  void require_all_serving() const {
    link_.require_all_serving("A load or a large write", control_);
  }
  /// Starts streaming, which requires that.
  void start();

  /// Sends the runs so far. It waits only while too many are on their way.
  void send(const Write& piece);

  /// Leaves the next pieces to servers, which must have sent them by the commit. Gives the first.
  [[nodiscard]] PieceOrder delegate(std::uint64_t pieces);

  /// Returns the new version. `rest` is what has not been sent, and `after` any earlier version.
  [[nodiscard]] std::uint64_t commit(const Write& rest, std::uint64_t after);

 private:
  [[nodiscard]] std::uint64_t send_until_settled(const Request& request, bool& is_in_doubt);
  void await_pieces(std::size_t unanswered_max);

  Link& link_;
  Control& control_;
  std::uint64_t id_ = fresh_id();
  RosterPtr roster_;  // That it is divided by, once it streams.
  std::shared_ptr<void> pin_;
  std::uint32_t pieces_ = 0;
  std::multiset<std::uint64_t> unanswered_;  // Ranks.
  Inbox inbox_;
};

}  // namespace shoal
