#include "actors/caf.hpp"

#include "messages/common.capnp.h"
#include "runtime/core/wire.hpp"

namespace shoal {

caf::error to_caf_error(const Error& error) {
  const auto message = Message<wire::Error>::build([&](wire::Error::Builder out) {
    out.setCode(std::string(name_of(error.code())));
    out.setMessage(error.what());
  });
  return {1, caf::atom("shoal"), caf::make_message(Envelope<wire::Error>{message})};
}

Error from_caf_error(const caf::error& error) {
  // CAF itself fails a request only when its receiver has ended.
  if (error.category() != caf::atom("shoal")) return {Errc::closed, "The graph is closed."};
  return error.context().get_as<Envelope<wire::Error>>(0).message.read([](wire::Error::Reader in) {
    return Error(errc_named(to_string(in.getCode())), in.getMessage());
  });
}

void configure_scheduler(caf::actor_system_config& config, std::size_t threads) {
  config.set("scheduler.policy", caf::atom("sharing"));
  config.set("scheduler.max-threads", threads);
}

}  // namespace shoal
