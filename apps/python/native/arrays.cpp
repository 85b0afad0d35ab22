#include "apps/python/native/arrays.hpp"

#include <nanobind/stl/vector.h>

#include "runtime/core/error.hpp"

namespace shoal::python {
namespace {

nb::dlpack::dtype to_dlpack(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  const Code code = dtype <= DType::float64   ? Code::Float
                    : dtype == DType::uint8   ? Code::UInt
                    : dtype == DType::boolean ? Code::Bool
                                              : Code::Int;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

nb::object share(const Buffer& buffer, DType dtype, const std::vector<std::size_t>& shape) {
  if (dtype == DType::bfloat16) {  // NumPy has no such type of its own.
    return share(buffer, DType::int16, shape)
        .attr("view")(nb::module_::import_("ml_dtypes").attr("bfloat16"));
  }
  const nb::capsule owner(new Buffer(buffer),
                          [](void* kept) noexcept { delete static_cast<Buffer*>(kept); });
  return nb::ndarray<nb::numpy>(buffer.data(), shape.size(), shape.data(), owner, nullptr,
                                to_dlpack(dtype))
      .cast();
}

}  // namespace

StringList to_strings(const nb::list& strings) {
  StringList list;
  for (const nb::handle item : strings) {
    if (list.size() % 65536 == 0 && PyErr_CheckSignals() != 0) throw nb::python_error();
    Py_ssize_t size = 0;
    const char* text = PyUnicode_AsUTF8AndSize(item.ptr(), &size);
    if (text == nullptr) {
      PyErr_Clear();
      fail(Errc::type_mismatch, "Expected strings, but the value at position {} is {}.",
           list.size(), quote(nb::repr(item).c_str()));
    }
    list.push_back({text, static_cast<std::size_t>(size)});
  }
  return list;
}

Values::Values(std::string_view dtype, const std::vector<std::uint64_t>& shape,
               Vector<std::uint8_t> bytes)
    : rows_(shape.at(0)), bytes_(std::move(bytes)) {
  type_ = {dtype_named(dtype), {shape.begin() + 1, shape.end()}};
}

nb::object to_numpy(const Buffer& buffer, DType dtype) {
  if (buffer.data() == nullptr) return nb::none();
  return share(buffer, dtype, {buffer.size() / size_of(dtype)});
}

nb::object to_int64(std::span<const std::uint64_t> values) {
  const Buffer buffer = Buffer::of<std::uint64_t>(values.size());
  std::ranges::copy(values, buffer.as<std::uint64_t>().begin());
  return to_numpy(buffer, DType::int64);
}

nb::object to_python(const Array& array) {
  if (array.type.is_string()) {
    const ArrayView view = array.view();
    nb::list strings;
    for (std::size_t i = 0; i < view.rows(); ++i) {
      strings.append(nb::str(view[i].data(), view[i].size()));
    }
    return nb::object(std::move(strings));
  }
  std::vector<std::size_t> shape{array.rows};
  shape.insert(shape.end(), array.type.shape.begin(), array.type.shape.end());
  return share(array.bytes, array.type.dtype, shape);
}

nb::dict to_python(const std::vector<NamedArray>& arrays) {
  nb::dict named;
  for (const NamedArray& array : arrays) named[array.name.c_str()] = to_python(array.values);
  return named;
}

nb::object to_python(const Batch& batch) {
  const nb::object raw = nb::module_::import_("shoal._raw");
  nb::list nodes;
  for (const BatchNodes& type : batch.nodes) {
    const bool has_ids = type.string_ids.type.is_string();
    nodes.append(raw.attr("RawNodes")(
        has_ids ? to_python(type.string_ids) : to_numpy(type.keys, DType::int64),
        to_numpy(type.trees, DType::int64), type.per_hop, to_python(type.features)));
  }
  nb::list edges;
  for (const BatchEdges& type : batch.edges) {
    edges.append(raw.attr("RawEdges")(
        share(type.index, DType::int64, {2, type.count}), to_numpy(type.ids, DType::int64),
        to_numpy(type.weights, DType::float32), to_numpy(type.times, DType::int64), type.per_hop,
        to_python(type.features)));
  }
  return raw.attr("RawBatch")(batch.version, nodes, edges,
                              to_numpy(batch.link_sources, DType::int64),
                              to_numpy(batch.link_destinations, DType::int64));
}

}  // namespace shoal::python
