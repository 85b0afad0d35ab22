#include "runtime/sampling/row_copy.hpp"

#include <utility>

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

namespace shoal {
namespace {

// A smaller result is better left in cache for its consumer.
constexpr std::size_t streaming_bytes_min = std::size_t{8} << 20;
constexpr std::size_t vector_bytes = 16;

#if defined(__x86_64__)
/// Stores past the cache, which spares reading the target's old contents. SSE2 is in every x86-64.
void stream(char* to, const char* from, std::size_t bytes) {
  for (std::size_t i = 0; i < bytes; i += vector_bytes) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + i),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i)));
  }
}
void finish_streaming() { _mm_sfence(); }

/// One core of a Skylake server, or of its two revisions, streams slower than it stores.
bool streaming_pays() {
  return !__builtin_cpu_is("skylake-avx512") && !__builtin_cpu_is("cascadelake") &&
         !__builtin_cpu_is("cooperlake");
}
#else
void stream(char* to, const char* from, std::size_t bytes) { std::memcpy(to, from, bytes); }
void finish_streaming() {}
bool streaming_pays() { return false; }
#endif

void store(char* to, const char* from, std::size_t bytes) {
  constexpr std::size_t bytes_ahead = 2048;
  prefetch_lines(to + bytes_ahead, std::min(bytes, bytes_ahead));
  std::memcpy(to, from, bytes);
}

char* copy_rows(std::span<const char* const> rows, std::size_t row_bytes, char* to, auto copy) {
  constexpr std::size_t bytes_ahead = 4096;
  const std::size_t prefetched = std::min(row_bytes, bytes_ahead);
  const std::size_t rows_ahead = std::min<std::size_t>(bytes_ahead / prefetched, 32);
  for (std::size_t i = 0; i < rows.size(); ++i, to += row_bytes) {
    const char* ahead = rows[std::min(i + rows_ahead, rows.size() - 1)];
    prefetch_lines(ahead, prefetched);
    prefetch_line(ahead + prefetched - 1);
    copy(to, rows[i], row_bytes);
  }
  return to;
}

template <std::size_t bytes>
char* copy_scalars(std::span<const char* const> rows, char* to) {
  return copy_rows(rows, bytes, to,
                   [](char* at, const char* from, std::size_t) { std::memcpy(at, from, bytes); });
}

}  // namespace

RowCopier::RowCopier(const Buffer& target, std::size_t row_bytes)
    : first_(target.as<char>().data()),
      row_bytes_(row_bytes),
      streaming_(target.size() >= streaming_bytes_min && row_bytes % vector_bytes == 0 &&
                 streaming_pays()) {}

RowCopier::RowCopier(const Array& target, const Feature& feature)
    : RowCopier(target.bytes, target.type.row_bytes()) {
  if (target.type == feature.stored_type()) return;
  width_ = feature.type.width();
  widen_ = row_widener(feature.type.dtype, width_);
}

void RowCopier::append(std::span<const char* const> rows) {
  if (widen_ != nullptr) {
    copy_rows(rows, int8_row_bytes(width_), next_, [&](char*, const char* from, std::size_t) {
      widen_(from, width_, std::exchange(next_, next_ + row_bytes_));
    });
    return;
  }
  switch (row_bytes_) {
    case 0: break;
    case 1: next_ = copy_scalars<1>(rows, next_); break;
    case 4: next_ = copy_scalars<4>(rows, next_); break;
    case 8: next_ = copy_scalars<8>(rows, next_); break;
    default:
      next_ =
          copy_rows(rows, row_bytes_, next_, [&](char* to, const char* from, std::size_t bytes) {
            if (streaming_) {
              stream(to, from, bytes);
            } else {
              store(to, from, bytes);
            }
          });
  }
}

void RowCopier::finish() {
  if (streaming_) finish_streaming();
}

}  // namespace shoal
