# For rattler-build, with GPUPROF_SOURCE set to the path of the source package.
context:
  cuda: ${{ env.get("GPUPROF_CUDA", default="12.9") }}

package:
  name: gpuprof
  version: 0.2.0

source:
  path: ${{ env.get("GPUPROF_SOURCE") }}

build:
  number: 0
  script:
    # conda-forge has no OTF2 and no protozero, so the libraries are those of the source package.
    - scripts/build-third-party third-party "$SRC_DIR/libraries"
    - ./configure --prefix="$PREFIX" --enable-unity --without-mpi --with-cuda="$BUILD_PREFIX"
      --with-third-party="$SRC_DIR/libraries"
    - make -j"$CPU_COUNT"
    - make install

requirements:
  build:
    - gcc_linux-64 14.*
    - gxx_linux-64 14.*
    - sysroot_linux-64 2.28.*
    - make
    - cuda-version ${{ cuda }}.*
    - cuda-nvcc-impl
    - cuda-cudart-dev
    - cuda-cudart-static
    - cuda-driver-dev
    - cuda-cupti-dev
    - cuda-nvtx-dev
  run:
    - cuda-cupti ${{ cuda }}.*
  run_constraints:
    # Both install libpapi.
    - papi <0

tests:
  - script:
      - gpuprof run --output run -- ls
      - gpuprof --version

about:
  summary: Counts, traces and advice for CUDA programs
  license: BSD-3-Clause
  license_file: LICENSE
