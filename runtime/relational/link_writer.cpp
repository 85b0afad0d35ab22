#include "runtime/relational/link_writer.hpp"

#include "runtime/sampling/locator.hpp"

namespace shoal {
namespace {

class LinkWriter {
 public:
  LinkWriter(std::size_t child, std::size_t number, ForeignKey link, RowTimes& times,
             TableLoad& load)
      : child_(child),
        parent_(load.write.schema().node_type(link.parent)),
        number_(number),
        link_(std::move(link)),
        name_(link_name(load.write.schema().node_types[child].name, link_)),
        is_new_(!load.before.find_edge_type(name_)),
        times_(times),
        load_(load),
        write_(load.write) {}

  void write() {
    LoadedRows* rows = times_.loaded(child_);
    if (rows == nullptr && times_.changed(child_).empty() && times_.changed(parent_).empty())
      return;
    write_.read_table(child_);
    write_.read_table(parent_);
    // A load that changes the parents' times must not miss the new link.
    if (const auto& table = type(parent_).table; is_new_ && table)
      write_.change_table(parent_, TableSpec(*table));
    forward_ = write_.link_type(name_);
    backward_ = write_.link_type({name_.destination, "rev_" + name_.relation, name_.source});
    if (rows != nullptr) {
      if (const auto& parents = rows->parents[number_]) write_loaded(*rows, *parents);
    }
    write_retimed();
  }

 private:
  using MaybeKeys = std::vector<std::optional<Key>>;

  struct Edges {
    std::vector<Key> children;
    std::vector<Key> parents;
    std::vector<std::int64_t> child_times;
    std::vector<std::int64_t> parent_times;
  };

  [[nodiscard]] const NodeType& type(std::size_t index) const {
    return write_.schema().node_types[index];
  }

  [[nodiscard]] bool is_deleted(std::size_t table, Key key) const {
    const LoadedRows* rows = times_.loaded(table);
    return rows != nullptr && rows->deleted.contains(key);
  }

  [[nodiscard]] MaybeKeys stored_parents(std::span<const Key> children) const {
    MaybeKeys parents(children.size());
    if (is_new_) return parents;
    const Neighbors found = load_.stored.neighbors({.edge_type = name_.to_string(),
                                                    .keys = {children.begin(), children.end()},
                                                    .outgoing = true});
    const auto offsets = found.offsets.as<std::uint64_t>();
    for (std::size_t i = 0; i < children.size(); ++i) {
      if (offsets[i] < offsets[i + 1]) parents[i] = found.keys.as<Key>()[offsets[i]];
    }
    return parents;
  }

  /// Leads each child from its `old` parent to its `next`, which exists if it has a time.
  void move(std::span<const Key> children, std::span<const std::int64_t> child_times,
            const MaybeKeys& old, const MaybeKeys& next,
            std::span<const RowTimes::Time> parent_times) {
    const RowTimes::Changes& retimed_children = times_.changed(child_);
    const RowTimes::Changes& retimed_parents = times_.changed(parent_);
    Edges removed;
    Edges added;
    for (std::size_t i = 0; i < children.size(); ++i) {
      const RowTimes::Time& parent_time = parent_times[i];
      if (const std::optional<Key>& before = old[i]) {
        if (parent_time && before == next[i] && !retimed_children.contains(children[i]) &&
            !retimed_parents.contains(*before))
          continue;
        if (!is_deleted(parent_, *before)) {
          removed.children.push_back(children[i]);
          removed.parents.push_back(*before);
        }
      }
      if (!parent_time) continue;
      added.children.push_back(children[i]);
      added.parents.push_back(next[i].value_or(0));
      if (!child_times.empty()) added.child_times.push_back(child_times[i]);
      added.parent_times.push_back(*parent_time);
    }
    if (!type(parent_).is_timed_table()) added.parent_times.clear();
    if (!removed.children.empty()) {
      write_.remove_edges(forward_, removed.children, removed.parents);
      write_.remove_edges(backward_, removed.parents, removed.children);
    }
    // RowTimes has shown the write these times, so they need no more checks.
    write_.add_edges(forward_, {added.children, added.parents, {}, added.child_times, {}, true});
    write_.add_edges(backward_, {added.parents, added.children, {}, added.parent_times, {}, true});
  }

