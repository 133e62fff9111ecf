# shellcheck shell=bash
# Installs what the commands of ./dev need, when it is missing. These scripts keep to bash 3.2, which macOS has.

# Each need is "PACKAGE" or "PACKAGE:PROGRAM". The second is met by that program, wherever it came from.
# shellcheck disable=SC2034 # ./dev reads these
{
  build_needs=(g++:c++ make:make cmake:cmake ninja-build:ninja ccache:ccache pkg-config:pkg-config git:git
    libxtensor-dev libxtensor-blas-dev libopenblas-dev libhwy-dev libfmt-dev libcli11-dev nlohmann-json3-dev
    libfast-float-dev libutf8proc-dev libzip-dev zlib1g-dev catch2 libopenmpi-dev)
  host_needs=(libopenblas0-serial libopenblas0-openmp)
  data_needs=(dataset-fashion-mnist)
  clang_needs=(clang:clang++ libclang-rt-dev llvm:llvm-symbolizer)
  libcxx_needs=(clang-19:clang++-19 libc++-19-dev libc++abi-19-dev)
  lint_needs=(clang:clang++ clang-tidy:clang-tidy clang-format:clang-format shellcheck:shellcheck python3:python3)
}

# Conda environments. PyTorch serves the interop tests and the benchmarks; TensorBoard cannot share its environment.
# JAX is a peer in the benchmark of models alone, which installs it.
environments=${XGRAD_ENVIRONMENTS:-${XDG_CACHE_HOME:-$HOME/.cache}/xgrad}
packages_of() {
  case $1 in
    python) echo "pytorch-cpu=2.14.1 numpy safetensors ruff=0.16 mypy=1.20" ;;
    jax) echo "jax=0.10.2 jaxlib=*=cpu* optax=0.2.8" ;;
    scipy) echo "scipy=1.18" ;;
    timm) echo "pytorch-cpu timm=1.0.27" ;;
    ports) echo "pytorch-cpu=2.13 torchvision=0.28 transformers=5.17 peft=0.18" ;;
    tensorboard) echo "tensorboard=2.20 setuptools" ;;
  esac
}

die() {
  echo "dev: $*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

as_root() {
  if ((EUID == 0)); then
    "$@"
  else
    have sudo || die "sudo is not installed. As root, run: $*"
    sudo "$@"
  fi
}

need() {
  local entry missing=()
  [[ -z ${XGRAD_NO_INSTALL:-} ]] || return 0
  for entry in "$@"; do
    if [[ $entry == *:* ]]; then
      have "${entry#*:}" || missing+=("${entry%:*}")
    elif [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$entry" 2>/dev/null) != installed* ]]; then
      missing+=("$entry")
    fi
  done
  ((${#missing[@]} > 0)) || return 0
  have apt-get || die "install your system's counterparts of these Debian packages, then set XGRAD_NO_INSTALL=1:
  ${missing[*]}"
  echo "dev: installing ${missing[*]}"
  as_root apt-get update -qq || echo "dev: not every package list could be updated; going on"
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

have_environment() { [[ -x $environments/$1/bin/python ]]; }

conda_create() {
  local conda
  conda=$(command -v micromamba || command -v mamba || command -v conda) ||
    die "this needs micromamba, mamba or conda, to install from conda-forge"
  "$conda" create --quiet --yes --override-channels --channel conda-forge "$@"
}

need_environment() {
  local packages
  have_environment "$1" && return 0
  read -ra packages <<<"$(packages_of "$1")"
  echo "dev: installing ${packages[*]} from conda-forge into $environments/$1"
  conda_create --prefix "$environments/$1" "${packages[@]}"
}

# Debian 13's Catch2 3 is compiled for libstdc++. Version 2 is headers alone.
need_libcxx() {
  local prefix=$environments/catch2
  need "${libcxx_needs[@]}"
  [[ -d $prefix/include/catch2 ]] || conda_create --prefix "$prefix" --no-deps catch2=2.13
  export CMAKE_PREFIX_PATH=$prefix
}
