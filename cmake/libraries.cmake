# Finds what Shoal's libraries link, for its own build and for find_package(shoal). Each one that is
# absent adds its Debian package to shoal_missing.

macro(shoal_note found package)
  if(NOT ${found})
    list(APPEND shoal_missing ${package})
  endif()
endmacro()

macro(shoal_find package name)
  find_package(${name} ${ARGN} QUIET)
  shoal_note(${name}_FOUND ${package})
endmacro()

macro(shoal_find_module package name module)
  if(PkgConfig_FOUND)
    pkg_check_modules(${name} QUIET IMPORTED_TARGET ${module})
    shoal_note(${name}_FOUND ${package})
  endif()
endmacro()

set(shoal_missing "")
find_package(Threads REQUIRED)
shoal_find(pkgconf PkgConfig)
shoal_find(libabsl-dev absl)
shoal_find(libarchive-dev LibArchive)
shoal_find(libcivetweb-dev civetweb)
shoal_find(libfast-float-dev FastFloat)
shoal_find(libfmt-dev fmt)
shoal_find(libpugixml-dev pugixml)
shoal_find(libspdlog-dev spdlog)
shoal_find(libsqlite3-dev SQLite3)
shoal_find(libssl-dev OpenSSL 3)
shoal_find(libtomlplusplus-dev tomlplusplus)
shoal_find(nlohmann-json3-dev nlohmann_json)
shoal_find(zlib1g-dev ZLIB)
shoal_find_module(libcurl4-openssl-dev curl libcurl)
shoal_find_module(liburing-dev uring liburing)
shoal_find_module(libxxhash-dev xxhash libxxhash)
shoal_find_module(prometheus-cpp-dev prometheus prometheus-cpp-core)

# CAF 0.17 ships no package file.
find_path(CAF_INCLUDE_DIR caf/actor_system.hpp)
find_library(CAF_CORE_LIBRARY caf_core)
shoal_note(CAF_INCLUDE_DIR libcaf-dev)

# Cap'n Proto's package file stops everything if its compiler, zlib or OpenSSL is absent.
find_program(SHOAL_CAPNP capnp)
find_path(SHOAL_CAPNP_INCLUDE_DIR capnp/message.h)
shoal_note(SHOAL_CAPNP capnproto)
shoal_note(SHOAL_CAPNP_INCLUDE_DIR libcapnp-dev)
if(NOT shoal_missing)
  shoal_find(libcapnp-dev CapnProto)
endif()

macro(shoal_describe_missing text)
  list(JOIN shoal_missing " " ${text})
  set(${text} "Shoal needs system packages that are missing. On Debian 12, run:\n  sudo apt-get install ${${text}}\n")
endmacro()
