#pragma once

#include <optional>
#include <string>
#include <vector>

namespace shoal {

/// How to read files. Each member is the flag of the same name in docs/loading.md.
/// What is left empty is worked out from the file.
struct LoadOptions {
  std::string type = {};
  bool undirected = false;
  bool reverse = false;

  // Columns: a header name, a position from 1, or "none".
  std::string src = {};
  std::string dst = {};
  std::string weight = {};
  std::string time = {};
  std::string relation = {};
  std::string id = {};

  std::string ids = {};                   ///< The id kind of new node types.
  std::vector<std::string> declare = {};  ///< Features' types, such as "x=float32[100]".
  std::string memory = {};
  std::string separator = {};
  std::string decimal = {};
  std::optional<bool> header = {};
  std::optional<std::string> comments = {};  ///< The characters that start a comment line.
};

}  // namespace shoal
