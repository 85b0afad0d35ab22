include(Catch)

add_library(test_main STATIC unit/main.cpp)
target_link_libraries(test_main PUBLIC Catch2::Catch2)

function(add_unit_tests layer)
  file(GLOB sources CONFIGURE_DEPENDS unit/${layer}/*.cpp)
  add_executable(${layer}_tests ${sources})
  target_link_libraries(${layer}_tests PRIVATE test_main shoal_${layer})
  catch_discover_tests(${layer}_tests)
endfunction()

# Tests compile much faster unoptimised, and what they test is in the libraries.
add_compile_options(-O0)
target_compile_options(test_main PRIVATE -O0)
add_unit_tests(runtime)
if(SHOAL_ACTORS)
  add_unit_tests(actors)
  target_link_libraries(actors_tests PRIVATE shoal_actors_client ${CAF_CORE_LIBRARY})

  file(GLOB scenarios CONFIGURE_DEPENDS scenarios/*.scenario)
  foreach(scenario ${scenarios})
    get_filename_component(name ${scenario} NAME)
    add_test(NAME ${name} COMMAND shoal scenario ${scenario})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT_MODIFICATION
                         PATH=path_list_append:${PROJECT_SOURCE_DIR}/build/tools/usr/bin)
  endforeach()
  # It makes PoCL overrun a buffer, so its reports are not collected. One from Shoal still fails it.
  set_tests_properties(truncated_kernel.scenario PROPERTIES ENVIRONMENT "ASAN_OPTIONS=")
endif()

# They are compiled where they are used. These targets are for clang-tidy.
add_executable(asan_python EXCLUDE_FROM_ALL asan_python.cpp)
add_library(failing_disk MODULE EXCLUDE_FROM_ALL integration/failing_disk.cpp)

# Only the fuzz preset can link them.
foreach(fuzzer matrix_fuzzer table_fuzzer)
  add_executable(${fuzzer} EXCLUDE_FROM_ALL fuzz/${fuzzer}.cpp)
  target_link_libraries(${fuzzer} PRIVATE shoal_runtime)
  target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer)
endforeach()
