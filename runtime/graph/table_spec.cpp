#include "runtime/graph/table_spec.hpp"

#include <algorithm>

#include "runtime/core/error.hpp"
#include "runtime/core/text.hpp"

namespace shoal {

ColumnKind column_kind_named(std::string_view name) {
  return static_cast<ColumnKind>(choose("A column's kind", name, column_kind_names));
}

std::optional<ColumnKind> kind_of_group(std::string_view name) {
  const auto* group = std::ranges::find(column_groups, name, &ColumnGroup::name);
  return group == column_groups.end() ? std::nullopt : std::optional(group->kind);
}

const std::string& Categories::operator[](Code code) const {
  if (static_cast<std::size_t>(code) >= values().size())
    fail(Errc::damaged, "A row has the code {}, which is no category of its column.", code);
  return values()[static_cast<std::size_t>(code)];
}

bool Categories::starts_with(const Categories& other) const {
  const auto theirs = other.values();
  return values_ == other.values_ || (theirs.size() <= values().size() &&
                                      std::ranges::equal(values().first(theirs.size()), theirs));
}

std::string ForeignKey::relation() const {
  std::string name = "f2p_" + column;
  std::ranges::replace(name, ',', '_');
  return name;
}

std::optional<std::size_t> TableSpec::find_link(std::string_view column) const {
  const auto link = std::ranges::find(links, column, &ForeignKey::column);
  return link == links.end() ? std::nullopt : std::optional<std::size_t>(link - links.begin());
}

}  // namespace shoal
