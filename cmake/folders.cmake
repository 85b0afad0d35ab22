# shoal_folder(NAME [USES NAME...] [LIBRARIES TARGET...]) makes a library of one folder's sources.
# Names are relative to the calling folder, which is itself ".".
#
# A folder may use only those that were declared before it, so there can be no cycle. `./dev lint`
# checks every #include against folders.txt, which lists what was declared.

file(WRITE ${PROJECT_BINARY_DIR}/folders.txt "")

macro(shoal_name_folder name path target)
  file(RELATIVE_PATH ${path} ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${name})
  string(REGEX REPLACE "/[.]?$" "" ${path} ${${path}})
  string(REPLACE / _ ${target} shoal_${${path}})
endmacro()

function(shoal_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 folder "" "" "USES;LIBRARIES")
  shoal_name_folder(${name} path target)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${path}/*.cpp)
  add_library(${target} STATIC ${sources})
  target_link_libraries(${target} PUBLIC shoal_base PRIVATE ${folder_LIBRARIES})
  foreach(used ${folder_USES})
    shoal_name_folder(${used} used_path used_target)
    if(NOT TARGET ${used_target})
      message(FATAL_ERROR "${path} uses ${used_path}, which must be declared before it.")
    endif()
    target_link_libraries(${target} PUBLIC ${used_target})
    file(APPEND ${PROJECT_BINARY_DIR}/folders.txt "${path} ${used_path}\n")
  endforeach()
  set_property(GLOBAL APPEND PROPERTY shoal_folders ${target})
endfunction()
