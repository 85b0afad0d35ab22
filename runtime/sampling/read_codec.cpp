#include "runtime/sampling/read_codec.hpp"

#include <algorithm>

#include "runtime/core/error.hpp"
#include "runtime/core/text.hpp"

namespace shoal {

unsigned size_for(std::size_t size) {
  if (size > keys_per_call_max) {
    fail(Errc::limit_exceeded, "One call takes at most {} ids. Split it.",
         with_commas(keys_per_call_max));
  }
  return static_cast<unsigned>(size);
}

void refuse_choice() {
  fail(Errc::unsupported, "The server does not know this kind of sample. Upgrade it.");
}

std::int32_t write_server(std::optional<std::uint32_t> server) {
  return server ? static_cast<std::int32_t>(std::min(*server, partitions_max)) : -1;
}

std::optional<std::uint32_t> read_server(std::int32_t server) {
  return server < 0 ? std::nullopt : std::optional(static_cast<std::uint32_t>(server));
}

void write_fill(const Fill& fill, wire::Fill::Builder out) {
  if (const auto* integer = std::get_if<std::int64_t>(&fill)) out.setInteger(*integer);
  if (const auto* real = std::get_if<double>(&fill)) out.setReal(*real);
  if (const auto* text = std::get_if<std::string>(&fill)) out.setText(to_text(*text));
}

Fill read_fill(wire::Fill::Reader in) {
  if (in.isInteger()) return in.getInteger();
  if (in.isReal()) return in.getReal();
  if (in.isText()) return to_string(in.getText());
  return {};
}

}  // namespace shoal
