# The target xgrad::distributed, where there is an MPI. Nothing else depends on it.

option(XGRAD_USE_MPI "Build xgrad::distributed if MPI is found" ON)
if(NOT XGRAD_USE_MPI OR CMAKE_CROSSCOMPILING)
  return()
endif()
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS CXX)
if(NOT MPI_FOUND)
  return()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS distributed/*.cpp)
add_library(xgrad_distributed ${sources})
add_library(xgrad::distributed ALIAS xgrad_distributed)
xgrad_own_code(xgrad_distributed)
set_target_properties(xgrad_distributed PROPERTIES
  EXPORT_NAME distributed POSITION_INDEPENDENT_CODE ON INSTALL_RPATH $ORIGIN VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_link_libraries(xgrad_distributed PUBLIC xgrad PRIVATE fmt::fmt MPI::MPI_CXX)
