find_package(Threads REQUIRED)
find_package(xtensor REQUIRED)
find_package(xtensor-blas REQUIRED)
find_package(hwy REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(ZLIB REQUIRED)
find_package(Iconv REQUIRED)

# Debian's CMake files for these two name programs or paths that may not be installed; pkg-config's do not.
find_package(PkgConfig REQUIRED)
pkg_check_modules(xgrad_openblas REQUIRED IMPORTED_TARGET openblas)
pkg_check_modules(xgrad_libzip REQUIRED IMPORTED_TARGET libzip)

# Debian has no CMake file for this one.
pkg_check_modules(xgrad_libutf8proc REQUIRED IMPORTED_TARGET libutf8proc)
