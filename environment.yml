# conda-forge's newest compiler and libraries, as an alternative to Debian's. `./dev check conda` tests with them.
name: xgrad
channels:
  - conda-forge
dependencies:
  - cxx-compiler
  - cmake
  - ninja
  - ccache
  - pkg-config
  - xtensor
  - xtensor-blas
  - openblas
  - libhwy
  - fmt
  - fast_float
  - cli11
  - nlohmann_json
  - libutf8proc
  - libzip
  - zlib
  - catch2
