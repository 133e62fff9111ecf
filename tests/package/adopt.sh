#!/usr/bin/env bash
# Builds and runs consumer/ outside the checkout, taking xgrad in one way: adopt.sh WAY BUILD_FOLDER
set -euo pipefail

way=$1
build=$(realpath "$2")
here=$(dirname "$(realpath "$0")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$here/consumer" "$work"
cd "$work"

skip() {
  echo "skipped: $1"
  exit 77
}

fail() {
  echo "$1" >&2
  exit 1
}

install_and_move() {
  cmake --install "$build" --prefix "$work/installed" >/dev/null
  mv installed moved
  [[ -z $(find moved -name internal -o -name '*.cpp') ]] || fail "private files were installed"
}

# build_against PREFIX [PROGRAM]
build_against() {
  cmake -S consumer -B out -DCMAKE_PREFIX_PATH="$1" -DXGRAD_MORE_PROGRAMS="${2:-}"
  cmake --build out
  out/reference
  out/low_rank
  [[ -z ${2:-} ]] || "out/$2"
}

fetch_content() {
  local repository commit
  repository=$(git -C "$here" rev-parse --show-toplevel) || skip "this is no git checkout"
  commit=$(git -C "$here" rev-parse HEAD)
  cmake -S consumer -B out -G "Unix Makefiles" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON \
    -DXGRAD_GIT="file://$repository" -DXGRAD_COMMIT="$commit" -DBUILD_SHARED_LIBS=ON -DXGRAD_INSTALL=ON
  if grep -E '"file".*xgrad-src/(tests|examples|bench)/' out/compile_commands.json; then
    fail "more than the library would be built"
  fi
  if grep -E '"command".* -(f|O|D|march).*consumer/reference.cpp' out/compile_commands.json; then
    fail "xgrad's flags reach its user's code"
  fi
  cmake --build out --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-2}"
  out/reference
  out/low_rank
}

build_with_pkg_config() {
  local flags
  PKG_CONFIG_PATH=$(dirname "$(find "$1" -name xgrad.pc)"):${PKG_CONFIG_PATH:-}
  export PKG_CONFIG_PATH
  read -ra flags < <(pkg-config --cflags --libs xgrad)
  "${CXX:-c++}" -std=c++20 consumer/low_rank.cpp "${flags[@]}" -Wl,-rpath,"$(pkg-config --variable=libdir xgrad)"
  ./a.out
}

case $way in
  find_package)
    install_and_move
    build_against "$work/moved" matrix_optimizer
    ;;
  pkg-config)
    install_and_move
    build_with_pkg_config "$work/moved"
    ;;
  deb)
    command -v dpkg-deb >/dev/null || skip "dpkg-deb is not installed"
    cpack --config "$build/CPackConfig.cmake" -B "$work"
    dpkg-deb --field libxgrad-dev_*.deb Depends | grep libopenblas-dev
    dpkg-deb --extract libxgrad-dev_*.deb root
    build_against "$work/root/usr"
    ;;
  FetchContent) # builds the last commit as a shared library, which is then taken in the first two ways too
    fetch_content
    build=$work/out
    install_and_move
    rm -r out
    [[ -n $(find moved -name libxgrad.so) ]] || fail "no shared library was installed"
    build_against "$work/moved"
    build_with_pkg_config "$work/moved"
    ;;
  *) fail "unknown way: $way" ;;
esac
