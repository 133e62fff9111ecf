# The same tests run alone and on 1 to 4 ranks; jobs.sh starts whole jobs and sees how they end.

add_executable(test_distributed ranks.cpp)
add_executable(distributed_job job.cpp)
foreach(target IN ITEMS test_distributed distributed_job)
  xgrad_own_code(${target})
  target_compile_options(${target} PRIVATE -O0)
endforeach()
target_link_libraries(test_distributed PRIVATE xgrad::distributed xgrad_test_support)
target_link_libraries(distributed_job PRIVATE xgrad::distributed MPI::MPI_CXX)

add_test(NAME "distributed: no launcher" COMMAND test_distributed)
foreach(ranks RANGE 1 4)
  add_test(NAME "distributed: ${ranks} ranks" COMMAND ${MPIEXEC_EXECUTABLE} -n ${ranks} $<TARGET_FILE:test_distributed>)
endforeach()
add_test(NAME "distributed: jobs resume and fail"
         COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/jobs.sh ${MPIEXEC_EXECUTABLE} $<TARGET_FILE:distributed_job>)

# Open MPI has to be allowed to run as root and on few cores, and it leaks.
set(environment OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
                PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_mpi_yield_when_idle=1
                OMPI_MCA_hwloc_base_binding_policy=none LSAN_OPTIONS=detect_leaks=0
                TSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/tsan.supp)
get_property(tests DIRECTORY PROPERTY TESTS)
set_tests_properties(${tests} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 300 RESOURCE_LOCK mpi)
