# xgrad inside a host program: a shared library, under a caller that hides its symbols.

add_library(xgrad_shared SHARED $<TARGET_OBJECTS:xgrad>)
target_link_libraries(xgrad_shared PRIVATE xgrad)
target_include_directories(xgrad_shared PUBLIC ${XGRAD_INCLUDE_TREE})
set_target_properties(xgrad_shared PROPERTIES LINKER_LANGUAGE CXX)

add_executable(host host.cpp)
xgrad_own_code(host)
target_compile_options(host PRIVATE -O0 -fvisibility=hidden -fvisibility-inlines-hidden)
target_link_libraries(host PRIVATE xgrad_shared xgrad::openblas Threads::Threads ${CMAKE_DL_LIBS})

foreach(case IN ITEMS guards cycle fork signals traps globals blas)
  add_test(NAME "host: ${case}" COMMAND host ${case})
  set_tests_properties("host: ${case}" PROPERTIES TIMEOUT 300)
endforeach()

# The threads that OpenBLAS starts as it is loaded would take the signal.
set_tests_properties("host: signals" PROPERTIES ENVIRONMENT OPENBLAS_NUM_THREADS=1)

# Debian keeps each build of OpenBLAS in a folder of its own.
foreach(build IN ITEMS serial openmp)
  set(folder /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/openblas-${build})
  add_test(NAME "host: OpenBLAS's ${build} build" COMMAND host blas ${build})
  set_tests_properties("host: OpenBLAS's ${build} build" PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=${folder}
                                                                    SKIP_RETURN_CODE 77)
endforeach()
