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

std::string path_of(const LoadSource& source) { return std::get<fs::path>(source).string(); }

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
  const auto& [edges, nodes, features, options, row_ids] = arguments.request;
  for (const LoadSource& source : edges) add("edges", path_of(source));
  for (const LoadSource& source : nodes) add("nodes", path_of(source));
  for (const auto& [name, matrix] : features) add("feature", name + "=" + path_of(matrix));
  if (row_ids) add("row_ids", path_of(*row_ids));
  // Taken apart, so that a new option does not compile until it is passed on.
  const auto& [type, undirected, reverse, dry_run, skip_empty, src, dst, weight, time, relation, id,
               label, ids, declare, memory, encoding, separator, decimal, dates, time_scale,
               first_id, header, quotes, comments] = options;
  for (const auto& [name, value] :
       std::initializer_list<std::pair<const char*, std::string>>{{"type", type},
                                                                  {"src", src},
                                                                  {"dst", dst},
                                                                  {"weight", weight},
                                                                  {"time", time},
                                                                  {"relation", relation},
                                                                  {"id", id},
                                                                  {"label", label},
                                                                  {"ids", ids},
                                                                  {"memory", memory},
                                                                  {"encoding", encoding},
                                                                  {"separator", separator},
                                                                  {"decimal", decimal},
                                                                  {"dates", dates},
                                                                  {"time_scale", time_scale},
                                                                  {"first_id", first_id}}) {
    if (!value.empty()) add(name, value);
  }
  for (const std::string& declaration : declare) add("declare", declaration);
  add("undirected", undirected);
  add("reverse", reverse);
  add("dry_run", dry_run);
  add("skip_empty", skip_empty);
  if (quotes) add("quotes", *quotes);
  if (header) add("header", *header);
  if (comments) add("comments", *comments);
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

}  // namespace

void load_in_python_if_needed(const LoadArguments& arguments) {
  const LoadRequest& request = arguments.request;
  std::vector<LoadSource> sources = request.edges;
  sources.insert(sources.end(), request.nodes.begin(), request.nodes.end());
  if (request.row_ids) sources.push_back(*request.row_ids);
  const std::size_t tables = sources.size();
  for (const FeatureFile& feature : request.features) sources.push_back(feature.matrix);
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const std::string path = path_of(sources[i]);
    const std::string_view format = foreign_format_at(path);
    if (format.empty() || (format == "a NumPy array" && i >= tables)) continue;
    const std::string need = fmt::format("{} is {}, which is read through Shoal's Python package",
                                         printable(path), format);
    std::vector<std::string> words = settings_of(arguments);
    words.insert(words.begin(), {own_python(), "-c", launcher, need});
    std::vector<char*> pointers;
    pointers.reserve(words.size() + 1);
    for (std::string& word : words) pointers.push_back(word.data());
    pointers.push_back(nullptr);
    execvp(pointers[0], pointers.data());
    fail(Errc::unsupported, "{}, but there is no python3. Install both, or save it as CSV.", need);
  }
}

}  // namespace shoal::cli
