#include "runtime/matrix_files/merge_files.hpp"

#include <algorithm>

#include "runtime/core/log.hpp"
#include "runtime/core/machine.hpp"
#include "runtime/core/numbers.hpp"
#include "runtime/core/text.hpp"
#include "runtime/matrix_files/matrix_file.hpp"
#include "runtime/matrix_files/matrix_writer.hpp"
#include "runtime/matrix_files/stored_block.hpp"

namespace shoal {
namespace {

std::vector<MatrixFile> open_parts(const MergeRequest& request, const Observer& observer) {
  std::vector<MatrixFile> parts;
  for (const std::filesystem::path& path : request.parts) {
    observer.poll();
    observer.progress("Opening parts", parts.size(), request.parts.size());
    std::error_code missing;
    if (path.empty() || equivalent(path, request.original, missing)) continue;
    parts.push_back(MatrixFile::open(path, request.header, observer));
  }
  // Sums round by their order, which must not be that in which the parts happen to be listed.
  if (request.accumulate) std::ranges::sort(parts, {}, &MatrixFile::path);
  return parts;
}

MatrixTarget target_for(const MergeRequest& request, const MatrixFile& model, bool all_float32,
                        std::uint64_t memory_bytes) {
  MatrixTarget target = MatrixTarget::choose(request.target, request.format, model.format);
  target.block_size = request.block_size.value_or(
      model.block_size <= block_size_max ? model.block_size : default_block_size);
  const std::uint64_t side = std::min(target.block_size, block_size_max);
  const std::uint64_t at_work =
      6 * sizeof(double) * std::min(side, model.rows) * std::min(side, model.columns);
  if (target.format == MatrixFormat::binary && side > default_block_size &&
      at_work > memory_bytes) {
    log(LogLevel::warning, fmt::format("Dense blocks of {} rows may take {}, which is over the "
                                       "memory budget. A smaller --block-size would not",
                                       side, format_bytes(at_work)));
  }
  if (all_float32 && !request.accumulate) target.dtype = DType::float32;
  return target;
}

}  // namespace

std::optional<MergeSummary> merge_matrix_files(const MergeRequest& request,
                                               MergeSettings settings) {
  const Observer observer = settings.observer;
  MergeRules rules{request.accumulate, conflict_rule_named(request.on_conflict)};
  if (rules.accumulate && rules.on_conflict != OnConflict::error) {
    fail(Errc::invalid_argument,
         "Nothing conflicts when accumulating, so leave out the rule for conflicts.");
  }
  settings.spill.memory_bytes = request.memory.empty() ? default_budget(default_merge_bytes)
                                                       : parse_byte_size(request.memory);
  std::vector<MatrixFile> files = open_parts(request, observer);
  rules.parts = files.size();
  const bool has_original = !request.original.empty();
  if (has_original)
    files.insert(files.begin(), MatrixFile::open(request.original, request.header, observer));
  if (files.empty()) fail(Errc::invalid_argument, "Name at least one part to merge.");
  if (rules.parts == 0) return std::nullopt;

  const MatrixFile& model = files[0];
  for (const MatrixFile& file : files) {
    if (file.rows == model.rows && file.columns == model.columns) continue;
    fail(Errc::bad_format,
         "{} is {} x {}, but {} is {} x {}. Each part is a copy of the whole matrix.", file.name(),
         file.rows, file.columns, model.name(), model.rows, model.columns);
  }
  const std::uint64_t first_part = has_original ? MergeRules::original : 1;
  rules.name_of = [&](std::uint64_t part) { return files[part - first_part].name(); };
  rules.sums_repeats = [&](std::uint64_t part) {
    return files[part - first_part].format == MatrixFormat::mm;
  };
  rules.fetch = fetch_stored;
  rules.verify = [&] { std::ranges::for_each(files, &MatrixFile::verify); };

  const MatrixTarget target =
      target_for(request, model, std::ranges::all_of(files, &MatrixFile::is_float32),
                 settings.spill.memory_bytes);
  settings.spill.directory = target.directory();
  const auto sink = write_matrix(target, model.rows, model.columns);
  MatrixMerge merge(*sink, std::move(rules), std::move(settings));
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (files.size() > 1) observer.progress("Reading parts", i, files.size());
    Cutter part = merge.source(first_part + i);
    files[i].read(part, {observer.on_poll}, has_original && i == 0);
  }
  return merge.finish();
}

}  // namespace shoal
