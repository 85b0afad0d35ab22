#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/core/file.hpp"

namespace shoal {

// Hadoop's SequenceFile, as SystemDS uses it: each record is a row, a column and a cell or a block.

inline constexpr std::string_view sequence_file_magic = "SEQ";
inline constexpr std::size_t record_head_bytes = 24;

[[nodiscard]] std::string sequence_file_header(bool holds_cells);

/// May stand between any two records of a file with that header.
[[nodiscard]] std::string sequence_file_sync();

/// Writes what comes before a value, and returns the place for that. Indices count from 0.
char* store_record_head(char* to, std::uint64_t row, std::uint64_t column, std::size_t value_bytes);

/// Walks the records, and reads of their values only what is asked for.
class SequenceReader {
 public:
  struct Record {
    std::uint64_t start = 0;
    std::int64_t row = 0;  ///< These count from 1, and are not checked.
    std::int64_t column = 0;
    std::uint64_t value_offset = 0;
    std::uint64_t value_bytes = 0;  ///< They are all in the file.
  };

  /// Reads the header.
  explicit SequenceReader(const std::filesystem::path& path);

  [[nodiscard]] bool holds_cells() const { return holds_cells_; }
  [[nodiscard]] std::optional<Record> next();

  /// Valid until the next call.
  [[nodiscard]] std::string_view bytes_at(std::uint64_t offset, std::uint64_t count);

  /// Such as "part-0, byte 126".
  [[nodiscard]] std::string place(std::uint64_t offset) const;

 private:
  [[nodiscard]] std::string_view take(std::uint64_t count);
  [[nodiscard]] std::string take_class();

  File file_;
  std::uint64_t size_;
  std::uint64_t next_ = 0;
  std::uint64_t buffered_from_ = 0;
  std::string buffered_;
  std::string sync_;
  bool holds_cells_ = false;
};

}  // namespace shoal
