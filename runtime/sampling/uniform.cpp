#include "runtime/sampling/uniform.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace shoal {
namespace {

#if defined(__x86_64__)
using Lanes [[gnu::vector_size(64)]] = std::uint64_t;

[[gnu::target("avx512dq"), gnu::always_inline]] inline __m512i as_m512(Lanes lanes) {
  return reinterpret_cast<__m512i>(lanes);
}

/// The products of the low halves.
[[gnu::target("avx512dq"), gnu::always_inline]] inline Lanes times_halves(Lanes a, Lanes b) {
  return reinterpret_cast<Lanes>(_mm512_maskz_mul_epu32(0xff, as_m512(a), as_m512(b)));
}

[[gnu::target("avx512dq")]] void pick_lanes(const NeighborList* lists, std::uint64_t count,
                                            const Draws* draws, LanePicks& out) {
  Lanes low;
  Lanes high;
  Lanes states;
  std::memcpy(&low, lists, sizeof low);
  std::memcpy(&high, lists + LanePicks::lanes / 2, sizeof high);
  std::memcpy(&states, draws, sizeof states);
  const Lanes firsts = __builtin_shufflevector(low, high, 0, 2, 4, 6, 8, 10, 12, 14);
  const Lanes degrees = __builtin_shufflevector(low, high, 1, 3, 5, 7, 9, 11, 13, 15);
  const __mmask8 takes_all = _mm512_cmple_epu64_mask(as_m512(degrees), as_m512(Lanes{} + count));
  auto* const picks = reinterpret_cast<__m512i*>(out.edges.data());
  for (std::uint64_t i = 0; i < count; ++i) {
    Lanes bits = states += golden_gamma;  // Draws::below, for each lane.
    mix_in_place(bits);
    const Lanes bound = degrees - count + i + 1;
    const Lanes drawn = (times_halves(bits >> 32, bound) + (times_halves(bits, bound) >> 32)) >> 32;
    const __m512i edge = as_m512(firsts + drawn);
    __mmask8 is_new = 0xff;
    for (std::uint64_t j = 0; j < i; ++j)
      is_new = _mm512_mask_cmpneq_epu64_mask(is_new, picks[j], edge);
    const __m512i pick = _mm512_mask_mov_epi64(as_m512(firsts + bound - 1), is_new, edge);
    picks[i] = _mm512_mask_mov_epi64(pick, takes_all, as_m512(firsts + i));
  }
}
#endif

}  // namespace

PickLanes uniform_lane_picker() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512dq")) return pick_lanes;
#endif
  return nullptr;
}

}  // namespace shoal
