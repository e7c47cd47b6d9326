#!/usr/bin/env bash
# Builds CLBlast in a manylinux image, for cibuildwheel's wheels to carry: build_clblast.sh FOLDER
set -euo pipefail

dnf install -y ocl-icd-devel opencl-headers
git clone --depth 1 --branch 1.6.3 https://github.com/CNugteren/CLBlast "$1"
# CMake 4 refuses the old version that CLBlast asks for.
cmake -S "$1" -B "$1/build" -DCMAKE_BUILD_TYPE=Release -DTUNERS=OFF -DCMAKE_SKIP_RPATH=ON \
  -DCMAKE_POLICY_VERSION_MINIMUM=3.5
cmake --build "$1/build" --parallel "$(nproc)"
