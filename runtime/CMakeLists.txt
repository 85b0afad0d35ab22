# Each file in devices/plugins/ is a plugin, and needs no mention elsewhere.
file(GLOB plugins CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/devices/plugins
     devices/plugins/*.cpp)
list(TRANSFORM plugins REPLACE "(.*)[.]cpp" "SHOAL_PLUGIN(make_\\1_plugin)")
list(JOIN plugins "\n" plugins)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/device_plugins.inc CONTENT "${plugins}\n")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(shoal_runtime STATIC ${sources})
target_link_libraries(shoal_runtime
  PUBLIC shoal_messages absl::flat_hash_set absl::time fmt::fmt Threads::Threads
  PRIVATE absl::flat_hash_map absl::strings absl::time FastFloat::fast_float
          LibArchive::LibArchive nlohmann_json::nlohmann_json OpenSSL::Crypto PkgConfig::xxhash
          pugixml::pugixml spdlog::spdlog SQLite::SQLite3 tomlplusplus::tomlplusplus ZLIB::ZLIB)
