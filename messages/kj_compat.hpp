#pragma once

// In C++20, clang finds a comparison in Cap'n Proto 0.9's blob.h ambiguous unless this overload
// is declared first. The build includes this header ahead of every file that uses the schemas.

#include <kj/string.h>

namespace kj {

inline bool operator==(const char* left, const StringPtr& right) {
  return right.operator==(StringPtr(left));
}

}  // namespace kj
