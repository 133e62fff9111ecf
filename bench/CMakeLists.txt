# Each NAME.cpp here is the target bench_NAME, and each libtorch/NAME.cpp the target libtorch_NAME.
# ./dev bench builds those that it runs.

file(GLOB programs CONFIGURE_DEPENDS *.cpp)
foreach(path IN LISTS programs)
  cmake_path(GET path STEM name)
  add_executable(bench_${name} ${path})
  xgrad_own_code(bench_${name})
  target_link_libraries(bench_${name} PRIVATE xgrad::xgrad Threads::Threads)
endforeach()

set(XGRAD_TORCH_PREFIX "" CACHE PATH "A folder with LibTorch's include/ and lib/")
if(EXISTS ${XGRAD_TORCH_PREFIX}/include/torch)
  set(prefix ${XGRAD_TORCH_PREFIX})
  file(GLOB programs CONFIGURE_DEPENDS libtorch/*.cpp)
  foreach(path IN LISTS programs)
    cmake_path(GET path STEM name)
    add_executable(libtorch_${name} EXCLUDE_FROM_ALL ${path})
    xgrad_own_code(libtorch_${name})
    target_include_directories(libtorch_${name} SYSTEM PRIVATE ${prefix}/include
                                                               ${prefix}/include/torch/csrc/api/include)
    target_link_directories(libtorch_${name} PRIVATE ${prefix}/lib)
    target_link_libraries(libtorch_${name} PRIVATE torch_cpu c10)
  endforeach()
endif()