  void write_loaded(LoadedRows& rows, const ParentKeys& named) {
    const auto all = rows.keys.all();
    std::uint64_t nulls = 0;
    std::uint64_t dangling = 0;
    std::uint64_t moved = 0;
    std::size_t first_dangling = 0;
    for (std::size_t first = 0; first < all.size(); first += run_rows_max) {
      write_.observer().progress("Linking " + name_.source, first, all.size());
      const auto children = block_at(all, first, run_rows_max);
      MaybeKeys old = stored_parents(children);
      MaybeKeys next(children.size());
      const IdKind kind = type(parent_).id_kind;
      for (std::size_t i = 0; i < next.size(); ++i) next[i] = named.at(first + i, kind);
      const std::vector<RowTimes::Time> parent_times = times_.look_up(parent_, next);
      for (std::size_t i = 0; i < next.size(); ++i) {
        if (!times_.has_link(named, first + i)) old[i].reset();  // It stays as it is.
        moved += old[i] && old[i] != next[i] ? 1 : 0;
        if (named.is_null(first + i)) {
          ++nulls;
        } else if (!parent_times[i] && dangling++ == 0) {
          first_dangling = first + i;
        }
      }
      const std::span<const std::int64_t> times(rows.times);
      move(children, times.empty() ? times : times.subspan(first, children.size()), old, next,
           parent_times);
    }
    rows.report.counts.push_back(
        fmt::format("{} -> {}: {} linked, {} null, {} dangling{}", printable(link_.column),
                    link_.parent, with_commas(all.size() - nulls - dangling), with_commas(nulls),
                    with_commas(dangling), moved > 0 ? ", " + with_commas(moved) + " moved" : ""));
    if (dangling == 0) return;
    rows.report.warnings.push_back(fmt::format(
        "In {} of table {}, first in its row {}, {} names no row of table {}. Such a row gets its "
        "edges when it is loaded again after its parent has arrived.",
        counted(dangling, "row"), quote(name_.source), with_commas(first_dangling + 1),
        quote(link_.column), quote(link_.parent)));
  }

  /// The edges that stay between the same rows, one of which has another time now.
  void write_retimed() {
    std::vector<Key> all;
    for (const auto& change : times_.changed(child_)) all.push_back(change.first);
    for (const auto& edge : times_.children_of_changed(child_, link_)) all.push_back(edge.first);
    std::erase_if(all, [&](Key key) {
      return times_.has_link(child_, number_, key) || is_deleted(child_, key);
    });
    std::ranges::sort(all);
    all.erase(std::ranges::unique(all).begin(), all.end());
    for (std::size_t first = 0; first < all.size(); first += run_rows_max) {
      const auto children = block_at(std::span(all), first, run_rows_max);
      const MaybeKeys parents = stored_parents(children);
      std::vector<std::int64_t> child_times;
      if (type(child_).is_timed_table()) {
        for (const RowTimes::Time& time :
             times_.look_up(child_, MaybeKeys(children.begin(), children.end())))
          child_times.push_back(time.value_or(no_time));
      }
      move(children, child_times, parents, parents, times_.look_up(parent_, parents));
    }
  }

  std::size_t child_;
  std::size_t parent_;
  std::size_t number_;
  ForeignKey link_;
  EdgeTypeName name_;
  bool is_new_;
  RowTimes& times_;
  TableLoad& load_;
  WriteBuilder& write_;
  std::size_t forward_ = 0;
  std::size_t backward_ = 0;
};

}  // namespace

void write_links(RowTimes& times, TableLoad& load) {
  for (std::size_t child = 0; child < load.write.schema().node_types.size(); ++child) {
    const TableSpec table = load.write.schema().node_types[child].table.value_or(TableSpec());
    for (std::size_t number = 0; number < table.links.size(); ++number)
      LinkWriter(child, number, table.links[number], times, load).write();
  }
}

}  // namespace shoal
