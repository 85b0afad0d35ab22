#include "runtime/sampling/row_copy.hpp"

#include <array>
#include <utility>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace shoal {
namespace {

// A smaller result is better left in cache for its consumer.
constexpr std::size_t streaming_bytes_min = std::size_t{8} << 20;
constexpr std::size_t vector_bytes = 16;
constexpr std::size_t staged_row_bytes_max = 4096;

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

/// Where one store of a whole line is much faster than four. It has been measured only there.
bool streams_whole_lines() { return __builtin_cpu_is("amd") && __builtin_cpu_supports("avx512f"); }

[[gnu::target("avx512f")]] void stream_lines(char* to, const char* from, std::size_t bytes) {
  for (std::size_t i = 0; i < bytes; i += cache_line_bytes)
    _mm512_stream_si512(reinterpret_cast<__m512i*>(to + i), _mm512_load_si512(from + i));
}
#else
void stream(char* to, const char* from, std::size_t bytes) { std::memcpy(to, from, bytes); }
void finish_streaming() {}
bool streaming_pays() { return false; }
bool streams_whole_lines() { return false; }
void stream_lines(char* to, const char* from, std::size_t bytes) { stream(to, from, bytes); }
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

/// Puts the rows together in the first-level cache, and streams them from there a whole line at a
/// time, whatever their size. The lines at both ends may be shared, and get plain stores.
char* stage_rows(std::span<const char* const> rows, std::size_t from_bytes, std::size_t to_bytes,
                 char* to, auto copy) {
  constexpr std::size_t flush_bytes = 2048;
  const std::size_t rows_ahead = std::clamp<std::size_t>(8192 / from_bytes, 2, 48);
  alignas(cache_line_bytes) std::array<char, flush_bytes + staged_row_bytes_max + cache_line_bytes>
      stage;
  std::size_t skipped = reinterpret_cast<std::uintptr_t>(to) % cache_line_bytes;
  std::size_t staged = skipped;
  char* line = to - skipped;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const char* ahead = rows[std::min(i + rows_ahead, rows.size() - 1)];
    for (std::size_t at = 0; at < from_bytes; at += cache_line_bytes) prefetch_near(ahead + at);
    prefetch_near(ahead + from_bytes - 1);
    copy(&stage[staged], rows[i]);
    staged += to_bytes;
    if (staged < flush_bytes) continue;
    const std::size_t first = round_up(skipped, cache_line_bytes);
    const std::size_t end = staged / cache_line_bytes * cache_line_bytes;
    if (skipped > 0) std::memcpy(line + skipped, &stage[skipped], first - skipped);
    stream_lines(line + first, &stage[first], end - first);
    std::memcpy(stage.data(), &stage[end], cache_line_bytes);
    line += end;
    staged -= end;
    skipped = 0;
  }
  std::memcpy(line + skipped, &stage[skipped], staged - skipped);
  return line + staged;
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
                 streaming_pays()),
      staging_(target.size() >= streaming_bytes_min && row_bytes >= cache_line_bytes &&
               row_bytes <= staged_row_bytes_max && streams_whole_lines()) {}

RowCopier::RowCopier(const Array& target, const Feature& feature)
    : RowCopier(target.bytes, target.type.row_bytes()) {
  if (target.type == feature.stored_type()) return;
  width_ = feature.type.width();
  widen_ = row_widener(feature.type.dtype, width_);
}

void RowCopier::append(std::span<const char* const> rows) {
  if (staging_) {
    const std::size_t from_bytes = widen_ != nullptr ? int8_row_bytes(width_) : row_bytes_;
    next_ = stage_rows(rows, from_bytes, row_bytes_, next_, [&](char* to, const char* from) {
      if (widen_ != nullptr) return widen_(from, width_, to);
      std::memcpy(to, from, from_bytes);
    });
    return;
  }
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
  if (streaming_ || staging_) finish_streaming();
}

}  // namespace shoal
