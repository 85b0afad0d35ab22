#include <fmt/core.h>

#include "apps/cli/commands.hpp"
#include "apps/cli/connection.hpp"

namespace shoal::cli {

void compact(const GraphArguments& arguments) {
  Connection graph(arguments, Access::change);
  fmt::print("Compacted version {}.\n", graph.done(graph.client.compact()));
}

void tag(const TagArguments& arguments) {
  Connection graph(arguments, arguments.name ? Access::change : Access::read);
  if (!arguments.name) {
    for (const auto& [name, version] : graph.done(graph.client.tags()))
      fmt::print("{}\t{}\n", printable(name), version);
  } else if (arguments.deletes) {
    graph.client.untag(*arguments.name);
    fmt::print("Removed the tag {}.\n", quote(*arguments.name));
  } else {
    const std::uint64_t version = graph.done(graph.client.tag(*arguments.name));
    fmt::print("Tagged version {} as {}.\n", version, quote(*arguments.name));
  }
}

void check(const GraphArguments& arguments) {
  Connection graph(arguments, Access::read);
  const std::uint64_t bytes = graph.done(graph.client.check());
  fmt::print("Version {} is intact: verified the manifest and {} of columns.\n",
             graph.client.version(), format_bytes(bytes));
}

void backup(const CopyArguments& arguments) {
  Connection graph(arguments, Access::read);
  const std::uint64_t version = graph.done(graph.client.backup(arguments.target));
  fmt::print("Copied version {} to {}.\n", version, printable(arguments.target));
}

void restore(const CopyArguments& arguments) {
  // First, so that a mistake creates no directory.
  const SavedGraph saved = open_saved_graph(arguments.target);
  Connection graph(arguments, Access::create);
  const std::uint64_t version = graph.done(graph.client.restore(saved));
  fmt::print("Restored version {} to {}.\n", version, printable(arguments.graph));
}

void export_files(const CopyArguments& arguments) {
  Connection graph(arguments, Access::read);
  const std::uint64_t version = graph.done(graph.client.export_files(arguments.target));
  fmt::print("Exported version {} to {}. Its load.sh loads the files again.\n", version,
             printable(arguments.target));
}

}  // namespace shoal::cli
