#pragma once

#include "runtime/sampling/edge_reader.hpp"
#include "runtime/sampling/picked.hpp"
#include "runtime/sampling/random.hpp"

namespace shoal {

/// Writes min(count, degree) distinct edges, every such subset equally likely, and returns the
/// end of them. Floyd's method: Bentley and Floyd, "A sample of brilliance", CACM 1987.
inline EdgeRef* pick_uniform(NeighborList list, std::uint64_t count, Draws draws, EdgeRef* out) {
  if (count >= list.degree) {
    for (std::uint64_t i = 0; i < list.degree; ++i) out[i] = list.first + i;
    return out + list.degree;
  }
  with_picked_set(list.degree, count, [&](auto& picked) {
    for (std::uint64_t i = 0; i < count; ++i) {
      const std::uint64_t last = list.degree - count + i;
      const std::uint64_t drawn = draws.below(last + 1, i);
      const std::uint64_t position = picked.contains(drawn) ? last : drawn;
      picked.add_if(true, position);
      out[i] = list.first + position;
    }
  });
  return out + count;
}

/// The picks of several lists at once: by draw, and then by list.
struct alignas(cache_line_bytes) LanePicks {
  static constexpr std::size_t lanes = 8;
  static constexpr std::uint64_t count_max = 32;

  std::array<std::array<EdgeRef, lanes>, count_max> edges;
};

/// Makes the picks that pick_uniform does, for LanePicks::lanes lists of under 2^32 edges, with no
/// branch on a degree or a draw. After those of a short list come some that mean nothing.
using PickLanes = void (*)(const NeighborList* lists, std::uint64_t count, const Draws* draws,
                           LanePicks& out);

/// Null unless the processor has AVX-512. Without that, it is hardly faster than pick_uniform.
[[nodiscard]] PickLanes uniform_lane_picker();

/// Writes `count` independent uniform edges, or none of an empty list.
inline EdgeRef* pick_uniform_replacing(NeighborList list, std::uint64_t count, Draws draws,
                                       EdgeRef* out) {
  if (list.degree == 0) return out;
  for (std::uint64_t i = 0; i < count; ++i) out[i] = list.first + draws.below(list.degree, i);
  return out + count;
}

}  // namespace shoal
