"""What the end-to-end tests share: the installation under test, scratch folders, and TAP output."""

import contextlib
import ctypes
import functools
import os
import pty
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

BINDIR = Path(os.environ["TEST_BINDIR"])
LIBDIR = Path(os.environ["TEST_LIBDIR"])
BUILD = Path(os.environ["TEST_BUILD"])
SOURCE = Path(os.environ["TEST_SOURCE"]).resolve()
NVCC = os.environ["TEST_NVCC"]
PROGRAMS = SOURCE / "tests" / "programs"
BUILT = BUILD / "tests" / "bin"
SANITIZE = os.environ.get("TEST_SANITIZE", "").split()
UNDER_TSAN = "-fsanitize=thread" in SANITIZE
PATIENCE_SECONDS = int(os.environ.get("TEST_PATIENCE", "120"))


def on_replay():
    """The variables that put the replay library in the place of the driver and CUPTI."""
    folder = BUILD / "tests" / "replay"
    return {
        "LD_LIBRARY_PATH": f"{folder}:{os.environ['TEST_CUPTI_LIBDIR']}",
        "GPUPROF_CUPTI": str(folder / "libcuda.so.1"),
        "REPLAY_FIXTURES": str(SOURCE / "tests" / "fixtures"),
    }


@functools.cache
def has_gpu():
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


def attribute(number):
    """One of the first GPU's, by the driver's number."""
    value = ctypes.c_int()
    assert ctypes.CDLL("libcuda.so.1").cuDeviceGetAttribute(ctypes.byref(value), number, 0) == 0
    return value.value


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return unittest.skipIf(missing, f"{', '.join(missing)} is not installed")


def needs_clang(case):
    return needs("clang++")(unittest.skipIf(SANITIZE, "Clang has sanitizer libraries of its own")(case))


def sample_trace(name):
    """One of Score-P's traces, from the folder that SAMPLE_TRACES names."""
    if not os.environ.get("SAMPLE_TRACES"):
        raise unittest.SkipTest("SAMPLE_TRACES is not set")
    return Path(os.environ["SAMPLE_TRACES"]) / name


def environment(**variables):
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("GPUPROF_", "GPUCC_"))
    }
    # The user's own machine files would change the advice.
    inherited["XDG_DATA_HOME"] = str(BUILD / "no-data")
    inherited["PATH"] = f"{BINDIR}:{Path(NVCC).parent}:{os.environ['PATH']}"
    # The runtime keeps its objects until the process ends, and the tests want a crash to stay a crash.
    inherited["ASAN_OPTIONS"] = "detect_leaks=0:handle_segv=0:exitcode=99:malloc_context_size=4"
    inherited["TSAN_OPTIONS"] = "handle_segv=0:die_after_fork=0:halt_on_error=1:atexit_sleep_ms=0"
    return inherited | {name: str(value) for name, value in variables.items()}


def spoolers_of(pid):
    def command_of(entry):
        try:
            return (entry / "cmdline").read_bytes().split(b"\0")
        except OSError:
            return []

    return [
        int(each.name)
        for each in Path("/proc").glob("[0-9]*")
        if command_of(each)[1:3] == [b"spool", b"%d" % pid]
    ]


class Terminal:
    """A pseudo-terminal, whose `descriptor` a program writes to."""

    def __init__(self):
        self._screen, self.descriptor = pty.openpty()

    def close_and_read(self):
        """All that was shown. The kernel hands it over in pieces, and then fails the read."""
        os.close(self.descriptor)
        shown = b""
        with contextlib.suppress(OSError):
            while piece := os.read(self._screen, 4096):
                shown += piece
        os.close(self._screen)
        return shown


class Case(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        # The spooler of a program that a test has killed may still be writing.
        scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name).resolve()

    def call(self, *command, status=0, prepare=None, stdin="", **variables):
        """Runs a command in the scratch folder. A status of None accepts any."""
        result = subprocess.run(
            [str(word) for word in command] + (SANITIZE if command[0] == "gpucc" else []),
            cwd=self.folder,
            env=environment(**variables),
            input=stdin,
            capture_output=True,
            text=True,
            errors="surrogateescape",
            timeout=PATIENCE_SECONDS,
            preexec_fn=prepare,
            check=False,
        )
        if status is not None:
            self.assertEqual(result.returncode, status, f"{command}\n{result.stdout}{result.stderr}")
        return result

    def start(self, *command, **variables):
        words = [str(word) for word in command]
        process = subprocess.Popen(
            words, cwd=self.folder, env=environment(**variables), stderr=subprocess.DEVNULL
        )
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    def wait_until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.001)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path


def run_tap_program(program, **variables):
    """For a suite that is a program of its own."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [str(program), *sys.argv[1:]]
        sys.exit(subprocess.run(command, cwd=scratch, env=environment(**variables), check=False).returncode)


def each_case(suite):
    for item in suite:
        yield from each_case(item) if isinstance(item, unittest.TestSuite) else [item]


def main():
    """Runs the calling file's cases, or those whose names contain an argument."""
    cases = each_case(unittest.defaultTestLoader.loadTestsFromModule(sys.modules["__main__"]))
    chosen = [case for case in cases if not sys.argv[1:] or any(word in case.id() for word in sys.argv[1:])]
    print(f"1..{len(chosen)}")
    for number, case in enumerate(chosen, 1):
        result = unittest.TestResult()
        case.run(result)
        for failed, text in result.failures + result.errors:
            print(
                "".join(f"# {line}\n" for line in f"{failed}\n{text}".splitlines())
                .encode(errors="replace")
                .decode()
            )
        verdict = "ok" if result.wasSuccessful() else "not ok"
        skipped = f" # SKIP {result.skipped[0][1]}" if result.skipped and result.wasSuccessful() else ""
        print(f"{verdict} {number} - {case.id().removeprefix('__main__.')}{skipped}", flush=True)
