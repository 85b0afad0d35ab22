#pragma once

#include "messages/resources.capnp.h"
#include "runtime/resources/survey.hpp"

namespace shoal {

void write_amounts(const ResourceVector& amounts, capnp::List<wire::Amount>::Builder out);

/// Refuses a bad name, and an amount that is negative or not finite.
[[nodiscard]] ResourceVector read_amounts(capnp::List<wire::Amount>::Reader in);

void write_survey(const Survey& survey, wire::Survey::Builder out);
[[nodiscard]] Survey read_survey(wire::Survey::Reader in);

}  // namespace shoal
