execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
if(SKBUILD_SABI_VERSION)
  # Before Python 3.12, nanobind reaches the stable ABI only with its backend in another package.
  nanobind_add_module(_core BACKEND_MODULE nanobind_backend NB_SUPPRESS_WARNINGS ${sources})
else()
  nanobind_add_module(_core NB_SUPPRESS_WARNINGS NOSTRIP ${sources})
  target_compile_options(nanobind-static PRIVATE -w)
endif()
target_compile_definitions(_core PRIVATE SHOAL_VERSION="${PROJECT_VERSION}")
set(installed _core shoal-opencl)
if(NOT SHOAL_STATIC_CAPNP)
  include(private_capnp.cmake)
  # The disposers must come first, and stay although the module itself uses none of them.
  set(CMAKE_LINK_LIBRARY_USING_always
      LINKER:--push-state,--no-as-needed <LINK_ITEM> LINKER:--pop-state)
  set(CMAKE_LINK_LIBRARY_USING_always_SUPPORTED TRUE)
  target_link_libraries(_core PRIVATE $<LINK_LIBRARY:always,shoal_kj_disposers>)
  set_property(TARGET _core APPEND PROPERTY INSTALL_RPATH $ORIGIN)
  list(APPEND installed shoal_kj_disposers)
endif()
target_link_libraries(_core PRIVATE shoal_actors_client shoal_progress)
# This does the disposers' job for a Cap'n Proto that was built as static libraries.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)

if(SKBUILD)
  install(TARGETS ${installed} DESTINATION shoal)
else()
  install(TARGETS ${installed} DESTINATION ${Python_SITEARCH}/shoal)
  install(DIRECTORY shoal DESTINATION ${Python_SITEARCH} PATTERN __pycache__ EXCLUDE)
  # As pip does. Otherwise a Python that may not write there compiles the package at every start.
  install(CODE "execute_process(COMMAND \"${Python_EXECUTABLE}\" -m compileall -q
                                        \"${Python_SITEARCH}/shoal\")")
endif()
