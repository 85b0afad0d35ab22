#include "runtime/matrix/row_sums.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>
#include <utility>
#include <vector>

#include "runtime/core/bfloat16.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace shoal {
namespace {

template <class Stored>
constexpr std::size_t scale_bytes = sizeof(Stored) < sizeof(float) ? sizeof(float) : 0;

template <class T>
[[gnu::always_inline]] inline T read_unaligned(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <class Stored, class T>
[[gnu::always_inline]] inline T factor_of(const T* weights, std::size_t term, const char* row) {
  const T weight = weights == nullptr ? T{1} : weights[term];
  if constexpr (scale_bytes<Stored> > 0) return weight * read_unaligned<float>(row);
  return weight;
}

/// How many terms before they are added rows of so many bytes are asked for.
constexpr std::size_t terms_ahead(std::size_t row_bytes) {
  return std::clamp<std::size_t>(5120 / row_bytes, 1, 32);
}

template <class Stored, class T>
void sum_plainly(const RowSums<T>& sums) {
  const std::size_t width = sums.width;
  const std::size_t bytes = scale_bytes<Stored> + width * sizeof(Stored);
  const std::size_t ahead = terms_ahead(bytes);
  std::vector<T> partial(width);
  std::size_t term = 0;
  T* out = sums.out;
  for (const std::size_t end : sums.ends) {
    std::fill_n(out, width, T{0});
    for (T* __restrict to = out; term < end; to = partial.data()) {
      for (const std::size_t stop = std::min(end, term + terms_at_once); term < stop; ++term) {
        const char* const soon = sums.rows[std::min(term + ahead, sums.rows.size() - 1)];
        prefetch_lines(soon, std::min<std::size_t>(bytes, 4096));
        prefetch_line(soon + bytes - 1);
        const T factor = factor_of<Stored>(sums.weights, term, sums.rows[term]);
        const char* const values = sums.rows[term] + scale_bytes<Stored>;
        for (std::size_t i = 0; i < width; ++i)
          to[i] += factor * static_cast<T>(read_unaligned<Stored>(values + i * sizeof(Stored)));
      }
      for (std::size_t i = 0; to != out && i < width; ++i) out[i] += std::exchange(to[i], T{0});
    }
    out += width;
  }
}

#if defined(__x86_64__)
template <class T>
constexpr std::size_t lanes = 32 / sizeof(T);

/// AVX2 has 16 registers, and a term needs a few besides.
constexpr std::size_t vectors_max = 13;
constexpr std::size_t short_row_bytes = 4 * cache_line_bytes;

template <class Stored>
[[gnu::target("avx2,f16c"), gnu::always_inline]] inline auto load_widened(const char* values) {
  const auto* halves = reinterpret_cast<const __m128i*>(values);
  if constexpr (std::is_same_v<Stored, double>) {
    return _mm256_loadu_pd(reinterpret_cast<const double*>(values));
  } else if constexpr (std::is_same_v<Stored, float>) {
    return _mm256_loadu_ps(reinterpret_cast<const float*>(values));
  } else if constexpr (std::is_same_v<Stored, _Float16>) {
    return _mm256_cvtph_ps(_mm_loadu_si128(halves));
  } else if constexpr (std::is_same_v<Stored, BFloat16>) {
    return _mm256_castsi256_ps(
        _mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128(halves)), 16));
  } else {
    return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadu_si64(values)));
  }
}

/// Asks for `bytes` of a row, which are at most BytesMax.
template <std::size_t BytesMax>
[[gnu::always_inline]] inline void prefetch_row(const char* row, std::size_t bytes, bool is_zen) {
  if (is_zen) {
    // It is a fifth faster if rows bypass its outer caches, and it fills the gaps in a long one.
    constexpr std::size_t stride = (BytesMax > short_row_bytes ? 2 : 1) * cache_line_bytes;
#pragma GCC unroll 8
    for (std::size_t at = 0; at < BytesMax; at += stride) __builtin_prefetch(row + at, 0, 0);
    __builtin_prefetch(row + bytes - 1, 0, 0);
  } else {
#pragma GCC unroll 8
    for (std::size_t at = 0; at < BytesMax; at += cache_line_bytes) prefetch_line(row + at);
    prefetch_line(row + bytes - 1);
  }
}

