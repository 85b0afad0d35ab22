#pragma once

#include <algorithm>
#include <deque>
#include <optional>

#include "runtime/replication/protocol.hpp"

namespace shoal {

/// The headers of the latest versions. They outlast the log's entries, so that a retried write is
/// still recognised.
class History {
 public:
  static constexpr std::size_t remembered_writes = 100'000;

  /// Forgets everything, and goes on after `version`.
  void restart_after(std::uint64_t version) {
    headers_.clear();
    horizon_ = version;
  }

  void add(const EntryHeader& header) { headers_.push_back(header); }

  /// Forgets the versions after one that is no earlier than the horizon.
  void truncate_after(std::uint64_t version) { headers_.resize(version - horizon_); }

  /// Forgets the oldest beyond `remembered_writes`, but none after `version`.
  void trim_through(std::uint64_t version) {
    for (; horizon_ < version && headers_.size() > remembered_writes; ++horizon_) {
      headers_.pop_front();
    }
  }

  /// It has the versions after the horizon, up to the last.
  [[nodiscard]] std::uint64_t horizon() const { return horizon_; }
  [[nodiscard]] std::uint64_t last() const { return horizon_ + headers_.size(); }
  [[nodiscard]] const EntryHeader& at(std::uint64_t version) const {
    return headers_.at(version - horizon_ - 1);
  }

  /// The first version that it has, if that is a restore.
  [[nodiscard]] std::optional<std::uint64_t> restored_version() const {
    if (headers_.empty() || !headers_.front().restores) return std::nullopt;
    return headers_.front().version;
  }

  /// All 0 for a version that it does not have.
  [[nodiscard]] EntryHeader header_of(std::uint64_t version) const {
    return version > horizon_ && version <= last() ? at(version) : EntryHeader{};
  }

  /// The version of the write `id`, if that came after `version`.
  [[nodiscard]] std::optional<std::uint64_t> find(std::uint64_t id, std::uint64_t version) const {
    for (std::uint64_t each = last(); each > std::max(version, horizon_); --each) {
      if (at(each).id == id) return each;
    }
    return std::nullopt;
  }

 private:
  std::uint64_t horizon_ = 0;
  std::deque<EntryHeader> headers_;
};

}  // namespace shoal
