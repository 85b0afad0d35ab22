#pragma once

#include <capnp/blob.h>
#include <capnp/list.h>

#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Copies between Cap'n Proto lists and vectors.

namespace shoal {

/// The length of a list to build. Cap'n Proto refuses one that is too long.
[[nodiscard]] unsigned list_size(const std::ranges::sized_range auto& items) {
  return static_cast<unsigned>(std::min<std::size_t>(std::ranges::size(items), ~0U));
}

[[nodiscard]] inline std::string to_string(capnp::Text::Reader text) {
  return {text.begin(), text.size()};
}

[[nodiscard]] inline capnp::Text::Reader to_text(const std::string& text) {
  return {text.data(), text.size()};
}

/// Calls `write(item, element)` for each item and its element of `list`.
void write_each(const auto& items, auto list, const auto& write) {
  for (unsigned i = 0; i < list.size(); ++i) write(items[i], list[i]);
}

/// The results of `read(element)` for each element of `list`.
[[nodiscard]] auto read_each(auto list, const auto& read) {
  std::vector<decltype(read(list[0]))> items;
  items.reserve(list.size());
  for (const auto element : list) items.push_back(read(element));
  return items;
}

template <class T>
[[nodiscard]] kj::ArrayPtr<const T> to_list(const std::vector<T>& numbers) {
  return {numbers.data(), numbers.size()};
}

[[nodiscard]] auto to_vector(auto numbers) {
  return read_each(numbers, [](auto number) { return number; });
}

template <class T>
[[nodiscard]] capnp::Data::Reader to_data(std::span<T> values) {
  return {reinterpret_cast<const capnp::byte*>(values.data()), values.size_bytes()};
}

[[nodiscard]] inline capnp::Data::Reader to_data(std::string_view bytes) {
  return to_data(std::span(bytes));
}

[[nodiscard]] inline std::string_view to_bytes(capnp::Data::Reader data) {
  return {data.asChars().begin(), data.size()};
}

inline void write_texts(const std::vector<std::string>& texts,
                        capnp::List<capnp::Text>::Builder out) {
  for (unsigned i = 0; i < out.size(); ++i) out.set(i, to_text(texts[i]));
}

[[nodiscard]] inline std::vector<std::string> read_texts(capnp::List<capnp::Text>::Reader in) {
  return read_each(in, [](capnp::Text::Reader text) { return to_string(text); });
}

}  // namespace shoal
