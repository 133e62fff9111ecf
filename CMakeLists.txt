cmake_minimum_required(VERSION 3.22)
project(xgrad VERSION 0.1.0 DESCRIPTION "A small autodiff framework with its optimizers built in" LANGUAGES CXX)

option(XGRAD_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(XGRAD_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(XGRAD_WERROR "Treat warnings in xgrad's own code as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

include(cmake/dependencies.cmake)
include(cmake/library.cmake)

if(XGRAD_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
