find_package(Catch2 REQUIRED)

# Tests are compiled without optimisation: their time goes into the library, which has it.
add_library(xgrad_test_support STATIC support/main.cpp support/check.cpp)
xgrad_own_code(xgrad_test_support)
target_compile_options(xgrad_test_support PUBLIC -O0)
target_compile_definitions(xgrad_test_support PUBLIC XGRAD_TEST_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
target_include_directories(xgrad_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(xgrad_test_support PUBLIC xgrad::xtensor Catch2::Catch2 fmt::fmt nlohmann_json::nlohmann_json)

include(Catch)
foreach(module IN LISTS XGRAD_MODULES)
  file(GLOB sources CONFIGURE_DEPENDS ${module}/*.cpp)
  if(sources)
    add_executable(test_${module} ${sources})
    xgrad_own_code(test_${module})
    target_link_libraries(test_${module} PRIVATE xgrad_test_support)
    catch_discover_tests(test_${module} TEST_PREFIX "${module}: ")
  endif()
endforeach()

add_subdirectory(package)
