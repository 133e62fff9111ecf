# Defines xgrad::openblas if OpenBLAS is found, for the build and for the installed package.

if(TARGET xgrad::openblas)
  return()
endif()

# Fedora has no openblas.pc, and keeps the headers in a folder of their own.
pkg_check_modules(xgrad_openblas QUIET openblas)
find_library(XGRAD_OPENBLAS_LIBRARY NAMES ${xgrad_openblas_LIBRARIES} openblas HINTS ${xgrad_openblas_LIBRARY_DIRS})
find_path(XGRAD_OPENBLAS_INCLUDE_DIR openblas_config.h HINTS ${xgrad_openblas_INCLUDE_DIRS} PATH_SUFFIXES openblas)

if(XGRAD_OPENBLAS_LIBRARY AND XGRAD_OPENBLAS_INCLUDE_DIR)
  file(STRINGS ${XGRAD_OPENBLAS_INCLUDE_DIR}/openblas_config.h xgrad_openblas_VERSION REGEX "define OPENBLAS_VERSION")
  string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" xgrad_openblas_VERSION "${xgrad_openblas_VERSION}")
  add_library(xgrad::openblas INTERFACE IMPORTED)
  target_link_libraries(xgrad::openblas INTERFACE ${XGRAD_OPENBLAS_LIBRARY})
  target_include_directories(xgrad::openblas INTERFACE ${XGRAD_OPENBLAS_INCLUDE_DIR})
endif()
