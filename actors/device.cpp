#include "actors/device.hpp"

namespace shoal {
namespace {

DeviceActor::behavior_type device_actor(const std::shared_ptr<Device>& device) {
  return {[device](const DeviceCall& call) {
    return guarded([&] {
      auto [message, columns] = call.message.read([&](wire::DeviceRequest::Reader in) {
        return device->answer(in, call.payload.columns, *call.payload.control);
      });
      return DeviceAnswer{std::move(message), std::move(columns)};
    });
  }};
}

}  // namespace

DeviceActor spawn_device(caf::actor_system& system, std::shared_ptr<Device> device) {
  return spawn<caf::detached>(system, device_actor, std::move(device));
}

DeviceProxy proxy_of(const DeviceActor& device) {
  return DeviceProxy([device](Packet<wire::DeviceRequest> request, Control& control) {
    DeviceCall call{std::move(request.message), {std::move(request.columns), &control}};
    auto [message, columns] = ask<DeviceAnswer>(device, std::move(call)).get();
    return Packet<wire::DeviceReply>{std::move(message), std::move(columns)};
  });
}

}  // namespace shoal
