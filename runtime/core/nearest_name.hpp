#pragma once

#include <span>
#include <string>
#include <string_view>

namespace shoal {

/// The end of an error about a wrong name: ` Did you mean "user"?`, or nothing if no name is near.
///
/// The nearest takes the fewest slips, whatever the case: a letter added, lost or changed, or two
/// swapped. One slip in three letters is allowed, and three at most. Failing that, it is the
/// shortest name that contains `wrong`. The time is linear in the number of names, however long.
[[nodiscard]] std::string did_you_mean(std::string_view wrong,
                                       std::span<const std::string_view> names);
[[nodiscard]] std::string did_you_mean(std::string_view wrong, std::span<const std::string> names);

/// The same after a list of the names: `It has "user", "movie". Did you mean "user"?`
[[nodiscard]] std::string offer_names(std::string_view wrong, std::span<const std::string> names);

}  // namespace shoal
