#pragma once

#include <functional>
#include <memory>
#include <numeric>
#include <span>
#include <vector>

#include "runtime/core/buffer_pool.hpp"
#include "runtime/graph/layout.hpp"
#include "runtime/graph/listed_keys.hpp"
#include "runtime/sampling/disk_gather.hpp"
#include "runtime/sampling/edge_picker.hpp"
#include "runtime/sampling/query.hpp"

namespace shoal {

/// Edges to pick for each of at most sweep_keys keys.
struct Hop {
  std::size_t edge_type = 0;
  Direction direction = Direction::in;
  PickRule rule = {};
  Draws draws = Draws(0);
  std::span<const Key> keys = {};
  std::span<const std::uint64_t> inputs = {};  ///< If keys that repeat draw apart, one for each.
  /// With `inputs`, for a timed type: each key gives no edge that is later than its limit.
  std::span<const std::int64_t> limits = {};
  bool edge_ids = false;
  bool weights = false;
  bool times = false;                       ///< Only of a timed type.
  std::size_t edges_max = batch_edges_max;  ///< More is Errc::limit_exceeded.
  /// Where `keys` are the numbers of a DenseCopy: the keys that they stand for, and draw with.
  std::span<const Key> true_keys = {};
  std::span<const std::int64_t> since = {};  ///< With `limits`: nor one that is earlier than this.
  /// If set, a source may leave out the picks that this does not keep, and spare their values.
  KeepPicks keep = {};
};

/// The picks of all keys in turn. They are valid until the next pick.
struct Picks {
  std::span<const std::uint32_t> ends;  ///< Where each key's picks end.
  std::span<const Key> neighbors;
  std::span<const std::uint64_t> edge_ids;
  std::span<const float> weights;
  std::span<const std::int64_t> times;

  [[nodiscard]] std::size_t begin_of(std::size_t key) const { return key == 0 ? 0 : ends[key - 1]; }
};

/// Asks whether each of `others` is among the neighbours of the key at the same place.
struct Pairs {
  std::size_t edge_type = 0;
  Direction direction = Direction::in;
  std::span<const Key> keys = {};
  std::span<const Key> others = {};
  std::span<const std::int64_t> limits = {};  ///< These two are as in a Hop.
  std::span<const std::int64_t> since = {};
};

/// Values by key, or by edge id.
struct ValueTable {
  enum class Kind : std::uint8_t { node_feature, edge_feature, string_ids };

  Kind kind = Kind::node_feature;
  std::size_t type = 0;
  std::size_t feature = 0;
  bool as_stored = false;  ///< Rows of int8 are not widened, and categories stay codes.

  [[nodiscard]] TableId id() const;
};

/// The memory that one thread's reads reuse.
struct Workspace {
  BufferPool pool;
  std::shared_ptr<DiskReads> disk = std::make_shared<DiskReads>();
  EdgePicker picker = {};
  Scratch<Draws> draws = {};
  Scratch<std::uint32_t> ends = {};
  Scratch<Key> neighbors = {};
  Scratch<std::uint64_t> edge_ids = {};
  Scratch<float> weights = {};
  Scratch<std::int64_t> times = {};
  std::unique_ptr<Workspace> inner =
      {};  ///< For the part of a step that this process serves itself.
};

class View;

/// The steps that every read is made of, on one version, for the length of one call. They give the
/// same answers whether the partitions are in this process or on other servers.
class Source {
 public:
  Source(const View& view, Workspace& work, Control& control)
      : view_(view), work_(work), control_(control) {}
  virtual ~Source() = default;

  [[nodiscard]] std::uint64_t version() const;
  [[nodiscard]] const Schema& schema() const;
  [[nodiscard]] const View& view() const { return view_; }
  [[nodiscard]] Workspace& work() const { return work_; }
  [[nodiscard]] BufferPool& pool() const { return work_.pool; }
  [[nodiscard]] Control& control() const { return control_; }

  /// Throws Errc::unknown_node for the first of `keys` that is not a node of the type.
  virtual void require_nodes(std::size_t type, std::span<const Key> keys) = 0;

  /// Lets work start on a hop that will be picked later. Picks come in the order announced.
  virtual void announce(const Hop& /*hop*/) {}
  [[nodiscard]] virtual Picks pick(const Hop& hop) = 0;
  /// The most edges that it could pick.
  [[nodiscard]] virtual std::uint64_t count_picks(const Hop& hop) = 0;
  /// For each key, how many edges it has to pick from (uint64).
  [[nodiscard]] virtual Buffer degrees(const Hop& hop) = 0;

  /// One bool for each pair. It takes as long as the keys' lists are.
  [[nodiscard]] virtual Buffer connected(const Pairs& pairs) = 0;

  /// A key with no value reads as the fill; see Gatherer. An unknown string id is empty.
  [[nodiscard]] virtual Array rows(const ValueTable& table, std::span<const Key> keys,
                                   const Fill& fill) = 0;

  /// How many there are in each of the partitions.
  [[nodiscard]] virtual Buffer count(const Listed& listed, std::span<const Key> partitions) = 0;
  /// The keys at some places: a place in a partition, in order of key, times the number of
  /// partitions, plus the partition.
  [[nodiscard]] virtual Buffer keys_at(const Listed& listed, std::span<const Key> places) = 0;

 private:
  const View& view_;
  Workspace& work_;
  Control& control_;
};

/// One version of the whole graph, which stays readable while this lives. Thread-safe.
class View {
 public:
  virtual ~View() = default;

  [[nodiscard]] virtual std::uint64_t version() const = 0;
  [[nodiscard]] virtual const Schema& schema() const = 0;
  [[nodiscard]] virtual const ClusterLayout& layout() const = 0;
  /// The partitions that are at home on a server. Nothing if there is no such server.
  [[nodiscard]] virtual std::optional<std::vector<Key>> at_home_on(std::uint32_t rank) const = 0;
  [[nodiscard]] virtual std::unique_ptr<Source> open(Workspace& work, Control& control) const = 0;

  [[nodiscard]] virtual const Totals& totals(Control& control) const = 0;
  /// The snapshot that it reads, if that is wholly in this process.
  [[nodiscard]] virtual const Snapshot* local_snapshot() const { return nullptr; }
  [[nodiscard]] virtual Totals census(CensusDepth depth, Control& control) const = 0;
  /// The data of one partition, with every table flat.
  [[nodiscard]] virtual Partition partition(std::uint32_t number, Control& control) const = 0;
};

using ViewPtr = std::shared_ptr<const View>;

inline std::uint64_t Source::version() const { return view_.version(); }
inline const Schema& Source::schema() const { return view_.schema(); }

inline TableId ValueTable::id() const {
  if (kind == Kind::string_ids) return TableId::string_ids(type);
  return kind == Kind::node_feature ? TableId::node_feature(type, feature)
                                    : TableId::edge_feature(type, feature);
}

/// The numbers from 0 up to `count`, which are also one key of each partition.
[[nodiscard]] inline std::vector<Key> first_keys(std::size_t count) {
  std::vector<Key> keys(count);
  std::iota(keys.begin(), keys.end(), 0);
  return keys;
}

}  // namespace shoal
