#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/formats/load.hpp"

// The verbs of the `shoal` program. Each prints its result, or throws an Error.

namespace shoal::cli {

struct GraphArguments {
  std::string graph;
  std::size_t threads = 0;
};

struct LoadArguments : GraphArguments {
  LoadRequest request;
};

struct InfoArguments : GraphArguments {
  bool json = false;
};

struct SampleArguments : InfoArguments {
  std::vector<std::string> seeds;
  std::vector<std::int32_t> fanout;
  std::string type;
  bool weighted = false;
  bool replace = false;
  std::optional<std::uint64_t> seed;
};

struct CopyArguments : GraphArguments {
  std::string target;
};

void demo();
void load(const LoadArguments& arguments);
void info(const InfoArguments& arguments);
void sample(const SampleArguments& arguments);
void check(const GraphArguments& arguments);
void backup(const CopyArguments& arguments);
void export_files(const CopyArguments& arguments);

}  // namespace shoal::cli
