#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "runtime/core/array.hpp"
#include "runtime/formats/input.hpp"

namespace shoal {

/// How to read files. Each member is the flag of the same name in docs/loading.md.
/// What is left empty is worked out from the file.
struct LoadOptions {
  std::string type = {};
  bool undirected = false;
  bool reverse = false;
  bool dry_run = false;
  bool skip_empty = false;

  // Columns: a header name, a position from 1, or "none".
  std::string src = {};
  std::string dst = {};
  std::string weight = {};
  std::string time = {};
  std::string relation = {};
  std::string id = {};
  std::string label = {};

  std::string ids = {};                   ///< The id kind of new node types.
  std::vector<std::string> declare = {};  ///< Features' types, such as "x=float32[100]".
  std::string memory = {};
  std::string encoding = {};
  std::string separator = {};
  std::string decimal = {};
  std::string dates = {};
  std::string time_scale = {};
  std::string first_id = {};
  std::optional<bool> header = {};
  std::optional<bool> quotes = {};
  std::optional<std::string> comments = {};  ///< The characters that start a comment line.

  /// For the Python binding, and for the command line's hand-over to it.
  static void for_each_member(const auto& visit) {
    visit("type", &LoadOptions::type);
    visit("undirected", &LoadOptions::undirected);
    visit("reverse", &LoadOptions::reverse);
    visit("dry_run", &LoadOptions::dry_run);
    visit("skip_empty", &LoadOptions::skip_empty);
    visit("src", &LoadOptions::src);
    visit("dst", &LoadOptions::dst);
    visit("weight", &LoadOptions::weight);
    visit("time", &LoadOptions::time);
    visit("relation", &LoadOptions::relation);
    visit("id", &LoadOptions::id);
    visit("label", &LoadOptions::label);
    visit("ids", &LoadOptions::ids);
    visit("declare", &LoadOptions::declare);
    visit("memory", &LoadOptions::memory);
    visit("encoding", &LoadOptions::encoding);
    visit("separator", &LoadOptions::separator);
    visit("decimal", &LoadOptions::decimal);
    visit("dates", &LoadOptions::dates);
    visit("time_scale", &LoadOptions::time_scale);
    visit("first_id", &LoadOptions::first_id);
    visit("header", &LoadOptions::header);
    visit("quotes", &LoadOptions::quotes);
    visit("comments", &LoadOptions::comments);
  }
};

/// Some rows of one column of an ArraySource.
struct ArrayColumn {
  std::string name;
  Array values;
  Buffer missing = {};                  ///< A byte a row, or empty if every row has a value.
  bool is_unsigned = false;             ///< The int64 values are the bits of uint64 ones.
  std::optional<int> time_digits = {};  ///< They count 10^-digits seconds since 1970.
};

/// A table that is typed already, and comes in batches of rows.
struct ArraySource {
  std::string name;
  /// No columns at the end. The first batch may have no rows; it fixes their names and types.
  std::function<std::vector<ArrayColumn>()> next_batch;
  std::string type = {};  ///< If set, it takes the place of LoadOptions::type.
};

/// A file, a directory of parts, "-" for standard input, or arrays.
using LoadSource = std::variant<SourceFile, ArraySource>;

}  // namespace shoal
