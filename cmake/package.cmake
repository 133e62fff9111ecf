# What `cmake --install` and `cpack` produce. No installed file names the prefix, so it can be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS xgrad xgrad_xtensor EXPORT xgrad INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES ${XGRAD_TOP_HEADERS} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/xgrad)
install(DIRECTORY ${XGRAD_MODULES} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/xgrad
        FILES_MATCHING PATTERN *.hpp PATTERN internal EXCLUDE PATTERN kernels EXCLUDE)
install(FILES LICENSE TYPE DOC)

get_target_property(XGRAD_LIBRARY_TYPE xgrad TYPE)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/xgrad)
install(EXPORT xgrad NAMESPACE xgrad:: FILE xgrad-targets.cmake DESTINATION ${package_dir})
if(TARGET xgrad_distributed)
  # A file of its own, which is read only by those who ask for the component, so that the others need no MPI.
  install(TARGETS xgrad_distributed EXPORT xgrad_distributed)
  install(EXPORT xgrad_distributed NAMESPACE xgrad:: FILE xgrad-distributed.cmake DESTINATION ${package_dir})
  install(FILES distributed.hpp DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/xgrad)
  install(DIRECTORY distributed DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/xgrad
          FILES_MATCHING PATTERN *.hpp PATTERN internal EXCLUDE)
endif()
configure_package_config_file(cmake/xgrad-config.cmake.in xgrad-config.cmake INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(xgrad-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/xgrad-config.cmake ${PROJECT_BINARY_DIR}/xgrad-config-version.cmake
              cmake/xgrad-openblas.cmake DESTINATION ${package_dir})

set(pkgconfig_dir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH XGRAD_PC_INCLUDEDIR ${pkgconfig_dir} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
# Whoever links the static library links its dependencies too, with or without `pkg-config --static`.
set(XGRAD_PC_REQUIRES Requires.private)
if(XGRAD_LIBRARY_TYPE STREQUAL STATIC_LIBRARY)
  set(XGRAD_PC_REQUIRES Requires)
endif()
# iconv has no pkg-config file. It is part of glibc, but a library of its own in conda.
if(NOT Iconv_IS_BUILT_IN)
  set(XGRAD_PC_LIBS " -liconv")
endif()
if(xgrad_openblas_FOUND)
  set(XGRAD_PC_OPENBLAS " openblas")
else()
  string(APPEND XGRAD_PC_LIBS " -lopenblas")
endif()
configure_file(cmake/xgrad.pc.in xgrad.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/xgrad.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The xgrad maintainers")
  set(CPACK_DEBIAN_PACKAGE_NAME libxgrad-dev)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS
      "libfmt-dev, libhwy-dev, libopenblas-dev, libutf8proc-dev, libzip-dev, pkg-config, zlib1g-dev")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libxtensor-dev)
  include(CPack)
endif()