/// Sums a block of columns in registers. Its last vector overlaps the one before, if need be.
template <class Stored, class T, std::size_t... Vector>
[[gnu::target("avx2,f16c")]] void sum_block(const RowSums<T>& sums, std::size_t first,
                                            std::size_t width,
                                            std::index_sequence<Vector...> /*vectors*/) {
  using Lanes [[gnu::vector_size(32)]] = T;
  constexpr std::size_t last = sizeof...(Vector) - 1;
  const std::array columns{Vector == last ? width - lanes<T> : Vector * lanes<T>...};
  const std::size_t offset = scale_bytes<Stored> + first * sizeof(Stored);
  const std::size_t fetched = first == 0 ? 0 : offset;
  const std::size_t bytes = offset - fetched + width * sizeof(Stored);
  constexpr std::size_t bytes_max = (last + 1) * lanes<T> * sizeof(Stored);
  const std::size_t last_term = sums.rows.size() - 1;
  const bool is_zen = __builtin_cpu_is("amdfam17h");
  const char* const* const rows = sums.rows.data();
  const T* const weights = sums.weights;
  std::size_t term = 0;
  T* out = sums.out + first;
  for (const std::size_t end : sums.ends) {
    for (bool is_first = true; is_first || term < end; is_first = false) {
      Lanes total[last + 1] = {};  // NOLINT(*-avoid-c-arrays): std::array drops the attribute.
      for (const std::size_t stop = std::min(end, term + terms_at_once); term < stop; ++term) {
        const auto row_at = [&](std::size_t later) {
          return rows[std::min(term + terms_ahead(bytes_max) + later, last_term)] + fetched;
        };
        // Short rows wait for the TLB, whose misses overlap if a few rows are touched in one go.
        if (bytes_max <= short_row_bytes && term % 4 == 0) {
          for (std::size_t i = 4; i < 8; ++i) __builtin_prefetch(row_at(i), 0, 0);
        }
        prefetch_row<bytes_max>(row_at(0), bytes, is_zen);
        const T factor = factor_of<Stored>(weights, term, rows[term]);
        const char* const row = rows[term] + offset;
        ((total[Vector] += factor * load_widened<Stored>(row + columns[Vector] * sizeof(Stored))),
         ...);
      }
      if (!is_first)
        ((total[Vector] += load_widened<T>(reinterpret_cast<char*>(out + columns[Vector]))), ...);
      ((_mm256_storeu_ps(reinterpret_cast<float*>(out + columns[Vector]),
                         reinterpret_cast<__m256>(total[Vector]))),
       ...);
    }
    out += sums.width;
  }
}

template <class Stored, class T, std::size_t Vectors = vectors_max>
void sum_block_of(const RowSums<T>& sums, std::size_t first, std::size_t width) {
  if constexpr (Vectors > 1) {
    if (width <= (Vectors - 1) * lanes<T>)
      return sum_block_of<Stored, T, Vectors - 1>(sums, first, width);
  }
  sum_block<Stored>(sums, first, width, std::make_index_sequence<Vectors>());
}
#endif

template <class Stored, class T>
void sum_fastest(const RowSums<T>& sums) {
#if defined(__x86_64__)
  if (sums.width >= lanes<T> && __builtin_cpu_supports("avx2")) {
    const std::size_t blocks = divide_up(sums.width, vectors_max * lanes<T>);
    for (std::size_t block = 0; block < blocks; ++block) {
      const std::size_t first = sums.width * block / blocks;
      sum_block_of<Stored>(sums, first, sums.width * (block + 1) / blocks - first);
    }
    return;
  }
#endif
  sum_plainly<Stored>(sums);
}

}  // namespace

void sum_rows(const RowSums<float>& sums) {
  switch (sums.dtype) {
    case DType::float16: return sum_fastest<_Float16>(sums);
    case DType::bfloat16: return sum_fastest<BFloat16>(sums);
    case DType::int8: return sum_fastest<std::int8_t>(sums);
    default: return sum_fastest<float>(sums);
  }
}

void sum_rows(const RowSums<double>& sums) { sum_fastest<double>(sums); }

}  // namespace shoal
