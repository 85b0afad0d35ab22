#pragma once

#include <vector>

#include "runtime/cluster/calls.hpp"
#include "runtime/sampling/batch.hpp"

namespace shoal {

// The answers to whole reads. Their buffers are shared, not copied.

[[nodiscard]] Reply encode_answer(const Batch& batch);
[[nodiscard]] Reply encode_answer(const Neighbors& neighbors);
[[nodiscard]] Reply encode_answer(const std::vector<NamedArray>& features);
[[nodiscard]] Reply encode_answer(const Array& string_ids);
[[nodiscard]] Reply encode_answer(const Buffer& keys);

[[nodiscard]] Batch decode_batch(const Reply& reply);
[[nodiscard]] Neighbors decode_neighbors(const Reply& reply);
[[nodiscard]] std::vector<NamedArray> decode_rows(const Reply& reply);

}  // namespace shoal
