cmake_minimum_required(VERSION 3.22)

file(STRINGS version.hpp version_parts REGEX "int version_")
list(TRANSFORM version_parts REPLACE "[^0-9]" "")
list(JOIN version_parts . version)
project(xgrad VERSION ${version} DESCRIPTION "A small autodiff framework with its optimizers built in" LANGUAGES CXX)

option(XGRAD_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(XGRAD_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(XGRAD_INSTALL "Add the rules for installing and packaging" ${PROJECT_IS_TOP_LEVEL})
option(XGRAD_WERROR "Treat warnings in xgrad's own code as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

include(cmake/dependencies.cmake)
include(cmake/library.cmake)

if(XGRAD_INSTALL)
  include(cmake/package.cmake)
endif()
if(XGRAD_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(XGRAD_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
