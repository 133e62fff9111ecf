# The targets fuzz_NAME, which ./dev fuzz builds and runs. They have their own copy of io/, which guides the fuzzer.

file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/io/*.cpp)
add_library(xgrad_fuzzed_io STATIC EXCLUDE_FROM_ALL ${sources})
xgrad_own_code(xgrad_fuzzed_io)
target_compile_options(xgrad_fuzzed_io PUBLIC -O1 -fsanitize=fuzzer-no-link)
target_link_libraries(xgrad_fuzzed_io PUBLIC xgrad::xgrad fmt::fmt
                      PRIVATE nlohmann_json::nlohmann_json PkgConfig::xgrad_libzip ZLIB::ZLIB
                              PkgConfig::xgrad_libutf8proc Iconv::Iconv)
set_target_properties(xgrad_fuzzed_io PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

foreach(parser IN ITEMS pickle pth json npy safetensors idx csv)
  add_executable(fuzz_${parser} EXCLUDE_FROM_ALL target.cpp)
  xgrad_own_code(fuzz_${parser})
  target_compile_definitions(fuzz_${parser} PRIVATE XGRAD_PARSER=${parser} XGRAD_TEST_DIR="${PROJECT_SOURCE_DIR}/tests")
  target_link_options(fuzz_${parser} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz_${parser} PRIVATE xgrad_fuzzed_io)
endforeach()
