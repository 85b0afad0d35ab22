#include "runtime/core/nearest_name.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "runtime/core/text.hpp"

namespace shoal {
namespace {

constexpr std::size_t slips_max = 3;
constexpr std::size_t letters_per_slip = 3;
constexpr std::size_t compared_bytes_max = 1024;

/// Only the first difference branches, so this takes at most 4^slips passes.
bool is_within(std::string_view one, std::string_view other, std::size_t slips) {
  if (std::max(one.size(), other.size()) - std::min(one.size(), other.size()) > slips) return false;
  const auto same = static_cast<std::size_t>(std::ranges::mismatch(one, other).in1 - one.begin());
  one.remove_prefix(same);
  other.remove_prefix(same);
  if (one.empty() || other.empty()) return true;
  if (slips == 0) return false;
  const auto skipping = [&](std::size_t of_one, std::size_t of_other) {
    return is_within(one.substr(of_one), other.substr(of_other), slips - 1);
  };
  const bool is_swap =
      one.size() > 1 && other.size() > 1 && one[0] == other[1] && one[1] == other[0];
  return skipping(1, 1) || skipping(1, 0) || skipping(0, 1) || (is_swap && skipping(2, 2));
}

/// Less is nearer. Both are in lower case.
std::optional<std::size_t> remoteness(std::string_view wrong, std::string_view name) {
  const std::size_t letters = wrong.size() - std::min(wrong.find_first_not_of('-'), wrong.size());
  // One letter is no misspelling of another.
  const std::size_t allowed =
      std::min(std::clamp<std::size_t>(letters / letters_per_slip, 1, slips_max),
               std::max(wrong.size(), name.size()) - 1);
  for (std::size_t slips = 0; slips <= allowed; ++slips) {
    if (is_within(wrong, name, slips)) return slips;
  }
  if (letters < letters_per_slip || name.find(wrong) == std::string_view::npos) return std::nullopt;
  return slips_max + name.size();
}

}  // namespace

std::string did_you_mean(std::string_view wrong, std::span<const std::string_view> names) {
  const auto is_compared = [](std::string_view name) {
    return !name.empty() && name.size() <= compared_bytes_max;
  };
  if (!is_compared(wrong)) return "";
  const std::string lower = lowercase(wrong);
  std::optional<std::size_t> least;
  std::string_view nearest;
  for (const std::string_view name : names) {
    if (!is_compared(name) || name == wrong) continue;
    if (const auto own = remoteness(lower, lowercase(name)); own && (!least || own < least)) {
      least = own;
      nearest = name;
    }
  }
  return least ? fmt::format(" Did you mean {}?", quote(nearest)) : "";
}

std::string did_you_mean(std::string_view wrong, std::span<const std::string> names) {
  return did_you_mean(wrong, std::vector<std::string_view>(names.begin(), names.end()));
}

std::string offer_names(std::string_view wrong, std::span<const std::string> names) {
  return fmt::format("It has {}.{}", quote_list({names.begin(), names.end()}),
                     did_you_mean(wrong, names));
}

}  // namespace shoal
