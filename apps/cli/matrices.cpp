#include <fmt/format.h>

#include <functional>
#include <string>

#include "apps/cli/connection.hpp"
#include "apps/cli/job_commands.hpp"
#include "runtime/core/log.hpp"

namespace shoal::cli {
namespace {

std::string describe(const MergeSummary& matrix) {
  return fmt::format("{} x {}, with {} non-zeros", with_commas(matrix.rows),
                     with_commas(matrix.columns), with_commas(matrix.nonzeros));
}

}  // namespace

void merge(const MergeRequest& request) {
  ProgressBar bar;
  const auto merged =
      merge_files(request, {.on_progress = std::bind_front(&ProgressBar::update, &bar)});
  bar.clear();
  if (!merged)
    return fmt::print("No worker has a copy, so the result is {} itself. Nothing was written.\n",
                      printable(request.original.string()));
  fmt::print("Wrote {}: {}.{}\n", printable(request.target.string()), describe(*merged),
             merged->staged_bytes == 0
                 ? ""
                 : fmt::format(" {} waited on disk.", format_bytes(merged->staged_bytes)));
}

void propagate(const PropagateArguments& arguments) {
  const ResultTarget& target = arguments.target;
  Connection graph(arguments, target.feature.empty() ? Access::scan : Access::change);
  const JobResult result = graph.done(shoal::propagate(graph.client, arguments.options, target));
  for (const std::string& warning : result.warnings)
    log(LogLevel::warning, warning + " Its tasks ran elsewhere.");
  const std::string ran_on =
      result.ran_on.empty() ? "" : fmt::format(" Ran on {}.", fmt::join(result.ran_on, ", "));
  if (target.feature.empty()) {
    fmt::print("Wrote {} from version {}: {}.{}\n", printable(target.file.string()), result.version,
               describe(result.matrix), ran_on);
  } else {
    fmt::print("Stored {} as version {}: {}.{}\n", quote(target.feature), result.version,
               describe(result.matrix), ran_on);
  }
}

}  // namespace shoal::cli
