# Each NAME.cpp here is the target bench_NAME, and each libtorch/NAME.cpp the target libtorch_NAME.
# ./dev bench builds those that it runs.

file(GLOB programs CONFIGURE_DEPENDS *.cpp)
foreach(path IN LISTS programs)
  cmake_path(GET path STEM name)
  if(name STREQUAL distributed AND NOT TARGET xgrad::distributed)
    continue()
  endif()
  add_executable(bench_${name} ${path})
  xgrad_own_code(bench_${name})
  target_link_libraries(bench_${name} PRIVATE xgrad::xgrad Threads::Threads)
endforeach()
target_link_libraries(bench_costs PRIVATE xgrad::xtensor)
if(TARGET bench_distributed)
  target_link_libraries(bench_distributed PRIVATE xgrad::distributed)
endif()

# bench_ops times the rows of the tests' tables. They take long to optimise, so only ./dev bench ops builds them.
add_library(bench_op_tables OBJECT EXCLUDE_FROM_ALL ../tests/autograd/op_table.cpp ../tests/nn/table.cpp)
xgrad_own_code(bench_op_tables)
target_include_directories(bench_op_tables PUBLIC ops ../tests)
target_link_libraries(bench_op_tables PRIVATE xgrad::xgrad)
# The linter is to see these sources with the tests' flags.
set_target_properties(bench_op_tables PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
set_target_properties(bench_ops PROPERTIES EXCLUDE_FROM_ALL ON)
target_sources(bench_ops PRIVATE ops/extra_table.cpp)
target_link_libraries(bench_ops PRIVATE bench_op_tables)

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
