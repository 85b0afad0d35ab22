# CAF 0.17 ships no CMake package file.
find_path(CAF_INCLUDE_DIR caf/actor_system.hpp REQUIRED)
find_library(CAF_CORE_LIBRARY caf_core REQUIRED)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-pull)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(shoal_actors STATIC ${sources})
target_include_directories(shoal_actors SYSTEM PRIVATE ${CAF_INCLUDE_DIR})
target_link_libraries(shoal_actors
  PUBLIC shoal_runtime
  PRIVATE ${CAF_CORE_LIBRARY} CapnProto::capnp-rpc CapnProto::kj-tls PkgConfig::prometheus)
