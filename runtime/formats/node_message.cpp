#include "runtime/formats/node_message.hpp"

#include "messages/message.hpp"
#include "messages/node.capnp.h"
#include "runtime/core/error.hpp"
#include "runtime/core/wire.hpp"
#include "runtime/graph/schema.hpp"

namespace shoal {
namespace {

void expect(bool holds, std::string_view otherwise) {
  if (!holds) fail(Errc::bad_format, "This is not a node's message: {}.", otherwise);
}

/// `budget` is what is left of the message's size. Fields that overlap could exceed it many times.
NamedArray read_value(wire::Node::Value::Reader in, std::size_t& budget) {
  const std::string_view bytes = to_bytes(in.getBytes());
  const std::size_t size = bytes.size() + in.getName().size();
  expect(size <= budget && in.getShape().size() <= feature_dimensions_max,
         "its sizes do not add up");
  budget -= size;
  const ValueType type{dtype_named(to_string(in.getDtype())), to_vector(in.getShape())};
  expect(type.is_string() ? is_utf8(bytes) : bytes.size() == type.row_bytes(),
         "a value does not fit its type");
  expect(is_utf8(to_string(in.getName())), "a name is not UTF-8");
  return {to_string(in.getName()), Array::collect(type, 1, [&](std::size_t) { return bytes; })};
}

}  // namespace

std::string encode_node(const NodeRecord& node) {
  const auto message = Message<wire::Node>::build([&](wire::Node::Builder out) {
    if (const auto* id = std::get_if<std::int64_t>(&node.id)) out.getId().setInt64(*id);
    if (const auto* id = std::get_if<std::uint64_t>(&node.id)) out.getId().setUint64(*id);
    if (const auto* id = std::get_if<std::string>(&node.id)) out.getId().setString(to_data(*id));
    write_each(node.features, out.initFeatures(list_size(node.features)),
               [](const NamedArray& feature, wire::Node::Value::Builder value) {
                 value.setName(feature.name);
                 value.setDtype(std::string(name_of(feature.values.type.dtype)));
                 value.setShape(to_list(feature.values.type.shape));
                 value.setBytes(to_data(feature.values.view()[0]));
               });
  });
  return std::string(message.bytes());
}

NodeRecord decode_node(std::string_view bytes) {
  expect(bytes.size() > sizeof(capnp::word), "it is too short");
  try {
    return Message<wire::Node>::from_bytes(bytes).read([&](wire::Node::Reader in) {
      NodeRecord node;
      const auto id = in.getId();
      if (id.isString()) {
        expect(is_utf8(to_bytes(id.getString())), "its id is not UTF-8");
        node.id = std::string(to_bytes(id.getString()));
      } else if (id.isUint64()) {
        node.id = id.getUint64();
      } else {
        expect(id.isInt64(), "its id is of an unknown kind");
        node.id = id.getInt64();
      }
      expect(in.getFeatures().size() <= features_per_type_max, "it has too many features");
      std::size_t budget = bytes.size();
      node.features =
          read_each(in.getFeatures(), [&](auto value) { return read_value(value, budget); });
      return node;
    });
  } catch (const kj::Exception&) {
    fail(Errc::bad_format, "This is not a node's message: it is cut short or malformed.");
  }
}

}  // namespace shoal
