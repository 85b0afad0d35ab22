#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "runtime/core/column.hpp"
#include "runtime/core/control.hpp"

namespace shoal {

/// Takes the new columns of one write. Destroying it before finish() leaves nothing behind.
class SegmentWriter {
 public:
  virtual ~SegmentWriter() = default;

  /// Stores a copy of a column that is not empty. The copy can be read only after finish().
  /// Thread-safe.
  [[nodiscard]] virtual Column append(const Column& source, Control& control) = 0;

  [[nodiscard]] virtual bool is_file() const = 0;

  /// Makes every column readable and, in a file, durable.
  virtual void finish() = 0;
};

/// Packs columns into slabs of huge pages.
[[nodiscard]] std::unique_ptr<SegmentWriter> make_memory_writer();

/// Writes the file that `segment` names, with checksums. Creates none if nothing is appended.
[[nodiscard]] std::unique_ptr<SegmentWriter> make_file_writer(std::shared_ptr<Segment> segment);

/// Opens the file of a segment that a manifest lists. Throws Errc::damaged for another size.
[[nodiscard]] std::shared_ptr<const Segment> open_segment(const std::filesystem::path& path,
                                                          Segment listed);

}  // namespace shoal
