#pragma once

#include <span>
#include <vector>

#include "runtime/replication/protocol.hpp"

namespace shoal {

/// What a Replica does to the world. Calls that store something are durable when they return; if
/// one throws, the server must start again from its disk. None calls back into the Replica.
class ReplicaHost {
 public:
  virtual ~ReplicaHost() = default;

  /// These two may also refuse, and leave the disk as it was. The Replica can go on after that.
  virtual void save(const Membership& membership) = 0;
  virtual void append(std::span<const Entry> entries) = 0;

  /// At least the first of the entries from `first` to `last`.
  [[nodiscard]] virtual std::vector<Entry> read(std::uint64_t first, std::uint64_t last) = 0;
  virtual void cut_through(std::uint64_t version) = 0;
  /// Removes entries that were never committed.
  virtual void truncate_after(std::uint64_t version) = 0;
  [[nodiscard]] virtual std::uint64_t checkpoint() const = 0;

  /// Makes the next version. Nobody needs to read it if it `is_old`. After Errc::damaged it may
  /// be called again.
  virtual void apply(const EntryHeader& entry, bool is_old) = 0;
  virtual void drop_prepared() = 0;

  /// Starts to fetch this server's partitions from their other holders. It ends in on_copied().
  virtual void copy(std::uint64_t version) = 0;
  /// Makes the finished copy the checkpoint, and drops a prepared version that is no later.
  virtual void install_copy() = 0;

  /// Ends in exactly one of on_reply() and on_poll_failed().
  virtual void poll(ServerId peer, const Poll& poll) = 0;
  virtual void answer(std::uint64_t ticket, const PollReply& reply) = 0;

  /// It no longer leads, so a write that it has admitted may give way to another's.
  virtual void step_down() = 0;

  /// Never 0.
  [[nodiscard]] virtual std::uint64_t random_id() = 0;
};

}  // namespace shoal
