# The code in the manual. The README and the tutorial are programs, and run. The other pages are only compiled.

function(xgrad_extract name fragments)
  add_custom_command(OUTPUT ${name}.cpp DEPENDS extract.cmake ${ARGN} VERBATIM
    COMMAND ${CMAKE_COMMAND} "-DPAGES=${ARGN}" -DOUTPUT=${name}.cpp -DFRAGMENTS=${fragments}
            -P ${CMAKE_CURRENT_SOURCE_DIR}/extract.cmake)
endfunction()

function(xgrad_run_page name page expected)
  xgrad_extract(${name} OFF ${page})
  add_executable(docs_${name} ${name}.cpp)
  xgrad_own_code(docs_${name})
  target_link_libraries(docs_${name} PRIVATE xgrad::xgrad)
  add_test(NAME "docs: ${name}" COMMAND docs_${name})
  set_tests_properties("docs: ${name}" PROPERTIES PASS_REGULAR_EXPRESSION ${expected})
endfunction()

set(tutorial ${PROJECT_SOURCE_DIR}/docs/tutorial.md)
xgrad_run_page(readme ${PROJECT_SOURCE_DIR}/README.md "0.8643, +0.8822, +0.2076.*0.0553, -0.5219, -0.3904")
xgrad_run_page(tutorial ${tutorial} "-1.1258, -1.1524.* 3\\., 12\\..*accuracy (0.9[89]|1).*same weights: true")

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
list(REMOVE_ITEM pages ${tutorial})
xgrad_extract(pages ON ${pages})
add_library(docs_pages OBJECT pages.cpp)
xgrad_own_code(docs_pages)
target_compile_options(docs_pages PRIVATE -O0 -Wno-unused-variable -Wno-unused-but-set-variable)
target_include_directories(docs_pages PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(docs_pages PRIVATE xgrad::xgrad)

find_program(XGRAD_PYTHON3 python3)
if(XGRAD_PYTHON3 AND NOT CMAKE_CROSSCOMPILING)
  add_test(NAME "docs: the page of PyTorch's names is current"
           COMMAND ${XGRAD_PYTHON3} ${CMAKE_CURRENT_SOURCE_DIR}/names.py check ${CMAKE_CXX_COMPILER} ${XGRAD_INCLUDE_TREE})
endif()
