# A project of someone else's, which takes xgrad from an installed prefix or, given XGRAD_GIT, from that repository.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

if(XGRAD_GIT)
  include(FetchContent)
  FetchContent_Declare(xgrad GIT_REPOSITORY ${XGRAD_GIT} GIT_TAG ${XGRAD_COMMIT})
  FetchContent_MakeAvailable(xgrad)
else()
  find_package(xgrad 0.1 REQUIRED COMPONENTS xtensor)
endif()

foreach(program IN ITEMS reference low_rank ${XGRAD_MORE_PROGRAMS})
  add_executable(${program} ${program}.cpp)
  target_compile_options(${program} PRIVATE -Wall -Wextra -Werror)
  target_link_libraries(${program} PRIVATE xgrad::xgrad)
endforeach()
