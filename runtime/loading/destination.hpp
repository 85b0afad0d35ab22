#pragma once

#include "runtime/loading/node_directory.hpp"

namespace shoal {

/// Where a load's readers put what they read, and what they have to say.
struct Destination {
  WriteBuilder& write;
  NodeDirectory directory;
  /// What a type that was left out is resolved against. One file may add types that would make it
  /// ambiguous for the next.
  Schema types;
  LoadResult report = {};

  void warn(std::string text) {
    if (!text.empty()) report.warnings.push_back(std::move(text));
  }
};

}  // namespace shoal
