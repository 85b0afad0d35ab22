#pragma once

#include <array>
#include <string>
#include <vector>

#include "runtime/core/buffer.hpp"
#include "runtime/core/text.hpp"
#include "runtime/graph/key.hpp"

namespace shoal {

/// The distinct string ids that one write gives for a node type.
///
/// A key is known at once, so an id is looked up only some calls later, when its slot has reached
/// the cache. A second hash stands in for the text, which would be another miss.
class StringIds {
 public:
  /// Returns the id's key. It may throw for an earlier id that is not valid or collides.
  Key add(std::string_view id);

  /// Looks up the ids that still wait. Call it before the two below.
  void finish();

  [[nodiscard]] const std::vector<Key>& keys() const { return keys_; }
  [[nodiscard]] const StringList& ids() const { return ids_; }

 private:
  struct Waiting {
    Key key = 0;
    std::string id;
  };

  struct Slot {
    Key key = 0;
    std::uint64_t second_hash = 0;  // Odd, unless the slot is free.
  };

  [[nodiscard]] Slot& slot_for(Key key) const;
  void grow();
  void look_up(const Waiting& next);

  std::array<Waiting, 16> waiting_;
  std::uint64_t added_ = 0;
  Buffer slots_;  // In huge pages and one miss a probe, which a library's table is not.
  std::vector<Key> keys_;
  StringList ids_;
};

}  // namespace shoal
