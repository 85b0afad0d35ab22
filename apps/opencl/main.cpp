#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <map>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "messages/resources.capnp.h"
#include "runtime/core/frames.hpp"
#include "runtime/core/wire.hpp"

namespace shoal {

// shoal-opencl holds one OpenCL device for the process that started it, and answers DeviceRequests
// on its standard input and output. A driver that aborts or hangs then costs only this process.

namespace {

void check(cl_int status, const char* call) {
  if (status != CL_SUCCESS)
    throw std::runtime_error(std::string(call) + " failed with OpenCL error " +
                             std::to_string(status));
}

template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

/// Calls a function that returns a handle, and takes a status as its last argument.
template <class Handle>
Owned<Handle> create(const char* call, cl_int (*release)(Handle), auto make, auto... arguments) {
  cl_int status = CL_SUCCESS;
  const Handle handle = make(arguments..., &status);
  check(status, call);
  return {handle, release};
}

std::string text_of(auto get, auto... arguments) {
  std::size_t size = 0;
  get(arguments..., 0, nullptr, &size);
  std::string text(size, '\0');
  get(arguments..., size, text.data(), nullptr);
  return text.substr(0, text.find('\0'));
}

cl_ulong number_of(cl_device_id device, cl_device_info name) {
  cl_ulong number = 0;
  check(clGetDeviceInfo(device, name, sizeof number, &number, nullptr), "clGetDeviceInfo");
  return number;
}

/// With no driver, or no device, the first call fails and the list is empty.
template <class Id>
std::vector<Id> ids_of(auto get, auto... arguments) {
  cl_uint count = 0;
  if (get(arguments..., 0, nullptr, &count) != CL_SUCCESS) return {};
  std::vector<Id> ids(count);
  check(get(arguments..., count, ids.data(), nullptr), "Listing devices");
  return ids;
}

std::vector<cl_platform_id> platforms() { return ids_of<cl_platform_id>(clGetPlatformIDs); }

std::vector<cl_device_id> devices_of(cl_platform_id platform) {
  return ids_of<cl_device_id>(clGetDeviceIDs, platform, cl_device_type{CL_DEVICE_TYPE_ALL});
}

void list_devices(wire::DeviceReply::Builder reply) {
  const auto all = platforms();
  std::vector<std::tuple<unsigned, unsigned, cl_device_id>> places;
  for (unsigned platform = 0; platform < all.size(); ++platform) {
    const auto devices = devices_of(all[platform]);
    for (unsigned device = 0; device < devices.size(); ++device)
      places.emplace_back(platform, device, devices[device]);
  }
  write_each(places, reply.initDevices(list_size(places)), [&](const auto& place, auto out) {
    const auto [platform, device, id] = place;
    out.setPlatform(platform);
    out.setDevice(device);
    out.setPlatformName(text_of(clGetPlatformInfo, all[platform], CL_PLATFORM_NAME));
    out.setName(text_of(clGetDeviceInfo, id, CL_DEVICE_NAME));
    out.setIsCpu((number_of(id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0);
    out.setBufferBytesMax(std::min(number_of(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
                                   number_of(id, CL_DEVICE_GLOBAL_MEM_SIZE) / 5));
  });
}

class OpenDevice {
 public:
  explicit OpenDevice(cl_device_id id)
      : id_(id),
        context_(create("clCreateContext", clReleaseContext, clCreateContext, nullptr, 1U, &id_,
                        nullptr, nullptr)),
        queue_(create("clCreateCommandQueue", clReleaseCommandQueue, clCreateCommandQueue,
                      context_.get(), id_, 0U)) {}

  void diagnose() const {
    const Buffer pattern = Buffer::copy_of("What goes to the device must come back.");
    const Owned<cl_mem> buffer = allocate(pattern.size());
    write(buffer, 0, pattern);
    if (read(buffer, pattern.size()).chars() != pattern.chars())
      throw std::runtime_error("Its memory does not keep what is written");
  }

  void program(const Buffer& image, bool is_binary) {
    const std::size_t size = image.size();
    const auto* bytes = image.as<const unsigned char>().data();
    const char* text = image.chars().data();
    program_ =
        is_binary ? create("clCreateProgramWithBinary", clReleaseProgram, clCreateProgramWithBinary,
                           context_.get(), 1U, &id_, &size, &bytes, nullptr)
                  : create("clCreateProgramWithSource", clReleaseProgram, clCreateProgramWithSource,
                           context_.get(), 1U, &text, &size);
    if (clBuildProgram(program_.get(), 1, &id_, "", nullptr, nullptr) == CL_SUCCESS) return;
    throw std::runtime_error(
        "The kernel does not build: " +
        text_of(clGetProgramBuildInfo, program_.get(), id_, CL_PROGRAM_BUILD_LOG).substr(0, 1000));
  }

  [[nodiscard]] Buffer binary() const {
    std::size_t size = 0;
    check(clGetProgramInfo(program_.get(), CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr),
          "clGetProgramInfo");
    Buffer bytes = Buffer::allocate(size);
    std::array targets{bytes.data()};
    check(clGetProgramInfo(program_.get(), CL_PROGRAM_BINARIES, sizeof targets, &targets, nullptr),
          "clGetProgramInfo");
    return bytes;
  }

  Buffer launch(wire::DeviceRequest::Launch::Reader launch, const Columns& columns) {
    const auto in = launch.getRun();
    for (const std::uint64_t id : launch.getDrops()) held_.erase(id);
    for (std::size_t i = 0; const auto upload : launch.getUploads())
      write(buffer_of(upload), upload.getOffset(), columns.at(i++));
    std::vector<Owned<cl_mem>> buffers;
    for (const std::uint64_t id : launch.getArguments()) buffers.push_back(held_.at(id));
    buffers.push_back(allocate(in.getOutputBytes()));

    const auto kernel = create("clCreateKernel", clReleaseKernel, clCreateKernel, program_.get(),
                               in.getKernel().cStr());
    cl_uint argument = 0;
    for (const auto& buffer : buffers) {
      const std::array handle{buffer.get()};
      check(clSetKernelArg(kernel.get(), argument++, sizeof handle, &handle), "clSetKernelArg");
    }
    for (const cl_uint scalar : in.getScalars())
      check(clSetKernelArg(kernel.get(), argument++, sizeof scalar, &scalar), "clSetKernelArg");
    std::array<std::size_t, 3> group{};
    check(clGetKernelWorkGroupInfo(kernel.get(), id_, CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
                                   sizeof group, group.data(), nullptr),
          "clGetKernelWorkGroupInfo");
    const std::vector<std::size_t> items = to_vector(in.getWorkItems());
    check(
        clEnqueueNDRangeKernel(queue_.get(), kernel.get(), list_size(items), nullptr, items.data(),
                               group[0] == 0 ? nullptr : group.data(), 0, nullptr, nullptr),
        "clEnqueueNDRangeKernel");
    if (const auto next = in.getNext(); next.getId() != 0) {
      check(clEnqueueCopyBuffer(queue_.get(), buffers.back().get(), buffer_of(next).get(), 0,
                                next.getOffset(), in.getOutputBytes(), 0, nullptr, nullptr),
            "clEnqueueCopyBuffer");
    }
    return read(buffers.back(), in.getOutputBytes());
  }

  void free_memory() { held_.clear(); }

 private:
  [[nodiscard]] Owned<cl_mem> allocate(std::size_t bytes) const {
    return create("clCreateBuffer", clReleaseMemObject, clCreateBuffer, context_.get(),
                  CL_MEM_READ_WRITE, bytes, nullptr);
  }

  const Owned<cl_mem>& buffer_of(wire::DeviceRequest::Range::Reader range) {
    Owned<cl_mem>& buffer = held_[range.getId()];
    if (!buffer) buffer = allocate(range.getBufferBytes());
    return buffer;
  }

  void write(const Owned<cl_mem>& buffer, std::size_t offset, const Buffer& bytes) const {
    check(clEnqueueWriteBuffer(queue_.get(), buffer.get(), CL_TRUE, offset, bytes.size(),
                               bytes.data(), 0, nullptr, nullptr),
          "clEnqueueWriteBuffer");
  }

  [[nodiscard]] Buffer read(const Owned<cl_mem>& buffer, std::size_t size) const {
    Buffer bytes = Buffer::allocate(size);
    check(clEnqueueReadBuffer(queue_.get(), buffer.get(), CL_TRUE, 0, size, bytes.data(), 0,
                              nullptr, nullptr),
          "clEnqueueReadBuffer");
    return bytes;
  }

  cl_device_id id_;
  Owned<cl_context> context_;
  Owned<cl_command_queue> queue_;
  Owned<cl_program> program_;
  std::map<std::uint64_t, Owned<cl_mem>> held_;
};

Packet<wire::DeviceReply> answer(const Packet<wire::DeviceRequest>& request,
                                 std::unique_ptr<OpenDevice>& device) try {
  Columns results;
  auto reply = Message<wire::DeviceReply>::build([&](wire::DeviceReply::Builder out) {
    request.message.read([&](wire::DeviceRequest::Reader in) {
      if (in.isList()) return list_devices(out);
      if (!device)
        device = std::make_unique<OpenDevice>(
            devices_of(platforms().at(in.getPlatform())).at(in.getDevice()));
      if (in.isDiagnose()) device->diagnose();
      if (in.isProgram()) device->program(request.columns.at(0), in.getProgram());
      if (in.isBinary()) results.push_back(device->binary());
      if (in.isLaunch()) results.push_back(device->launch(in.getLaunch(), request.columns));
      if (in.isFreeMemory()) device->free_memory();
    });
  });
  return {std::move(reply), std::move(results)};
} catch (const std::exception& error) {
  return {Message<wire::DeviceReply>::build([&](auto out) { out.setError(error.what()); })};
}

[[noreturn]] void serve() {
  // Drivers print to standard output.
  std::FILE* const replies = fdopen(dup(STDOUT_FILENO), "wb");
  dup2(STDERR_FILENO, STDOUT_FILENO);
  const auto receive = [](std::span<char> into) {
    if (std::fread(into.data(), 1, into.size(), stdin) < into.size()) _exit(0);
  };
  for (std::unique_ptr<OpenDevice> device;; std::fflush(replies)) {
    send_frame(
        answer(receive_frame<wire::DeviceRequest>(receive), device),
        [&](std::string_view bytes) { std::fwrite(bytes.data(), 1, bytes.size(), replies); });
  }
}

}  // namespace

}  // namespace shoal

int main() { shoal::serve(); }
