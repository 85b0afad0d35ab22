#pragma once

#include "messages/resources.codec.h"
#include "runtime/resources/survey.hpp"

namespace shoal {

[[nodiscard]] inline unsigned list_size(const ResourceVector& amounts) {
  return list_size(amounts.amounts());
}

void write_fields(const ResourceVector& amounts, capnp::List<wire::Amount>::Builder out,
                  Columns& columns);

/// Refuses a bad name, and an amount that is negative or not finite.
void read_fields(capnp::List<wire::Amount>::Reader in, ResourceVector& amounts,
                 const Columns& columns);

}  // namespace shoal
