#pragma once

#include <kj/async-io.h>
#include <functional>
#include <memory>

#include "actors/net/event_thread.hpp"
#include "runtime/core/error.hpp"

namespace shoal {

/// Answers each request of a connection that is not admitted with `error`, and calls `on_request`.
/// It takes small requests only, shares no budget with other connections, and ends within seconds.
[[nodiscard]] kj::Promise<void> deny(kj::Own<kj::AsyncIoStream> stream, const Error& error,
                                     std::function<void()> on_request, kj::Timer& timer,
                                     std::shared_ptr<EventThread::Mailbox> mailbox);

}  // namespace shoal
