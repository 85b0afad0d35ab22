file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(shoal_actors STATIC ${sources})
target_include_directories(shoal_actors SYSTEM PRIVATE ${CAF_INCLUDE_DIR})
target_link_libraries(shoal_actors
  PUBLIC shoal_runtime
  PRIVATE ${CAF_CORE_LIBRARY} CapnProto::capnp-rpc CapnProto::kj-tls PkgConfig::prometheus)
