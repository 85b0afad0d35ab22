#pragma once

// What Shoal needs of CAF 0.17. The calls that CAF 1.x drops or renames are kept in this file.

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/send.hpp>
#include <caf/stateful_actor.hpp>
#include <caf/typed_actor.hpp>
#include <caf/typed_event_based_actor.hpp>
#include <caf/typed_response_promise.hpp>
#include <functional>
#include <future>
#include <variant>

#include "messages/message.hpp"
#include "runtime/core/error.hpp"
#include "runtime/core/threads.hpp"

namespace shoal {

/// A Cap'n Proto message, and what rides beside it by reference inside one process.
template <class Schema, class Payload = std::monostate>
struct Envelope {
  Message<Schema> message;
  Payload payload = {};
};

template <class Schema, class Payload>
Envelope(Message<Schema>, Payload) -> Envelope<Schema, Payload>;

}  // namespace shoal

template <class Schema, class Payload>
struct caf::allowed_unsafe_message_type<shoal::Envelope<Schema, Payload>> : std::true_type {};

namespace shoal {

template <class Request, class Reply>
using Answers = typename caf::replies_to<Request>::template with<Reply>;

template <class Event>
using Accepts = caf::reacts_to<Event>;

[[nodiscard]] caf::error to_caf_error(const Error& error);
[[nodiscard]] Error from_caf_error(const caf::error& error);

/// Sets the scheduler to one that is idle when there is no work.
void configure_scheduler(caf::actor_system_config& config, std::size_t threads);

/// Runs a handler. An exception becomes the answer, where CAF would end the actor.
template <class Handler>
auto guarded(Handler handler) -> caf::result<decltype(handler())> {
  try {
    return handler();
  } catch (...) {
    return to_caf_error(current_error());
  }
}

/// CAF leaves the spawning thread with a reference to the system's logger, and destroying the
/// system on any other thread would wait for that one for ever.
template <caf::spawn_options options = caf::no_spawn_options>
auto spawn(caf::actor_system& system, auto function, auto... arguments) {
  static_assert(sizeof...(arguments) > 0, "given no arguments, CAF dereferences a null pointer");
  // CAF would wait for ever for an actor whose thread did not start. The probe's may still count.
  if constexpr (options == caf::detached) require_room_for_threads(2);
  auto actor = system.spawn<options>(std::move(function), std::move(arguments)...);
  caf::logger::set_current_actor_system(nullptr);
  return actor;
}

/// Sends an event that has no answer.
void tell(const auto& actor, auto event) { caf::anon_send(actor, std::move(event)); }

/// Ends an actor once it has handled what is in its mailbox.
void dismiss(const auto& actor) { caf::anon_send_exit(actor, caf::exit_reason::user_shutdown); }

/// Sends a request from an actor. Deadlines are the client's job, so this sets none.
template <class Reply>
void request(auto* self, const auto& actor, auto message, const auto& on_reply,
             const auto& on_error) {
  self->request(actor, caf::infinite, std::move(message))
      .then([on_reply](Reply& reply) mutable { on_reply(std::move(reply)); },
            [on_error](caf::error& error) mutable { on_error(from_caf_error(error)); });
}

/// Sends a request from a thread that is not an actor. The result is `decode` of the reply.
template <class Reply, class Decode = std::identity>
[[nodiscard]] auto ask(const auto& actor, auto message, Decode decode = {}) {
  using Result = std::remove_cvref_t<std::invoke_result_t<Decode, Reply>>;
  using Promise = std::shared_ptr<std::promise<Result>>;
  auto carry = [=](caf::event_based_actor* courier, const Promise& promise) mutable {
    request<Reply>(
        courier, actor, std::move(message),
        [promise, decode](Reply&& reply) { promise->set_value(decode(std::move(reply))); },
        [promise](const Error& error) { promise->set_exception(std::make_exception_ptr(error)); });
  };
  auto promise = std::make_shared<std::promise<Result>>();
  auto future = promise->get_future();
  spawn(actor->home_system(), std::move(carry), std::move(promise));
  return future;
}

}  // namespace shoal
