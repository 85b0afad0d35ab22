#include "apps/cli/load_in_python.hpp"

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <string>
#include <vector>

#include "runtime/core/error.hpp"
#include "runtime/core/text.hpp"
#include "runtime/formats/foreign_format.hpp"

namespace shoal::cli {
namespace {

namespace fs = std::filesystem;

/// That of the environment which this program was installed into. A wheel's launcher keeps its
/// name.
std::string own_python() {
  const fs::path called = program_invocation_name;
  const fs::path program = called.has_parent_path() ? called : "/proc/self/exe";
  const fs::path beside = weakly_canonical(program).parent_path() / "python3";
  return exists(beside) ? beside.string() : "python3";
}

std::string path_of(const LoadSource& source) { return std::get<SourceFile>(source).path.string(); }

/// NAME=VALUE for each setting, as shoal/_load_command.py reads them.
std::vector<std::string> settings_of(const LoadArguments& arguments) {
  std::vector<std::string> settings;
  const auto add = [&](std::string_view name, const auto& value) {
    settings.push_back(fmt::format("{}={}", name, value));
  };
  add("graph", arguments.graph);
  add("threads", arguments.threads);
  add("timeout", arguments.timeout);
  add("tls", arguments.tls);
  add("config", arguments.config.string());
  add("tables", arguments.tables);
  add("schema", arguments.schema);
  add("mode", arguments.mode);
  const auto& [edges, nodes, features, options, row_ids] = arguments.request;
  for (const LoadSource& source : edges) add("edges", path_of(source));
  for (const LoadSource& source : nodes) add("nodes", path_of(source));
  for (const auto& [name, matrix] : features) add("feature", name + "=" + path_of(matrix));
  if (row_ids) add("row_ids", path_of(*row_ids));
  LoadOptions::for_each_member([&]<class Type>(const char* name, Type LoadOptions::* member) {
    const Type& value = arguments.request.options.*member;
    if constexpr (std::is_same_v<Type, std::vector<std::string>>) {
      for (const std::string& each : value) add(name, each);
    } else if constexpr (requires { value.has_value(); }) {
      if (value) add(name, *value);
    } else {
      add(name, value);
    }
  });
  return settings;
}

// The first entry of the path is the working directory, whose files must not be imported.
// A load does no linear algebra, and OpenBLAS's threads would spin beside it.
constexpr const char* launcher = R"(import os, sys
del sys.path[0]
os.environ["OPENBLAS_NUM_THREADS"] = "1"
try:
    from shoal._load_command import main
except ImportError as error:
    sys.exit(f"{sys.argv[1]}, but {sys.executable} cannot import it ({error}). [unsupported]")
main(sys.argv[2:])
)";

[[noreturn]] void hand_over(const LoadArguments& arguments, const std::string& need) {
  std::vector<std::string> words = settings_of(arguments);
  words.insert(words.begin(), {own_python(), "-c", launcher, need});
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  execvp(pointers[0], pointers.data());
  fail(Errc::unsupported, "{}, but there is no python3. Install both{}.", need,
       arguments.tables.empty() ? ", or save it as CSV" : "");
}

}  // namespace

void load_in_python_if_needed(const LoadArguments& arguments) {
  if (!arguments.tables.empty())
    hand_over(arguments, "Tables are read through Shoal's Python package");
  const LoadRequest& request = arguments.request;
  std::vector<LoadSource> sources = request.edges;
  sources.insert(sources.end(), request.nodes.begin(), request.nodes.end());
  if (request.row_ids) sources.push_back(*request.row_ids);
  const std::size_t tables = sources.size();
  for (const FeatureFile& feature : request.features) sources.push_back(feature.matrix);
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const std::string path = path_of(sources[i]);
    const ForeignFormat format = foreign_format_at(path);
    if (format == ForeignFormat::none || (format == ForeignFormat::numpy_array && i >= tables))
      continue;
    hand_over(arguments, fmt::format("{} is {}, which is read through Shoal's Python package",
                                     printable(path), name_of(format)));
  }
}

}  // namespace shoal::cli
