#include "runtime/resources/resource_codec.hpp"

#include "runtime/core/error.hpp"

namespace shoal {

void write_fields(const ResourceVector& amounts, capnp::List<wire::Amount>::Builder out,
                  Columns& /*columns*/) {
  unsigned i = 0;
  for (const auto& [name, value] : amounts.amounts()) {
    out[i].setName(name);
    out[i++].setValue(value);
  }
}

void read_fields(capnp::List<wire::Amount>::Reader in, ResourceVector& amounts,
                 const Columns& /*columns*/) {
  constexpr std::size_t names_max = 256;
  if (in.size() > names_max)
    fail(Errc::limit_exceeded, "A resource vector has at most {} names.", names_max);
  for (const auto amount : in) {
    if (!(amount.getValue() >= 0 && amount.getValue() < 0x1p63))
      fail(Errc::invalid_argument, "An amount cannot be {}.", amount.getValue());
    amounts.set(resource_named(to_string(amount.getName())), amount.getValue());
  }
}

}  // namespace shoal
