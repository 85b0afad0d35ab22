#include "runtime/jobs/row_sums.hpp"

#include <algorithm>
#include <vector>

#include "runtime/core/buffer.hpp"

namespace shoal {
namespace {

template <class T>
[[gnu::always_inline]] inline void add_scaled(T* __restrict to, const T* __restrict row, T scale,
                                              std::size_t width) {
  for (std::size_t i = 0; i < width; ++i) to[i] += scale * row[i];
}

template <class T>
[[gnu::always_inline]] inline void sum_all(const RowSums<T>& sums) {
  constexpr std::size_t bytes_ahead = 4096;
  const std::size_t width = sums.width;
  const std::size_t prefetched = std::min(width * sizeof(T), bytes_ahead);
  const std::size_t terms_ahead = std::min<std::size_t>(bytes_ahead / prefetched, 32);
  std::vector<T> partial(width);
  std::size_t term = 0;
  T* out = sums.out;
  for (const std::size_t end : sums.ends) {
    std::fill_n(out, width, T{0});
    for (T* to = out; term < end; to = partial.data()) {
      for (const std::size_t stop = std::min(end, term + terms_at_once); term < stop; ++term) {
        const auto* ahead = reinterpret_cast<const char*>(
            sums.rows[std::min(term + terms_ahead, sums.rows.size() - 1)]);
        prefetch_lines(ahead, prefetched);
        prefetch_line(ahead + prefetched - 1);
        add_scaled(to, sums.rows[term], sums.scales == nullptr ? T{1} : sums.scales[term], width);
      }
      if (to == out) continue;
      add_scaled(out, to, T{1}, width);
      std::fill_n(to, width, T{0});
    }
    out += width;
  }
}

#if defined(__x86_64__)
template <class T>
[[gnu::target("avx2")]] void sum_with_avx2(const RowSums<T>& sums) {
  sum_all(sums);
}
#endif

template <class T>
void sum_fastest(const RowSums<T>& sums) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) return sum_with_avx2(sums);
#endif
  sum_all(sums);
}

}  // namespace

void sum_rows(const RowSums<float>& sums) { sum_fastest(sums); }
void sum_rows(const RowSums<double>& sums) { sum_fastest(sums); }

}  // namespace shoal
