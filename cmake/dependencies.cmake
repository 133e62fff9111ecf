# Finds the compiler's and the libraries' versions, and stops if one is missing or older than Debian 12's.

function(xgrad_require name needed found)
  if(NOT found)
    set(state "it was not found")
  elseif(found VERSION_LESS needed)
    set(state "found ${found}")
  else()
    return()
  endif()
  message(FATAL_ERROR "xgrad needs ${name} ${needed} or newer, but ${state}. conda-forge has all that it needs:\n"
                      "  micromamba create -f ${PROJECT_SOURCE_DIR}/environment.yml\n  micromamba activate xgrad\n"
                      "Then configure again in an empty folder. docs/development.md lists the system's packages.")
endfunction()

macro(xgrad_find_package name package needed)
  find_package(${package} QUIET)
  xgrad_require(${name} ${needed} "${${package}_VERSION}")
endmacro()

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  xgrad_require(GCC 12 "${CMAKE_CXX_COMPILER_VERSION}")
elseif(CMAKE_CXX_COMPILER_ID MATCHES Clang)
  xgrad_require(Clang 14 "${CMAKE_CXX_COMPILER_VERSION}")
endif()

# Clang takes whichever standard library is installed, and that may be older than it.
include(CheckCXXSourceCompiles)
check_cxx_source_compiles("
  #include <cstddef>
  #if (defined(_GLIBCXX_RELEASE) && _GLIBCXX_RELEASE < 12) || (defined(_LIBCPP_VERSION) && _LIBCPP_VERSION < 190000)
  #error
  #endif
  int main() {}" XGRAD_STANDARD_LIBRARY_IS_RECENT)
if(NOT XGRAD_STANDARD_LIBRARY_IS_RECENT)
  xgrad_require("libstdc++ 12 or libc++" 19 "")
endif()

find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(Iconv REQUIRED)
find_package(PkgConfig REQUIRED)

xgrad_find_package(Highway hwy 1.0.3)
xgrad_find_package(xtensor xtensor 0.24.3)
xgrad_find_package(xtensor-blas xtensor-blas 0.20)
xgrad_find_package(fmt fmt 9.1)
xgrad_find_package(fast_float FastFloat 3.9)
xgrad_find_package(nlohmann_json nlohmann_json 3.11)
xgrad_find_package(CLI11 CLI11 2.1)

include(${CMAKE_CURRENT_LIST_DIR}/xgrad-openblas.cmake)
if(NOT TARGET xgrad::openblas)
  set(xgrad_openblas_VERSION "")
endif()
xgrad_require(OpenBLAS 0.3.21 "${xgrad_openblas_VERSION}")

# Debian's CMake files for libzip name programs that may not be installed, and it has none for utf8proc.
pkg_check_modules(xgrad_libzip QUIET IMPORTED_TARGET libzip)
xgrad_require(libzip 1.7 "${xgrad_libzip_VERSION}")
pkg_check_modules(xgrad_libutf8proc QUIET IMPORTED_TARGET libutf8proc)
xgrad_require(utf8proc 2.6 "${xgrad_libutf8proc_VERSION}")
