#pragma once

#include <span>

#include "runtime/core/control.hpp"
#include "runtime/graph/snapshot.hpp"
#include "runtime/sampling/source.hpp"

namespace shoal {

/// Copies rows of features, once each, from a snapshot into pooled buffers, in the order of the
/// keys. A key with no value reads as the fill, or throws Errc::unknown_node or
/// Errc::unset_feature if there is none.
class Gatherer {
 public:
  Gatherer(const Snapshot& snapshot, Workspace& work, Control& control, bool as_stored = false)
      : snapshot_(snapshot), work_(work), control_(control), as_stored_(as_stored) {}

  [[nodiscard]] Array node_feature(std::size_t type, std::size_t feature, std::span<const Key> keys,
                                   const Fill& fill) const;
  [[nodiscard]] Array edge_feature(std::size_t type, std::size_t feature,
                                   std::span<const std::uint64_t> edge_ids, const Fill& fill) const;

  /// An unknown key gives an empty string, and an integer id its digits.
  [[nodiscard]] Array string_ids(std::size_t type, std::span<const Key> keys) const;

 private:
  struct Source;

  [[nodiscard]] Array gather(const Source& source, std::span<const Key> keys) const;
  [[nodiscard]] Array gather_categories(const Source& source, std::span<const Key> keys) const;
  [[nodiscard]] Array gather_strings(const Source& source, std::span<const Key> keys) const;

  const Snapshot& snapshot_;
  Workspace& work_;
  Control& control_;
  bool as_stored_;
};

/// A stored row of `feature` that holds `fill`, which is not the default.
[[nodiscard]] std::string fill_row(const Feature& feature, const Fill& fill);

/// Throws Errc::unknown_node for the first of `keys` that is not a node of the type.
void require_nodes(const Snapshot& snapshot, std::size_t type, std::span<const Key> keys,
                   Control& control);

}  // namespace shoal
