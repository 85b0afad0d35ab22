#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "runtime/graph/snapshot.hpp"

namespace shoal {

/// The versions of the directory format that this release writes: for a whole graph, and for one
/// server's share of it.
inline constexpr std::uint32_t embedded_format = 4;
inline constexpr std::uint32_t server_format = 5;

[[nodiscard]] constexpr bool is_server_format(std::uint64_t format) {
  return format == 3 || format == server_format;
}

/// What a manifest file holds.
struct Manifest {
  SnapshotPtr snapshot;
  std::uint64_t next_segment_id = 1;
  std::uint64_t format = embedded_format;  ///< Format 1 has no log.
  std::uint64_t token = 0;                 ///< Names a version that is prepared but not committed.
};

/// The bytes of the file. The snapshot has no overlays, and every column in a segment file.
[[nodiscard]] std::string encode_manifest(const Manifest& manifest);

using SegmentOpener =
    std::function<std::shared_ptr<const Segment>(std::uint64_t id, std::uint64_t bytes)>;

/// Verifies the file's checksum and reads no column. `path` is for error messages.
[[nodiscard]] Manifest decode_manifest(std::string_view bytes, const std::filesystem::path& path,
                                       const SegmentOpener& open);

}  // namespace shoal
