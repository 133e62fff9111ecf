# Tests of the project's shape: what its modules include, and the ways in which another project takes it in.

add_test(NAME "package: modules include only what they may"
         COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/includes.sh ${PROJECT_SOURCE_DIR})

add_test(NAME "package: ops leave the elements to kernels"
         COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/elements.sh ${PROJECT_SOURCE_DIR})

add_test(NAME "package: a user's rule is inlined into its loops"
         COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/inlined.sh ${CMAKE_CXX_COMPILER} ${XGRAD_INCLUDE_TREE})

if(XGRAD_INSTALL AND NOT CMAKE_CROSSCOMPILING)
  foreach(way IN ITEMS find_package pkg-config deb FetchContent)
    add_test(NAME "package: ${way}" COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/adopt.sh ${way} ${PROJECT_BINARY_DIR})
    set_tests_properties("package: ${way}" PROPERTIES ENVIRONMENT CXX=${CMAKE_CXX_COMPILER} SKIP_RETURN_CODE 77
                                                      RESOURCE_LOCK install_manifest)
  endforeach()
  set_tests_properties("package: FetchContent" PROPERTIES PROCESSORS 2 COST 100)
endif()
