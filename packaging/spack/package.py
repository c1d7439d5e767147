"""Builds gpuprof's source package. docs/installing.md says how to give it to Spack."""

from spack.package import Executable, depends_on, join_path, license, variant, version
from spack_repo.builtin.build_systems.autotools import AutotoolsPackage


class Gpuprof(AutotoolsPackage):
    """Counts, traces and advice for CUDA programs: a PAPI cuda component, a compiler wrapper that
    leaves OTF2 traces, and a command that reports on them."""

    url = "file:///gpuprof-0.2.0.tar.gz"
    manual_download = True
    license("BSD-3-Clause")

    version("0.2.0")

    variant("mpi", default=True, description="Record MPI calls")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cuda@12.6:13.0")
    depends_on("mpi@3:", when="+mpi")
    depends_on("pkgconfig", type="build")
    depends_on("cli11@2.1:", type="build")
    depends_on("fmt@8:", type="build")
    depends_on("nlohmann-json@3.11:", type="build")
    depends_on("xxhash@0.8:", type="build")
    depends_on("elfutils")
    depends_on("otf2@3.0:")
    depends_on("sqlite")

    def configure_args(self) -> list[str]:
        # Spack has no protozero. The source package has its headers, and PAPI's source.
        protozero = join_path(self.stage.source_path, "third-party", "libprotozero-dev", "include")
        return [
            "--enable-unity",
            f"--with-cuda={self.spec['cuda'].prefix}",
            f"--with-otf2={self.spec['otf2'].prefix}",
            f"--with-mpi={self.spec['mpi'].mpicc}" if self.spec.satisfies("+mpi") else "--without-mpi",
            f"CPPFLAGS=-isystem {protozero}",
        ]

    def test_events(self) -> None:
        """The GPU's events are listed, which needs no GPU."""
        listed = Executable(self.prefix.bin.gpuprof)("events", "flops_fp32", output=str)
        assert "flops_fp32" in listed
