#include "apps/python/native/bindings.hpp"
#include "runtime/formats/feature_text.hpp"
#include "runtime/formats/node_message.hpp"

namespace shoal::python {
namespace {

Array first_row(const ArrayView& values) {
  return Array::collect(values.type(), 1, [&](std::size_t) { return values[0]; });
}

nb::object parse_text(std::string_view text, std::string_view dtype,
                      const std::vector<std::uint64_t>& shape) {
  const ValueType type{dtype_named(dtype), shape};
  std::string bytes;
  if (!parse_feature_text(text, type, bytes)) {
    fail(Errc::bad_number, "{} is not a value of {}.", quote(text), type.to_string());
  }
  return to_python(Array::collect(type, 1, [&](std::size_t) { return std::string_view(bytes); }));
}

std::string format_text(const Values& row) {
  const ArrayView view = row.view();
  return format_feature_text(view[0], view.type());
}

nb::bytes to_message(const decltype(NodeRecord::id)& id,
                     const std::vector<std::pair<std::string, const Values*>>& features) {
  NodeRecord node{id, {}};
  for (const auto& [name, row] : features) node.features.push_back({name, first_row(row->view())});
  const std::string message = encode_node(node);
  return nb::bytes(message.data(), message.size());
}

nb::tuple from_message(const nb::bytes& message) {
  const NodeRecord node = decode_node({message.c_str(), message.size()});
  return nb::make_tuple(node.id, to_python(node.features));
}

}  // namespace

void bind_values(nb::module_& module) {
  module.def("parse_text", parse_text)
      .def("format_text", format_text)
      .def("to_message", to_message)
      .def("from_message", from_message);
}

}  // namespace shoal::python
