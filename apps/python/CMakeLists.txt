execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS NOSTRIP ${sources})
target_compile_definitions(_core PRIVATE SHOAL_VERSION="${PROJECT_VERSION}")
target_link_libraries(_core PRIVATE shoal_actors shoal_progress)
target_compile_options(nanobind-static PRIVATE -w)

if(SKBUILD)
  install(TARGETS _core shoal-opencl DESTINATION shoal)
else()
  install(TARGETS _core shoal-opencl DESTINATION ${Python_SITEARCH}/shoal)
  install(DIRECTORY shoal DESTINATION ${Python_SITEARCH} PATTERN __pycache__ EXCLUDE)
endif()
