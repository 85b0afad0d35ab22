#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/formats/load_options.hpp"
#include "runtime/graph/write_builder.hpp"

namespace shoal {

struct FeatureFile {
  std::string name;
  std::filesystem::path path;
};

/// Files that together make one write.
struct LoadRequest {
  std::vector<std::filesystem::path> edges = {};
  std::vector<std::filesystem::path> nodes = {};
  std::vector<FeatureFile> features = {};
  LoadOptions options = {};
};

/// Reads the files into `write`, and returns a line for each that says how it was read.
/// An error gives the file, the line and the cause.
std::vector<std::string> load_files(const LoadRequest& request, WriteBuilder& write);

}  // namespace shoal
