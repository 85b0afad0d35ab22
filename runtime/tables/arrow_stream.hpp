#pragma once

#include <memory>
#include <span>

#include "runtime/formats/arrow_abi.hpp"
#include "runtime/tables/table_source.hpp"

namespace shoal {

/// Reads a stream of Arrow's C interface as the batches of an ArraySource. They may outlive it.
/// Use it from one thread at a time.
class ArrowStream {
 public:
  /// Takes over `stream`, and leaves it marked as released. Errors count rows from `first_row`.
  ArrowStream(std::string_view name, ArrowArrayStream& stream, std::uint64_t first_row = 0);

  /// Of the columns. Throws unless this is a table, which is a stream of structs.
  [[nodiscard]] std::vector<std::string> names() const;
  /// The value of `key` in the schema's metadata, or nothing.
  [[nodiscard]] std::string_view metadata(std::string_view key) const;

  /// The next rows of the columns at these places in names(); no columns at the end. The first
  /// call gives columns even if there are no rows. Other columns are never looked at, so they may
  /// be of any type. However large the producer's arrays are, a batch is of bounded size.
  [[nodiscard]] std::vector<ArrayColumn> next_batch(std::span<const std::size_t> columns);

  /// All of a stream that is one column in one piece.
  [[nodiscard]] ArrayColumn only_column(const std::string& name);

 private:
  /// False at the end.
  bool find_rows();
  void check(int status) const;

  std::string name_;
  std::shared_ptr<ArrowArrayStream> stream_;
  std::shared_ptr<ArrowSchema> schema_;
  std::shared_ptr<ArrowArray> array_;
  std::int64_t taken_ = 0;  // Of the array.
  std::uint64_t row_;
  bool has_begun_ = false;
  bool has_ended_ = false;
};

}  // namespace shoal
