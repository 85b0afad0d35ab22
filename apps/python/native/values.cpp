#include "apps/python/native/bindings.hpp"
#include "runtime/formats/dates.hpp"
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

/// See Dates.in_unit in _dates.py.
nb::tuple count_dates(const Vector<std::int64_t>& counts, int own_digits,
                      const Vector<std::int64_t>& nanoseconds, int digits, bool rounds_up,
                      std::string_view what) {
  const Buffer values = Buffer::of<std::int64_t>(counts.size());
  std::size_t rounded = 0;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const Decimal date = nanoseconds.size() == 0 ? Decimal{counts(i), -own_digits}
                                                 : Instant{counts(i), nanoseconds(i)}.exact();
    const auto count = count_time(date, digits, rounds_up ? Rounding::up : Rounding::down);
    if (!count)
      fail(Errc::bad_number, "{} has a date too far from 1970 for the graph's unit.", what);
    values.as<std::int64_t>()[i] = count->value;
    rounded += count->digits_lost > 0 ? 1 : 0;
  }
  return nb::make_tuple(to_numpy(values, DType::int64), rounded);
}

}  // namespace

void bind_values(nb::module_& module) {
  module.def("parse_text", parse_text)
      .def("count_dates", count_dates)
      .def("format_text", format_text)
      .def("to_message", to_message)
      .def("from_message", from_message);
}

}  // namespace shoal::python
