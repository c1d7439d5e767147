"""TAU.h, from C, C++ and Fortran."""

import signal
from collections import Counter

import otf2
from harness import LIBDIR, PROGRAMS, main, needs
from traces import TracingCase

SOURCE = PROGRAMS / "tau_user.c"
STRICT = ("-Wall", "-Wextra", "-Werror")
SOLVE = "solve void (int)"
PATHS = [
    ("steps",),
    ("steps", "iteration [0]"),
    ("steps", "iteration [0]", SOLVE),
    ("steps", "iteration [1]"),
    ("steps", "iteration [1]", SOLVE),
    ("output",),
    ("output", "write"),
    ("MEASUREMENT OFF",),
]


class TauApi(TracingCase):
    def check(self, *command, more=(), arguments=(), status=0):
        self.call("gpucc", *command, "-o", "app")
        trace = self.record("./app", *arguments, gaps=status < 0, status=status)
        users = [visit for visit in trace.visits if visit.region.paradigm == otf2.Paradigm.USER]
        names = {visit.name for visit in users}
        paths = Counter(tuple(name for name in visit.path if name in names) for visit in users)
        self.assertEqual(paths, Counter([*PATHS, *more]))
        self.assertEqual(
            {visit.name for visit in users if visit.region.region_flags == otf2.RegionFlag.PHASE},
            {"steps", "output"},
        )
        values = [(event.member.name, event.value) for _, event in trace.events("Metric")]
        self.assertEqual(
            values, [("residual", 1), ("size", 8), ("residual", 0.5), ("size", 8), ("bytes", 512)]
        )
        self.assertIn("mesh = fine", self.call("gpuprof", "report", self.output, "--all").stdout)

    def test_c(self):
        self.check("gcc", *STRICT, SOURCE)

    def test_cxx(self):
        self.check(
            "g++", *STRICT, "-O2", "-x", "c++", SOURCE, "-x", "none", more=[("scoped",), ("scoped", "inner")]
        )

    @needs("gfortran")
    def test_fortran(self):
        self.check("gfortran", PROGRAMS / "tau_user.f90")

    def test_what_was_dumped_survives_a_kill_that_follows(self):
        self.check("gcc", SOURCE, arguments=["kill"], status=-signal.SIGKILL)

    def test_it_needs_no_library_without_gpucc(self):
        self.call("gcc", *STRICT, f"-I{LIBDIR.parent / 'include'}", SOURCE, "-o", "app")
        self.assertEqual(self.call("./app").stderr, "")


main()
