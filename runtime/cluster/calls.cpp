#include "runtime/cluster/calls.hpp"

#include <memory>
#include <utility>

#include <algorithm>
#include <array>

#include "runtime/core/text.hpp"
#include "runtime/core/wire.hpp"

namespace shoal {

Reply done_reply(Columns columns) {
  return make_reply([](wire::Reply::Builder out) { out.setDone(); }, std::move(columns));
}

Reply version_reply(std::uint64_t version) {
  return make_reply([&](wire::Reply::Builder out) { out.setVersion(version); });
}

Reply error_reply(const Error& error) {
  const bool is_stopping = error.code() == Errc::cancelled || error.code() == Errc::closed;
  return make_reply([&](wire::Reply::Builder reply) {
    auto out = reply.initError();
    out.setCode(std::string(name_of(is_stopping ? Errc::unavailable : error.code())));
    out.setMessage(is_stopping ? "It is stopping." : error.what());
  });
}

Outcome Outcome::of(Reply reply) {
  auto error = reply.message.read([](wire::Reply::Reader in) -> std::optional<Error> {
    if (!in.isError()) return std::nullopt;
    return Error(errc_named(to_string(in.getError().getCode())),
                 printable(to_string(in.getError().getMessage())));
  });
  return {std::move(reply), std::move(error)};
}

void expect_of_request(bool holds, std::string_view part) {
  if (!holds) fail(Errc::bad_format, "The request is malformed: see its {}.", part);
}

void expect_of_reply(bool holds) {
  if (!holds) fail(Errc::bad_format, "A server's answer does not fit its request.");
}

bool may_pass(const Error& error) {
  constexpr std::array passing{Errc::unavailable, Errc::not_ready, Errc::refused};
  return std::ranges::find(passing, error.code()) != passing.end();
}

Respond exactly_once(Respond respond) {
  struct Owed {
    Respond respond;

    explicit Owed(Respond to) : respond(std::move(to)) {}
    Owed(const Owed&) = delete;
    Owed& operator=(const Owed&) = delete;
    ~Owed() {
      if (respond) respond(error_reply({Errc::closed, ""}));
    }
  };
  return [owed = std::make_shared<Owed>(std::move(respond))](Reply reply) {
    if (owed->respond) std::exchange(owed->respond, {})(std::move(reply));
  };
}

}  // namespace shoal
