#pragma once

#include <optional>

#include "runtime/core/packet.hpp"
#include "runtime/core/wire.hpp"

// Copies between C++ types and the wire. For each struct that a schema marks $copied, the generated
// messages/NAME.codec.h has write_fields and read_fields, which are made of those below. A Buffer
// is not copied: it becomes one of the `columns`, and its field says which. -1 stands for no
// buffer, and for an empty optional.

namespace shoal {

template <class Scalar, class Value>
[[nodiscard]] Scalar to_scalar(const Value& value, Columns& columns) {
  if constexpr (std::is_same_v<Value, Buffer>) {
    if (value.data() == nullptr) return -1;
    columns.push_back(value);
    return static_cast<Scalar>(columns.size() - 1);
  } else if constexpr (std::is_same_v<Value, std::optional<Scalar>>) {
    return value.value_or(-1);
  } else {
    return static_cast<Scalar>(value);
  }
}

template <class Scalar, class Value>
void from_scalar(Scalar scalar, Value& value, const Columns& columns) {
  if constexpr (std::is_same_v<Value, Buffer>) {
    if (scalar >= 0) value = columns.at(static_cast<std::size_t>(scalar));
  } else if constexpr (std::is_same_v<Value, std::optional<Scalar>>) {
    if (scalar >= 0) value = scalar;
  } else {
    value = static_cast<Value>(scalar);
  }
}

inline void write_fields(const std::string& text, capnp::Text::Builder out, Columns& /*columns*/) {
  text.copy(out.begin(), out.size());
}

inline void read_fields(capnp::Text::Reader in, std::string& text, const Columns& /*columns*/) {
  text = to_string(in);
}

/// For a vector or an array.
template <std::ranges::random_access_range Items>
void write_fields(const Items& items, auto out, Columns& columns) {
  using Item = typename Items::value_type;
  for (unsigned i = 0; i < out.size(); ++i) {
    if constexpr (std::is_arithmetic_v<Item>) {
      out.set(i, items[i]);
    } else if constexpr (std::is_same_v<Item, std::string>) {
      out.set(i, to_text(items[i]));
    } else {
      write_fields(items[i], out[i], columns);
    }
  }
}

template <std::ranges::random_access_range Items>
void read_fields(auto in, Items& items, const Columns& columns) {
  if constexpr (requires { items.resize(0); }) items.resize(in.size());
  for (unsigned i = 0; i < in.size(); ++i) {
    if constexpr (std::is_arithmetic_v<typename Items::value_type>) {
      items.at(i) = in[i];
    } else {
      read_fields(in[i], items.at(i), columns);
    }
  }
}

/// For a value with no buffers.
void write_fields(const auto& value, auto out) {
  Columns none;
  write_fields(value, out, none);
}

template <class Value>
[[nodiscard]] Value read_as(auto in, const Columns& columns = {}) {
  Value value{};
  read_fields(in, value, columns);
  return value;
}

template <class Schema>
[[nodiscard]] Packet<Schema> to_packet(const auto& value) {
  Columns columns;
  auto message = Message<Schema>::build([&](auto out) { write_fields(value, out, columns); });
  return {std::move(message), std::move(columns)};
}

template <class Value, class Schema>
[[nodiscard]] Value read_as(const Message<Schema>& message, const Columns& columns = {}) {
  return message.read([&](auto in) { return read_as<Value>(in, columns); });
}

}  // namespace shoal
