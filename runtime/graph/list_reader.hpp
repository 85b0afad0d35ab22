#pragma once

#include <vector>

#include "runtime/graph/layer.hpp"

namespace shoal {

/// Reads the lists of one partition's table, a node at a time, for writes and merges. Samples use
/// EdgeReader. The table must outlive it.
class ListReader {
 public:
  /// Edges that lie together in a layer.
  struct Stretch {
    std::size_t layer;
    std::uint64_t first;
    std::uint64_t count;
  };

  /// Stands for all the layers that for_each_stretch() was told not to enter.
  static constexpr std::size_t lower_layers = ~std::size_t{0};

  struct Columns {
    KeyIndexView index;
    ColumnView<std::uint64_t> offsets;
    ListEditsView edits;
    IntegerView neighbors;
    PackedView edge_ids;
    ColumnView<std::int64_t> times;
    ColumnView<float> weights;
    ColumnView<float> max_weights;

    [[nodiscard]] float weight(std::uint64_t edge) const {
      return weights.empty() ? 1 : weights[edge];
    }
  };

  ListReader(const LayerStack& table, const Partitioner& partitioner);

  [[nodiscard]] const Columns& columns(std::size_t layer) const { return layers_[layer]; }

  /// Moves to the list of `key`, which the calls below are about.
  void find(Key key);

  [[nodiscard]] std::uint64_t degree() const { return parts_.empty() ? 0 : parts_.back().end; }
  [[nodiscard]] std::uint64_t degree_below(std::size_t layer) const;
  [[nodiscard]] float max_weight() const;

  [[nodiscard]] std::uint64_t id_at(std::uint64_t position) const;
  [[nodiscard]] std::int64_t time_at(std::uint64_t position) const;

  /// Visits the edges from position `from` up to `to`, in order. Those of layers under `lowest`
  /// are given by their positions in the list that those layers make.
  void for_each_stretch(std::uint64_t from, std::uint64_t to, const auto& visit,
                        std::size_t lowest = 0) const {
    visit_parts(parts_.size(), from, to, visit, lowest);
  }

  /// Calls `visit(columns, edge)` for each of them.
  void for_each_edge(std::uint64_t from, std::uint64_t to, const auto& visit) const {
    for_each_stretch(from, to, [&](const Stretch& stretch) {
      const Columns& columns = layers_[stretch.layer];
      for (std::uint64_t i = 0; i < stretch.count; ++i) visit(columns, stretch.first + i);
    });
  }

 private:
  /// What one layer does to the list.
  struct Part {
    std::size_t layer;
    std::uint32_t row;
    std::uint64_t first;  // Of its own edges, in its columns.
    std::uint64_t start;  // The positions of those that it appends, in the list that it leaves.
    std::uint64_t end;
    ListEdit edit;

    [[nodiscard]] std::uint64_t appended_at(std::uint64_t position) const {
      return first + edit.inserts.size() + position - start;
    }
  };

  [[nodiscard]] Stretch at(std::uint64_t position) const;

  template <class Visit>
  void visit_parts(std::size_t count, std::uint64_t from, std::uint64_t to, const Visit& visit,
                   std::size_t lowest) const {
    if (from >= to) return;
    const Part& part = parts_[count - 1];
    if (part.layer < lowest) return visit(Stretch{lower_layers, from, to - from});
    part.edit.for_each_run(
        from, std::min(to, part.start), [&](ListEdit::Source source, std::uint64_t edges) -> void {
          if (source.is_own) return visit(Stretch{part.layer, part.first + source.position, edges});
          visit_parts(count - 1, source.position, source.position + edges, visit, lowest);
        });
    from = std::max(from, part.start);
    if (from < to) visit(Stretch{part.layer, part.appended_at(from), to - from});
  }

  Partitioner partitioner_;
  std::vector<Columns> layers_;
  std::vector<Part> parts_;
};

}  // namespace shoal
