# Each NAME.cpp here is a program, built as the target NAME.

# What the examples share is compiled once, which spares each of them CLI11's headers.
file(GLOB sources CONFIGURE_DEPENDS support/*.cpp)
set(support "")
if(sources)
  set(support xgrad_example_support)
  add_library(${support} STATIC ${sources})
  xgrad_own_code(${support})
  target_include_directories(${support} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${support} PUBLIC xgrad::xgrad PRIVATE CLI11::CLI11 fmt::fmt)
endif()

file(GLOB programs CONFIGURE_DEPENDS *.cpp)
foreach(path IN LISTS programs)
  cmake_path(GET path STEM name)
  add_executable(${name} ${path})
  xgrad_own_code(${name})
  target_link_libraries(${name} PRIVATE ${support} xgrad::xtensor)
endforeach()
