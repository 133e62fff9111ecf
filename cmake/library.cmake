# The targets xgrad::xgrad and xgrad::xtensor.

set(XGRAD_MODULES tensor autograd nn optim schedule io train)
set(XGRAD_TOP_HEADERS xgrad.hpp xtensor.hpp version.hpp)

# A header sits next to its source. Links give it the path that users write: <xgrad/optim/adamw.hpp>.
set(XGRAD_INCLUDE_TREE ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${XGRAD_INCLUDE_TREE}/xgrad)
foreach(entry IN LISTS XGRAD_MODULES XGRAD_TOP_HEADERS ITEMS distributed distributed.hpp)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${entry} ${XGRAD_INCLUDE_TREE}/xgrad/${entry} SYMBOLIC)
endforeach()

# The standard and the warnings for everything that this project compiles. None of it reaches users' targets.
function(xgrad_own_code target)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF)
  target_compile_features(${target} PRIVATE cxx_std_20)
  target_compile_options(${target} PRIVATE -Wall -Wextra $<$<BOOL:${XGRAD_WERROR}>:-Werror>)
endfunction()

# Most of a small file's time goes into the standard library's templates, which a folder's files can share. So no two
# files of a folder may give a private name to different things.
function(xgrad_unite target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${XGRAD_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(path IN LISTS ARGN)
    cmake_path(GET path PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${path} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Without this flag GCC makes xtensor before 0.26 compute wrong shapes in C++20, silently.
set(XGRAD_XTENSOR_FLAGS "")
if(xtensor_VERSION VERSION_LESS 0.26)
  set(XGRAD_XTENSOR_FLAGS $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-new-ttp-matching>)
endif()

list(TRANSFORM XGRAD_MODULES APPEND /*.cpp OUTPUT_VARIABLE patterns)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
add_library(xgrad ${sources})
xgrad_unite(xgrad ${sources})
# These have flags of their own, or bring large headers that the rest of their folder does not need.
set_source_files_properties(optim/algorithms/rules.cpp tensor/simd.cpp tensor/array.cpp tensor/kernels/cpu/decompose.cpp
                            tensor/kernels/cpu/multiply.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# Each family of loops is compiled once for every SIMD target, by a unit of its own.
file(GLOB families CONFIGURE_DEPENDS tensor/kernels/simd/*.inl)
set(XGRAD_KERNEL_FLAGS "" CACHE STRING "More compiler flags for the SIMD kernels alone")
set_source_files_properties(optim/algorithms/rules.cpp PROPERTIES COMPILE_OPTIONS "${XGRAD_KERNEL_FLAGS}" SKIP_PRECOMPILE_HEADERS ON)
foreach(path IN LISTS families)
  cmake_path(GET path STEM family)
  # Its first line may name the types of lane, as in "// Lanes: float int64_t".
  file(STRINGS ${path} lanes LIMIT_COUNT 1 REGEX "^// Lanes:")
  set(instances "")
  set(tables "")
  foreach(lane IN ITEMS float double int64_t uint8_t)
    string(REGEX MATCH "^(float|double)$" is_real ${lane})
    if(lanes MATCHES ${lane} OR (is_real AND NOT lanes))
      string(APPEND instances "namespace of_${lane} {\nusing Lane = ${lane};\n#undef XGRAD_REAL_LANES\n")
      if(is_real)
        string(APPEND instances "#define XGRAD_REAL_LANES\n")
      endif()
      string(APPEND instances "#include <xgrad/tensor/kernels/simd/pack.inc>\n"
                              "#include <xgrad/tensor/kernels/simd/${family}.inl>\n}\n")
      string(APPEND tables "XGRAD_TARGETS(of_${lane}::table), ")
    else()
      string(APPEND tables "{}, ")
    endif()
  endforeach()
  configure_file(tensor/kernels/simd/each_target.cpp.in ${XGRAD_INCLUDE_TREE}/kernels/${family}.cpp @ONLY)
  target_sources(xgrad PRIVATE ${XGRAD_INCLUDE_TREE}/kernels/${family}.cpp)
  set_source_files_properties(${XGRAD_INCLUDE_TREE}/kernels/${family}.cpp
                              PROPERTIES COMPILE_OPTIONS "${XGRAD_KERNEL_FLAGS}" SKIP_PRECOMPILE_HEADERS ON)
endforeach()

add_library(xgrad::xgrad ALIAS xgrad)
xgrad_own_code(xgrad)
set_target_properties(xgrad PROPERTIES POSITION_INDEPENDENT_CODE ON VERSION ${PROJECT_VERSION}
                                       SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(xgrad PUBLIC cxx_std_20)
target_include_directories(xgrad PUBLIC $<BUILD_INTERFACE:${XGRAD_INCLUDE_TREE}>)
# A multiply and an add that the compiler fuses round differently, which is enough to fail the reference test.
target_compile_options(xgrad PRIVATE -ffp-contract=off -fno-math-errno -fno-semantic-interposition
                                     ${XGRAD_XTENSOR_FLAGS})
# GCC clears and copies a struct of a few shapes with `rep stos` and `rep movs`, which take longer than a small op.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_options(xgrad PRIVATE -mstringop-strategy=libcall)
endif()
# GCC moves each function's cleanup for exceptions into a section of its own, whose tables add 7% to the archive.
target_compile_options(xgrad PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-reorder-blocks-and-partition>)
set_source_files_properties(tensor/simd.cpp PROPERTIES COMPILE_DEFINITIONS XGRAD_VERSION="${PROJECT_VERSION}")
target_link_libraries(xgrad PRIVATE
  $<BUILD_INTERFACE:xtensor> $<BUILD_INTERFACE:xtensor-blas> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>
  $<BUILD_INTERFACE:CLI11::CLI11> $<BUILD_INTERFACE:FastFloat::fast_float>
  hwy::hwy fmt::fmt xgrad::openblas PkgConfig::xgrad_libzip ZLIB::ZLIB
  PkgConfig::xgrad_libutf8proc Iconv::Iconv Threads::Threads ${CMAKE_DL_LIBS})
if(XGRAD_PRECOMPILE)
  target_precompile_headers(xgrad PRIVATE <algorithm> <cmath> <xgrad/autograd/autograd.hpp> <xgrad/autograd/record.hpp>
                                          <xgrad/tensor/internal/fail.hpp>)
endif()

add_library(xgrad_xtensor INTERFACE)
add_library(xgrad::xtensor ALIAS xgrad_xtensor)
set_target_properties(xgrad_xtensor PROPERTIES EXPORT_NAME xtensor)
target_link_libraries(xgrad_xtensor INTERFACE xgrad xtensor)
target_compile_options(xgrad_xtensor INTERFACE ${XGRAD_XTENSOR_FLAGS})
