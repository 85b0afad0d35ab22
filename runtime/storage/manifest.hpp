#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "runtime/graph/snapshot.hpp"

namespace shoal {

/// The version of the directory format that this release writes. See docs/storage.md.
inline constexpr std::uint32_t directory_format = 12;
/// Earlier formats keep their log in SQLite.
inline constexpr std::uint32_t first_format_with_log_files = 6;

/// They hold the format, and a checksum of the rest.
inline constexpr std::size_t manifest_header_bytes = 24;

[[nodiscard]] std::uint64_t format_in(std::string_view header);

/// What a manifest file holds.
struct Manifest {
  SnapshotPtr snapshot;
  std::uint64_t next_segment_id = 1;
  std::uint64_t format = directory_format;  ///< Format 1 has no log.
  std::uint64_t token = 0;                  ///< Names a version that is prepared but not committed.
  std::string tag = {};

  /// Whether its log has an identity and Records. That of formats 2 and 4 has bare writes.
  [[nodiscard]] bool has_records() const { return format == 3 || format >= 5; }
};

/// The bytes of the file. The snapshot has every column in a segment file.
[[nodiscard]] std::string encode_manifest(const Manifest& manifest);

/// It is given all that the manifest says of a segment.
using SegmentOpener = std::function<std::shared_ptr<const Segment>(const Segment& listed)>;

[[nodiscard]] Column column_in(const std::shared_ptr<const Segment>& segment, std::uint64_t offset,
                               std::uint64_t bytes);
using ColumnOpener = std::function<decltype(column_in)>;

/// Verifies the file's checksum and reads no column. `path` is for error messages.
[[nodiscard]] Manifest decode_manifest(std::string_view bytes, const std::filesystem::path& path,
                                       const SegmentOpener& open,
                                       const ColumnOpener& open_column = column_in);

}  // namespace shoal
