add_library(shoal_client INTERFACE)
add_library(shoal::client ALIAS shoal_client)
set_target_properties(shoal_client PROPERTIES EXPORT_NAME client)
target_compile_features(shoal_client INTERFACE cxx_std_20)
target_include_directories(shoal_client INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_link_libraries(shoal_client INTERFACE shoal_actors_client)

# Its test builds it against an installed Shoal. This target is for clang-tidy.
add_executable(sample_batches EXCLUDE_FROM_ALL ../examples/cpp/sample_batches.cpp)
target_link_libraries(sample_batches PRIVATE shoal::client)

if(SKBUILD)
  return()
endif()

include(CMakePackageConfigHelpers)
write_basic_package_version_file(shoal-config-version.cmake COMPATIBILITY AnyNewerVersion)
get_property(folders GLOBAL PROPERTY shoal_folders)
install(TARGETS shoal_client ${folders} shoal_runtime shoal_base shoal_messages EXPORT shoal-targets
        ARCHIVE DESTINATION lib INCLUDES DESTINATION include/shoal)
install(EXPORT shoal-targets NAMESPACE shoal:: DESTINATION lib/cmake/shoal)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/cmake/ DESTINATION lib/cmake/shoal)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/shoal-config-version.cmake DESTINATION lib/cmake/shoal)
install(FILES shoal.hpp DESTINATION include/shoal)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/actors ${PROJECT_SOURCE_DIR}/runtime
                  ${PROJECT_SOURCE_DIR}/messages ${PROJECT_BINARY_DIR}/generated/messages
        DESTINATION include/shoal FILES_MATCHING PATTERN *.hpp PATTERN *.h PATTERN *.inc
        PATTERN *.capnp)
