# shellcheck shell=bash disable=SC2154 # ./dev sets $root and $environments
# The slower checks: ./dev check NAME

# Wrong arguments, seeded sequences of calls and compiled functions, under the address and undefined-behaviour sanitizers.
check_stress() {
  build sanitize test_nn
  run_tests sanitize --tests-regex '^nn:(stress|seeded sequences|compile)'
}

# Each public header compiles alone, without warnings. So does each source, which the build joins with its neighbours.
check_headers() {
  need "${build_needs[@]}"
  cmake -S "$root" --preset release -B "$root/build/apart" -DXGRAD_UNITY=OFF -DCMAKE_CXX_FLAGS_RELEASE=-O0
  cmake --build "$root/build/apart" --target xgrad
  configure release
  git -C "$root" ls-files '*.hpp' | grep -vE '^(tests|examples|bench)/|/(internal|kernels)/' |
    xargs -P "$CMAKE_BUILD_PARALLEL_LEVEL" -I '{}' g++ -std=c++20 -fno-new-ttp-matching -Wall -Wextra -Wpedantic -Werror \
      -fsyntax-only -I "$root/build/release/include" -include 'xgrad/{}' -x c++ /dev/null
}

# The tests in tests/api use every name of the API reference.
check_api() {
  local xml=$root/build/docs/xml
  need doxygen:doxygen python3:python3
  rm -rf "$xml"
  mkdir -p "$xml"
  (cd "$root" && printf '@INCLUDE = docs/Doxyfile\nGENERATE_HTML = NO\nGENERATE_XML = YES\n' | doxygen -)
  python3 "$root/tools/api.py" "$xml" "$root"/tests/api/*.cpp
}

# The tests pass with the compiler and libraries of environment.yml.
check_conda() {
  local prefix=$environments/toolchain
  [[ -x $prefix/bin/cmake ]] || conda_create --prefix "$prefix" --file "$root/environment.yml"
  export PATH=$prefix/bin:$PATH CXX=$prefix/bin/c++ CMAKE_PREFIX_PATH=$prefix PKG_CONFIG_PATH=$prefix/lib/pkgconfig
  configure conda
  cmake --build "$root/build/conda"
  run_tests conda "$@"
}

# The examples that port a model agree with transformers, peft and torchvision, which read what they save.
check_ports() {
  need_environment ports
  build release llama_lora resnet_transfer
  "$environments/ports/bin/python" "$root/tests/train/reference/ports.py" check "$root/build/release/examples"
}

# Unpacks Debian's ARM64 libraries into the folder $1, and leaves the system's own package lists alone.
unpack_arm64_libraries() {
  local entry package packages=() state=$1.apt
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=true
    -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state")
  for entry in "${build_needs[@]}"; do [[ $entry == *:* ]] || packages+=("$entry"); done
  mkdir -p "$state/lists/partial" "$state/archives/partial" "$state/root"
  touch "$state/status"
  "${apt[@]}" update
  "${apt[@]}" install --download-only --no-install-recommends "${packages[@]}" libc6-dev libstdc++6
  for package in "$state"/archives/*.deb; do dpkg-deb --extract "$package" "$state/root"; done
  # Absolute links would lead out of the folder.
  find "$state/root" -lname '/*' -exec bash -c 'ln -sfnr "$0$(readlink "$1")" "$1"' "$state/root" '{}' ';'
  mv "$state/root" "$1"
  rm -r "$state"
}

# The tests of the kernels and the optimizers pass on ARM64, under QEMU.
check_arm64() {
  need "${build_needs[@]}" g++-aarch64-linux-gnu qemu-user
  export XGRAD_SYSROOT=$environments/arm64
  [[ -d $XGRAD_SYSROOT ]] || unpack_arm64_libraries "$XGRAD_SYSROOT"
  configure arm64
  cmake --build "$root/build/arm64" --target test_tensor test_optim optim_rules
  run_tests arm64 --tests-regex '^(tensor|optim):' "$@"
}
