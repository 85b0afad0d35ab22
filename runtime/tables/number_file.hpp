#pragma once

#include "runtime/formats/records.hpp"
#include "runtime/tables/table_source.hpp"

namespace shoal {

/// Rows of numbers with commas between and no header, as OGB keeps them. They are int64 if all of
/// the first batch are integers, and otherwise float32. A row of empty cells is missing.
class NumberFile {
 public:
  NumberFile(const std::filesystem::path& path, const Observer& observer);

  [[nodiscard]] const std::string& name() const { return input_.name(); }

  /// Up to `rows` more, each of the shape [columns].
  [[nodiscard]] ArrayColumn take(std::size_t rows);

  /// Exactly `rows` more. Then, if `is_last`, the file must end.
  [[nodiscard]] ArrayColumn take_exactly(std::size_t rows, bool is_last);

 private:
  void add_cell(std::size_t column, bool is_missing);

  Input input_;
  RecordReader reader_;
  std::size_t width_ = 0;
  bool has_reals_ = false;
  std::uint64_t rows_ = 0;  // In earlier batches.
  std::vector<std::int64_t> integers_;
  std::vector<float> reals_;
};

}  // namespace shoal
