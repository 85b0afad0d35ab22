find_package(absl REQUIRED)
find_package(FastFloat REQUIRED)
find_package(LibArchive REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(shoal_runtime STATIC ${sources})
target_link_libraries(shoal_runtime
  PUBLIC shoal_messages absl::flat_hash_set fmt::fmt Threads::Threads
  PRIVATE absl::flat_hash_map absl::strings FastFloat::fast_float
          LibArchive::LibArchive nlohmann_json::nlohmann_json OpenSSL::Crypto PkgConfig::xxhash
          spdlog::spdlog SQLite::SQLite3 ZLIB::ZLIB)
