#include "runtime/cluster/tag_calls.hpp"

#include <ranges>

#include "runtime/cluster/status_codec.hpp"
#include "runtime/cluster/upload.hpp"
#include "runtime/core/nearest_name.hpp"
#include "runtime/core/text.hpp"
#include "runtime/core/wire.hpp"

namespace shoal {
namespace {

/// Also one that joins meanwhile, and so may have looked at the others' tags too soon.
void call_every_member(const Link& link, const Request& request, Control& control) {
  for (RosterPtr asked; !asked || link.roster()->has_newcomer_since(*asked);) {
    asked = link.roster();
    link.call_all_when_ready(request, control);
    if (!asked->is_fixed()) std::ignore = link.statuses(control);
  }
}

}  // namespace

TagVersions decode_tags(const Reply& reply) {
  return reply.message.read([](wire::Reply::Reader in) {
    TagVersions tags;
    for (const auto tag : in.getTags()) tags[to_string(tag.getName())] = tag.getVersion();
    return tags;
  });
}

std::uint64_t version_of_tag(const TagVersions& tags, const std::string& name) {
  if (tags.contains(name)) return tags.at(name);
  const auto names = std::views::keys(tags);
  fail(Errc::not_found, "The graph has no tag {}. {}", quote(name),
       offer_names(name, std::vector<std::string>(names.begin(), names.end())));
}

Reply encode_tags(const TagVersions& tags) {
  return make_reply([&](wire::Reply::Builder reply) {
    auto list = reply.initTags(list_size(tags));
    for (unsigned i = 0; const auto& [name, version] : tags) {
      list[i].setName(to_text(name));
      list[i++].setVersion(version);
    }
  });
}

Request tag_request(const Link& link, const std::string& name,
                    std::optional<std::uint64_t> version) {
  return link.request([&](wire::Request::Builder request) {
    if (!version) return request.setUntag(to_text(name));
    auto out = request.initTag();
    out.setName(to_text(name));
    out.setVersion(*version);
  });
}

TagVersions list_tags(const Link& link, const Ranks& ranks, Control& control) {
  const auto outcomes = link.call(ranks, link.request([](auto out) { out.setTags(); }), control);
  const auto has_failed = [](const Outcome& outcome) { return outcome.error.has_value(); };
  if (std::ranges::all_of(outcomes, has_failed)) std::ignore = outcomes[0].get();
  TagVersions tags;
  for (const Outcome& outcome : outcomes) {
    if (!has_failed(outcome)) tags.merge(decode_tags(outcome.reply));
  }
  return tags;
}

Head tagged_head(const Link& link, std::uint64_t version, Control& control) {
  const Request request = link.request([&](wire::Request::Builder whole) {
    auto out = whole.initStatus();
    out.setKnownVersion(version);
    out.setTagged(true);
  });
  const Ranks ranks = link.roster()->ranks();
  for (std::size_t i = 0;; ++i) {
    const Outcome outcome = link.call(ranks.at(i), request, control);
    if (outcome.error && i + 1 < ranks.size()) continue;
    const ServerStatus status = decode_status(outcome.get());
    expect_of_reply(status.schema != nullptr);
    return {version, status.schema};
  }
}

void tag_everywhere(Link& link, const std::string& name, std::uint64_t version, Control& control) {
  const auto held = hold_placement(link, fresh_id(), control);
  link.require_all_serving("A tag", control);
  const bool is_new = !list_tags(link, link.roster()->ranks(), control).contains(name);
  try {
    call_every_member(link, tag_request(link, name, version), control);
  } catch (const Error& error) {
    // Of two callers that race for one name, the loser must not remove the winner's tag.
    if (is_new && error.code() != Errc::invalid_argument)
      std::ignore = link.call_all(tag_request(link, name, {}), control);
    throw;
  }
}

void untag_everywhere(Link& link, const std::string& name, Control& control) {
  const auto held = hold_placement(link, fresh_id(), control);
  link.require_all_serving("Removing a tag", control);
  call_every_member(link, tag_request(link, name, {}), control);
}

}  // namespace shoal
