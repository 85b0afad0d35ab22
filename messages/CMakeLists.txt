file(GLOB schemas CONFIGURE_DEPENDS *.capnp)
set(CAPNPC_SRC_PREFIX ${PROJECT_SOURCE_DIR})
set(CAPNPC_OUTPUT_DIR ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${CAPNPC_OUTPUT_DIR})
capnp_generate_cpp(sources headers ${schemas})

add_executable(plain_structs plain_structs.cpp)
target_compile_options(plain_structs PRIVATE -O0 "SHELL:-include ${CMAKE_CURRENT_SOURCE_DIR}/kj_compat.hpp")
target_link_libraries(plain_structs PRIVATE CapnProto::capnp)
list(TRANSFORM headers REPLACE "capnp[.]h$" codec.h OUTPUT_VARIABLE copies)
list(APPEND copies ${CAPNPC_OUTPUT_DIR}/messages/queries.inc
     ${CAPNPC_OUTPUT_DIR}/messages/query_codec.inc)
add_custom_command(
  OUTPUT ${copies}
  COMMAND ${SHOAL_CAPNP} compile -o $<TARGET_FILE:plain_structs>:${CAPNPC_OUTPUT_DIR}/messages
          --src-prefix ${CMAKE_CURRENT_SOURCE_DIR} ${schemas}
  DEPENDS plain_structs ${schemas})

add_library(shoal_messages STATIC ${sources} ${copies})
target_include_directories(shoal_messages PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_include_directories(shoal_messages SYSTEM PUBLIC $<BUILD_INTERFACE:${CAPNPC_OUTPUT_DIR}>)
target_compile_options(shoal_messages PUBLIC
  "$<BUILD_INTERFACE:SHELL:-include ${CMAKE_CURRENT_SOURCE_DIR}/kj_compat.hpp>"
  "$<INSTALL_INTERFACE:SHELL:-include messages/kj_compat.hpp>")
target_link_libraries(shoal_messages PUBLIC CapnProto::capnp)
