#include "runtime/relational/resolve_tables.hpp"

#include <fmt/format.h>

#include <map>

#include "runtime/core/nearest_name.hpp"
#include "runtime/relational/column_plans.hpp"
#include "runtime/relational/names.hpp"

namespace shoal {
namespace {

const std::string& name_of_source(const NamedTable& source) { return source.declared.name; }

[[noreturn]] void refuse_change(const std::string& table, std::string_view what,
                                const std::string& was) {
  fail(Errc::invalid_argument,
       "Table {} was loaded with {} as its {}, which cannot change. Leave that out, or load the "
       "tables into a new graph.",
       quote(table), was.empty() ? "none" : quote(was), what);
}

std::string joined_names(const std::vector<std::string>& names) {
  return fmt::format("{}", fmt::join(names, ","));
}

void resolve_kinds(const TablePlan& plan, ResolvedTable& table) {
  constexpr std::array<std::string_view, 7> kinds{"numerical", "categorical", "timestamp", "list",
                                                  "text",      "embedding",   ignored_kind};
  std::vector<std::string>& ignored = table.spec.ignored;
  for (const auto& [column, kind] : plan.kinds) {
    std::ignore = choose(fmt::format("The kind of column {}", quote(column)), kind, kinds);
    std::erase(ignored, column);
    if (kind == ignored_kind) {
      ignored.push_back(column);
    } else {
      table.kinds.emplace_back(column, kind);
    }
  }
}

class Resolver {
 public:
  Resolver(std::span<const NamedTable> sources, std::span<const TablePlan> plans, bool is_complete,
           const Schema& graph)
      : is_complete_(is_complete), graph_(graph) {
    std::map<std::size_t, const TablePlan*> given;
    for (const TablePlan& plan : plans) {
      if (const auto source = find_name(sources, plan.name, name_of_source)) {
        if (!given.emplace(*source, &plan).second)
          fail(Errc::invalid_argument, "Table {} is spelled in two ways. Use one.",
               quote(plan.name));
      } else if (find_table_named(graph, plan.name) == nullptr) {
        unused_.push_back(plan.name);
      }
    }
    for (std::size_t i = 0; i < sources.size(); ++i) {
      const TablePlan& declared = sources[i].declared;
      if (is_complete && !given.contains(i)) continue;
      plans_.push_back(given.contains(i) ? *given[i] : TablePlan{declared.name});
      const auto known = graph.find_node_type(plans_.back().name);
      const NodeType* stored =
          known ? &graph.node_types[*known] : find_table_named(graph, declared.name);
      const bool is_other =
          stored == nullptr || std::ranges::count(sources, stored->name, name_of_source) > 0;
      tables_.push_back({&sources[i], known || is_other ? plans_.back().name : stored->name});
    }
    if (unused_.empty()) return;
    std::vector<std::string> names;
    std::ranges::transform(sources, back_inserter(names), name_of_source);
    fail(Errc::unknown_type, "There is no table {} to load. There are {}.{}", quote(unused_[0]),
         quote_list(names), did_you_mean(unused_[0], names));
  }

  std::vector<ResolvedTable> resolve() && {
    for (std::size_t i = 0; i < tables_.size(); ++i) resolve_key_and_time(plans_[i], tables_[i]);
    for (std::size_t i = 0; i < tables_.size(); ++i) resolve_links(plans_[i], tables_[i]);
    while (std::ranges::any_of(tables_, [&](ResolvedTable& each) { return inherit_time(each); })) {
    }
    std::vector<ResolvedTable> ordered;
    std::vector<bool> is_seen(tables_.size());
    for (std::size_t i = 0; i < tables_.size(); ++i) {
      if (!tables_[i].spec.key.empty()) put_in_order(i, is_seen, ordered);
    }
    // A row with no key is known by its values, which include its parents' keys.
    for (std::size_t i = 0; i < tables_.size(); ++i) put_in_order(i, is_seen, ordered);
    return ordered;
  }

 private:
  [[nodiscard]] const NodeType* stored(const ResolvedTable& table) const {
    const auto type = graph_.find_node_type(table.name);
    return type && graph_.node_types[*type].table ? &graph_.node_types[*type] : nullptr;
  }

  void resolve_key_and_time(const TablePlan& plan, ResolvedTable& table) const {
    const TablePlan declared = is_complete_ ? TablePlan() : table.source->declared;
    TableSpec& spec = table.spec;
    table.has_time_been_said = plan.time || declared.time;
    if (const NodeType* nodes = stored(table); nodes != nullptr && nodes->table) {
      spec = *nodes->table;
      if (plan.key && lowercase(joined_names(*plan.key)) != lowercase(joined_names(spec.key)))
        refuse_change(table.name, "key", joined_names(spec.key));
      if (plan.time && lowercase(*plan.time) != lowercase(spec.time))
        refuse_change(table.name, "time", spec.time);
    } else {
      spec.key = plan.key.value_or(declared.key.value_or(spec.key));
      spec.time = plan.time.value_or(declared.time.value_or(""));
    }
    resolve_kinds(plan, table);
  }

  /// A table of the load or of the graph, and its key.
  [[nodiscard]] std::optional<std::pair<std::string, std::vector<std::string>>> parent_named(
      const std::string& name) const {
    const auto loaded = find_name(tables_, name, &ResolvedTable::name);
    if (loaded) return std::pair(tables_[*loaded].name, tables_[*loaded].spec.key);
    const NodeType* nodes = find_table_named(graph_, name);
    if (nodes == nullptr || !nodes->table) return std::nullopt;
    return std::pair(nodes->name, nodes->table->key);
  }

