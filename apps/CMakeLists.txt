add_library(shoal_progress STATIC progress/progress_bar.cpp)
target_link_libraries(shoal_progress PUBLIC shoal_runtime)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(shoal ${cli_sources})
target_compile_definitions(shoal PRIVATE SHOAL_VERSION="${PROJECT_VERSION}")
target_link_libraries(shoal PRIVATE shoal_actors_client shoal_progress absl::strings CLI11::CLI11
                                    nlohmann_json::nlohmann_json)
# The only program that loads OpenCL drivers. It is looked for beside the code that starts it.
add_executable(shoal-opencl opencl/main.cpp)
target_link_libraries(shoal-opencl PRIVATE shoal_runtime OpenCL::OpenCL)
add_dependencies(shoal shoal-opencl)

if(SKBUILD)
  install(TARGETS shoal shoal-opencl DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  install(TARGETS shoal shoal-opencl DESTINATION bin)
endif()

# The benchmarks compile it for their own processor. This target is for clang-tidy.
add_library(bare_loops MODULE EXCLUDE_FROM_ALL bench/bare_loops.cpp)
add_executable(stream_graph EXCLUDE_FROM_ALL bench/stream_graph.cpp)

add_subdirectory(cpp)
if(SHOAL_PYTHON)
  add_subdirectory(python)
endif()
