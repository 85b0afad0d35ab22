# Defines shoal::client.

# Cap'n Proto's package file needs C.
enable_language(C)
include(${CMAKE_CURRENT_LIST_DIR}/libraries.cmake)
if(shoal_missing)
  shoal_describe_missing(shoal_NOT_FOUND_MESSAGE)
  set(shoal_FOUND FALSE)
  return()
endif()
include(${CMAKE_CURRENT_LIST_DIR}/shoal-targets.cmake)