  void add_link(const ForeignKey& link, bool is_declared, ResolvedTable& table) const {
    TableSpec& spec = table.spec;
    const auto known = find_name(spec.links, link.column, &ForeignKey::column);
    const auto parent = parent_named(link.parent);
    if (known && !is_declared && (!parent || parent->first != spec.links[*known].parent))
      refuse_change(table.name, "parent of " + quote(link.column), spec.links[*known].parent);
    if (known || link.parent.empty()) return;
    const NodeType* nodes = stored(table);
    const bool is_value =
        nodes != nullptr && find_name(nodes->features.items, link.column, &Feature::name);
    if (is_declared && (is_value || (parent && find_name(spec.ignored, link.column)))) return;
    if (is_declared && (!parent || parent->second.empty())) {
      table.left_out.push_back(link.column);
      table.warnings.push_back(fmt::format(
          "Column {} of table {} was left out, because its parent {} is not loaded with a key.",
          quote(link.column), quote(table.name), quote(link.parent)));
      return;
    }
    const std::string place =
        fmt::format("Column {} of table {}", quote(link.column), quote(table.name));
    if (!parent) {
      std::vector<std::string_view> names;
      std::ranges::transform(tables_, back_inserter(names), &ResolvedTable::name);
      for (const NodeType& type : graph_.node_types) {
        if (type.table) names.emplace_back(type.name);
      }
      fail(Errc::unknown_type, "{} refers to {}, which is no table of this load or of the graph.{}",
           place, quote(link.parent), did_you_mean(link.parent, names));
    }
    const auto& key = parent->second;
    if (key.empty()) {
      fail(Errc::invalid_argument, "{} refers to table {}, which has no key. Give it one.", place,
           quote(parent->first));
    }
    if (key.size() > 1 &&
        std::cmp_not_equal(std::ranges::count(link.column, ',') + 1, key.size())) {
      fail(Errc::invalid_argument, "{} refers to table {}, whose key is {}. Name as many columns.",
           place, quote(parent->first), quote_list(key));
    }
    if (is_value) {
      fail(Errc::type_mismatch,
           "{} was loaded as values. To make it a link, call drop_feature first.", place);
    }
    spec.links.push_back({link.column, parent->first});
  }

  void resolve_links(const TablePlan& plan, ResolvedTable& table) const {
    for (const ForeignKey& link : plan.links) add_link(link, false, table);
    for (const ForeignKey& link : table.source->declared.links) {
      if (!is_complete_ && !find_name(plan.links, link.column, &ForeignKey::column))
        add_link(link, true, table);
    }
    TableSpec& spec = table.spec;
    if (const auto link = find_name(spec.links, spec.time, &ForeignKey::column))
      spec.time = spec.links[*link].column;
  }

  [[nodiscard]] bool is_timed(const std::string& name) const {
    const auto loaded = std::ranges::find(tables_, name, &ResolvedTable::name);
    if (loaded != tables_.end()) return loaded->spec.is_timed();
    return graph_.node_types[graph_.node_type(name)].is_timed_table();
  }

  /// With no time, rows such as an invoice's lines would be reached before their invoice. A table
  /// that timed rows refer to, such as one of customers, is no part of its parents, and is left.
  bool inherit_time(ResolvedTable& table) const {
    TableSpec& spec = table.spec;
    if (spec.is_timed() || table.has_time_been_said || stored(table) != nullptr) return false;
    const auto link = std::ranges::find_if(
        spec.links, [&](const ForeignKey& each) { return is_timed(each.parent); });
    const auto has_timed_children = [&](const ResolvedTable& other) {
      return other.spec.is_timed() &&
             std::ranges::count(other.spec.links, table.name, &ForeignKey::parent) > 0;
    };
    if (link == spec.links.end() || std::ranges::any_of(tables_, has_timed_children)) return false;
    spec.time = link->column;
    table.warnings.push_back(fmt::format(
        "Table {0} has no time, which leaks the future, so each row got that of its parent in {1}. "
        "To choose for yourself, give {0} a time in its first load: a column, a link such as {2}, "
        "or None.",
        quote(table.name), quote(link->parent), quote(link->column)));
    return true;
  }

  void put_in_order(std::size_t table, std::vector<bool>& is_seen,
                    std::vector<ResolvedTable>& ordered) const {
    if (is_seen[table]) return;
    is_seen[table] = true;
    for (const ForeignKey& link : tables_[table].spec.links) {
      const auto parent = std::ranges::find(tables_, link.parent, &ResolvedTable::name);
      if (parent != tables_.end())
        put_in_order(static_cast<std::size_t>(parent - tables_.begin()), is_seen, ordered);
    }
    ordered.push_back(tables_[table]);
  }

  bool is_complete_;
  const Schema& graph_;
  std::vector<ResolvedTable> tables_;
  std::vector<TablePlan> plans_;  // One for each of those.
  std::vector<std::string> unused_;
};

}  // namespace

const NodeType* find_table_named(const Schema& graph, const std::string& name) {
  const auto type = find_name(graph.node_types, name, &NodeType::name);
  return type && graph.node_types[*type].table ? &graph.node_types[*type] : nullptr;
}

std::vector<ResolvedTable> resolve_tables(std::span<const NamedTable> sources,
                                          std::span<const TablePlan> plans, bool is_complete,
                                          const Schema& graph) {
  return Resolver(sources, plans, is_complete, graph).resolve();
}

}  // namespace shoal
