#include "runtime/graph/table_spec.hpp"

#include <algorithm>

#include "runtime/core/error.hpp"
#include "runtime/core/text.hpp"
#include "runtime/graph/key.hpp"

namespace shoal {
namespace {

constexpr std::string_view erased_prefix = "[erased ";

}  // namespace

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

std::string Categories::erased(std::string_view value) {
  return fmt::format("{}{:08x}]", erased_prefix, static_cast<std::uint32_t>(key_of(value)));
}

bool Categories::is_erased(std::string_view value) {
  return value.starts_with(erased_prefix) && value.size() == erased_prefix.size() + 9;
}

std::optional<Categories> Categories::merged(const Categories& other) const {
  if (values_ == other.values_) return *this;
  const auto ours = values();
  const auto theirs = other.values();
  std::vector<std::string> all;  // Copied only if `other` adds a value, which few writes do.
  for (std::size_t code = 0; code < theirs.size(); ++code) {
    if (code < ours.size()) {
      if (ours[code] == theirs[code] || erased(ours[code]) == theirs[code]) continue;
      if (ours[code] != erased(theirs[code])) return std::nullopt;
    }
    if (all.empty()) {
      all.assign(ours.begin(), ours.end());
      all.resize(std::max(ours.size(), theirs.size()));
    }
    all[code] = theirs[code];
  }
  if (all.empty()) return *this;
  return Categories(std::move(all));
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
