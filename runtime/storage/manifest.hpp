#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "runtime/graph/snapshot.hpp"

namespace shoal {

/// The version of the directory format that this release writes.
inline constexpr std::uint32_t format_version = 1;

/// What a manifest file holds.
struct Manifest {
  SnapshotPtr snapshot;
  std::uint64_t next_segment_id = 1;
};

/// The bytes of the file. Every column of the snapshot must be in a segment file.
[[nodiscard]] std::string encode_manifest(const Manifest& manifest);

using SegmentOpener =
    std::function<std::shared_ptr<const Segment>(std::uint64_t id, std::uint64_t bytes)>;

/// Verifies the file's checksum and reads no column. `path` is for error messages.
[[nodiscard]] Manifest decode_manifest(std::string_view bytes, const std::filesystem::path& path,
                                       const SegmentOpener& open);

}  // namespace shoal
