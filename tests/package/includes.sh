#!/usr/bin/env bash
# Checks the layering of the source tree in $1: a module includes only the modules below it, and a public header
# includes only public headers and the standard library. The one behind the opt-in <xgrad/xtensor.hpp> is exempt.
set -euo pipefail
cd "$1"

declare -A below=(
  [tensor]=""
  [autograd]="tensor"
  [nn]="tensor autograd"
  [optim]="tensor autograd"
  [schedule]="tensor autograd optim"
  [io]="tensor autograd"
  [train]="tensor autograd nn optim schedule io"
  [distributed]="tensor autograd nn optim schedule io train"
)

is_public() { [[ $1 == *.hpp && $1 != */internal/* && $1 != */kernels/* ]]; }

faults=0
fault() {
  echo "$file:$line: $1"
  faults=$((faults + 1))
}

checked=0
while IFS=: read -r file line text; do
  [[ $text =~ [\<\"]([^\>\"]+)[\>\"] ]] || continue
  header=${BASH_REMATCH[1]}
  module=${file%%/*}
  checked=$((checked + 1))
  if [[ $text == *\"* && -e ${file%/*}/$header ]]; then
    header=xgrad/$(realpath --relative-to=. "${file%/*}/$header")
  fi

  if [[ $header == xgrad/* ]]; then
    path=${header#xgrad/}
    if [[ -v below[$module] && " $module ${below[$module]} version.hpp " != *" ${path%%/*} "* ]]; then
      fault "$module may not include <$header>"
    fi
    if is_public "$file" && { ! is_public "$path" || [[ $path == *xtensor* ]]; }; then
      fault "a public header includes <$header>, which is private or opt-in"
    fi
  elif is_public "$file" && [[ $file != tensor/xtensor_headers.hpp && ! $header =~ ^[a-z_]+$ ]]; then
    fault "a public header includes <$header>, which is not in the standard library"
  fi
done < <(grep -rnE '^\s*#\s*include' "${!below[@]}" xgrad.hpp version.hpp)

echo "$checked includes, $faults faults"
((checked > 0 && faults == 0))
