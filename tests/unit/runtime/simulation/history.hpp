#pragma once

#include <map>
#include <set>

#include "runtime/replication/protocol.hpp"
#include "tests/unit/runtime/simulation/network.hpp"

namespace shoal::testing {

inline bool follows(const EntryHeader& entry, std::uint64_t version) {
  return entry.restores ? version == 0 : entry.version == version + 1;
}

/// Checks that what servers apply and clients see is linearizable. Versions give the one order that
/// could explain it, so each call must end no earlier in that than all that ended before it began.
class LinearHistory {
 public:
  /// Returns whether no server had applied that version.
  bool note_applied(const EntryHeader& entry) {
    if (!follows(entry, newest())) {
      demand(entries_.contains(entry.version) && entries_.at(entry.version) == entry,
             "Every server applies the same history.");
      return false;
    }
    demand(ids_.insert(entry.id).second, "No write is applied twice.");
    entries_[entry.version] = entry;
    return true;
  }

  /// What a call that begins now hands to its end.
  [[nodiscard]] std::uint64_t seen() const { return seen_; }

  void end_write(std::uint64_t seen_at_start, std::uint64_t id, std::uint64_t version) {
    demand(entries_.at(version).id == id, "An answer names the write's own version.");
    demand(version > seen_at_start, "A write follows all that had ended when it began.");
    seen_ = std::max(seen_, version);
  }

  void end_read(std::uint64_t seen_at_start, std::uint64_t version) {
    demand(version == 0 || entries_.contains(version), "A read sees a committed version.");
    demand(version >= seen_at_start, "A read sees all that had ended when it began.");
    seen_ = std::max(seen_, version);
  }

  [[nodiscard]] std::uint64_t newest() const {
    return entries_.empty() ? 0 : entries_.rbegin()->first;
  }
  [[nodiscard]] EntryHeader at(std::uint64_t version) const {
    return entries_.contains(version) ? entries_.at(version) : EntryHeader{};
  }

 private:
  std::map<std::uint64_t, EntryHeader> entries_;
  std::set<std::uint64_t> ids_;
  std::uint64_t seen_ = 0;
};

}  // namespace shoal::testing
