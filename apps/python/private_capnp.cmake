# Keeps the module's Cap'n Proto apart from any other in the process, such as pycapnp's.
#
# Each type that KJ allocates has one HeapDisposer<T>::instance, which destroys it. g++ makes these
# "unique" symbols, which the dynamic linker merges by name across the whole process, even between
# libraries that were loaded privately. So one release would destroy the other's objects.
#
# They are in the system's shared libraries, beyond the reach of the module's own link flags, and
# Debian's static ones cannot go into a module. So a small library defines each again as an ordinary
# symbol. The module loads it before Cap'n Proto, whose lookups then end there and are never merged.

set(libraries "")
foreach(name kj kj-async kj-tls capnp capnp-rpc)
  get_target_property(library CapnProto::${name} LOCATION)
  list(APPEND libraries ${library})
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${libraries})
execute_process(COMMAND ${CMAKE_NM} --dynamic --defined-only ${libraries}
                OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " u _ZN2kj1_12HeapDisposerI[A-Za-z0-9_]+8instanceE" disposers "${symbols}")
list(REMOVE_DUPLICATES disposers)

# A disposer holds only the pointer to its virtual functions, which are two words into their table.
list(TRANSFORM disposers REPLACE " u _Z(.*)8instanceE" [[
extern const void* const _ZTV\1E[] __attribute__((weak))@end@
const void* const _Z\18instanceE = _ZTV\1E + 2@end@
]])
list(JOIN disposers "" source)
set(end ";")
file(CONFIGURE OUTPUT kj_disposers.c CONTENT "${source}" @ONLY)

add_library(shoal_kj_disposers SHARED ${CMAKE_CURRENT_BINARY_DIR}/kj_disposers.c)
