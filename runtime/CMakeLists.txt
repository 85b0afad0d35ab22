# What the headers of any folder may include.
add_library(shoal_base INTERFACE)
target_link_libraries(shoal_base
  INTERFACE shoal_messages absl::flat_hash_set absl::time fmt::fmt Threads::Threads)

shoal_folder(core
  LIBRARIES absl::strings FastFloat::fast_float PkgConfig::uring PkgConfig::xxhash spdlog::spdlog)
shoal_folder(graph
  USES core
  LIBRARIES PkgConfig::xxhash)
shoal_folder(writes
  USES core graph
  LIBRARIES absl::flat_hash_map PkgConfig::xxhash)
shoal_folder(matrix
  USES core graph
  LIBRARIES absl::flat_hash_map)
shoal_folder(resources
  USES core
  LIBRARIES absl::strings nlohmann_json::nlohmann_json pugixml::pugixml tomlplusplus::tomlplusplus)
shoal_folder(metrics
  USES core)
shoal_folder(replication
  USES core graph)
shoal_folder(storage
  USES core graph writes replication
  LIBRARIES absl::flat_hash_map absl::strings PkgConfig::xxhash SQLite::SQLite3)
shoal_folder(caching
  USES core graph
  LIBRARIES absl::flat_hash_map PkgConfig::xxhash)
shoal_folder(sampling
  USES core graph metrics caching
  LIBRARIES absl::flat_hash_map)
shoal_folder(formats
  USES core graph
  LIBRARIES absl::strings LibArchive::LibArchive ZLIB::ZLIB)
shoal_folder(matrix_files
  USES core matrix formats
  LIBRARIES nlohmann_json::nlohmann_json)
shoal_folder(devices
  USES core resources
  LIBRARIES absl::strings OpenSSL::Crypto PkgConfig::xxhash)
shoal_folder(exports
  USES core graph writes storage sampling formats
  LIBRARIES absl::flat_hash_map absl::strings nlohmann_json::nlohmann_json)
shoal_folder(tables
  USES core graph writes formats matrix_files
  LIBRARIES absl::flat_hash_map absl::strings)
shoal_folder(loading
  USES core graph writes matrix resources sampling formats matrix_files exports tables
  LIBRARIES absl::flat_hash_map absl::strings)
shoal_folder(relational
  USES core graph writes sampling formats tables
  LIBRARIES absl::flat_hash_map absl::strings nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
shoal_folder(cluster
  USES core graph writes resources metrics replication storage sampling caching
  LIBRARIES absl::flat_hash_map absl::strings nlohmann_json::nlohmann_json OpenSSL::Crypto)
shoal_folder(server
  USES core graph writes replication storage sampling cluster)
shoal_folder(etcd
  USES core replication storage cluster server
  LIBRARIES absl::strings nlohmann_json::nlohmann_json)
shoal_folder(jobs
  USES core graph writes matrix resources metrics replication storage devices cluster
  LIBRARIES PkgConfig::xxhash)
shoal_folder(propagation
  USES core graph writes matrix resources replication sampling devices cluster jobs
  LIBRARIES absl::flat_hash_map)

# Each file in devices/plugins/ is a plugin, and needs no mention elsewhere.
file(GLOB plugins CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/devices/plugins
     devices/plugins/*.cpp)
list(TRANSFORM plugins PREPEND devices/plugins/ OUTPUT_VARIABLE plugin_sources)
target_sources(shoal_runtime_devices PRIVATE ${plugin_sources})
list(TRANSFORM plugins REPLACE "(.*)[.]cpp" "SHOAL_PLUGIN(make_\\1_plugin)")
list(JOIN plugins "\n" plugins)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/device_plugins.inc CONTENT "${plugins}\n")

get_property(folders GLOBAL PROPERTY shoal_folders)
add_library(shoal_runtime INTERFACE)
target_link_libraries(shoal_runtime INTERFACE ${folders})
