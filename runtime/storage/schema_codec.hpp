#pragma once

#include "messages/manifest.capnp.h"
#include "runtime/graph/schema.hpp"

namespace shoal {

void write_schema(const Schema& schema, stored::Schema::Builder out);
[[nodiscard]] Schema read_schema(stored::Schema::Reader in);

}  // namespace shoal
