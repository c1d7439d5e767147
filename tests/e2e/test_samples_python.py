"""Python's frames in samples. TEST_PYTHONS names more interpreters than this one, with colons between."""

import os
import sys
import unittest
from importlib.util import find_spec

from harness import main
from sampled_runs import SampledCase, needs_samples
from traces import line_of

PYTHONS = [sys.executable, *filter(None, os.environ.get("TEST_PYTHONS", "").split(":"))]
SOLVER = """
def multiply():
    for _ in range(3_000_000): pass
def assemble(): multiply()
def factor(): multiply()
def solve(): assemble(), factor()
"""
GREENLET = """
import ctypes, time, greenlet
def guest():
    first.switch()
    end = time.process_time() + 0.2
    while time.process_time() < end: pass
    time.sleep(0.1)
first, second = greenlet.getcurrent(), greenlet.greenlet(guest)
ctypes.PyDLL("./library.so").native_work(ctypes.CFUNCTYPE(None)(lambda: second.switch() and None))
second.switch()
"""
LIBRARY = """
#include <time.h>
void native_work(void (*call)(void)) {
  for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
    for (volatile int i = 0; i < 10000; ++i) {}
  call();
  __asm__("");
}
"""
SCRIPT = """
import ctypes, os, threading, time

def spend(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(2000):
            pass

def called_back():
    spend(0.1)

def größe_of_Δ():
    spend(0.1)  # a short part
    {blank}
    spend(0.3)  # a long part

def items():
    spend(0.1)
    yield 1

def sleeper():
    time.sleep(0.3)  # it sleeps
    spend(0.1)

def saves(file):
    os.write(file, b"x")  # it saves

def main():
    größe_of_Δ()
    ctypes.CDLL("./library.so").native_work(ctypes.CFUNCTYPE(None)(called_back))
    list(items())
    thread = threading.Thread(target=sleeper)
    thread.start()
    thread.join()
    file = os.open("saved", os.O_WRONLY | os.O_CREAT)
    for _ in range(7):
        saves(file)
    for name in ("first", "second", "third"):
        scope = {{"spend": spend}}
        exec(f"def {{name}}(): spend(0.05)\\n{{name}}()", scope)
        scope.clear()

main()
"""
CHURN = """
import asyncio, gc, sys, threading

def deep(depth):
    return depth and 1 + deep(depth - 1)

def through_c(depth):
    return depth and sum(map(through_c, [depth - 1]))

async def task(depth):
    await asyncio.sleep(0)
    return depth and await task(depth - 1)

def churn():
    for i in range(300):
        deep(800), through_c(50), asyncio.run(task(20))
        try:
            exec(f"def f(): raise ValueError({i})\\nf()", {})
        except ValueError:
            gc.collect(0)

def for_ever():
    while True:
        deep(500)

threads = [threading.Thread(target=churn) for _ in range(2)]
for thread in threads: thread.start()
for thread in threads: thread.join()
threading.Thread(target=for_ever, daemon=True).start()
print(deep(100))
"""


@needs_samples
class Python(SampledCase):
    def test_functions_lines_and_native_frames(self):
        self.call("gcc", "-O2", "-shared", "-fPIC", self.write("library.c", LIBRARY), "-o", "library.so")
        script = self.write("script.py", SCRIPT.format(blank="\n" * 300))
        for python in PYTHONS:
            with self.subTest(python=python):
                self.check_script(script, self.sample(python, script))

    def check_script(self, script, report):
        outer = "<module> script", "main"
        self.assert_spent(report, 0.4, *outer, "größe_of_Δ")
        self.assertGreater(report.line(line_of(script, "a short part"), "inclusive_s"), 0.07)
        self.assertGreater(report.line(line_of(script, "a long part"), "inclusive_s"), 0.25)
        self.assert_spent(report, 0.1, *outer, "items")
        for name in ("first", "second", "third"):
            self.assert_spent(report, 0.05, *outer, "<module>", name)

        known = {*outer, "native_work", "called_back"}
        called = max(report.ending("called_back"), key=lambda row: row["inclusive_s"])
        self.assertEqual(
            [name for name in called["names"] if name in known], [*outer, "native_work", "called_back"]
        )
        self.assertGreater(report.seconds("native_work") - called["inclusive_s"], 0.07)
        self.assertEqual(
            [row["names"] for row in report.paths if "spend" in row["names"] and "PyEval" in row["path"]], []
        )

        self.assertGreater(report.line(line_of(script, "it sleeps"), "blocked_s"), 0.25)
        [write] = report.ending("saves", "write")
        self.assertEqual((write["names"][:2], write["calls"]), (outer, 7))
        self.assertEqual(
            (write["launch_file"], write["launch_line"]), (str(script), line_of(script, "it saves")[1])
        )
        self.assertIn("<module> script (script.py:1);main (script.py:", self.report("--format", "folded"))

    @unittest.skipUnless(find_spec("greenlet"), "there is no greenlet")
    def test_a_greenlet_has_none_of_the_callers_that_began_it(self):
        self.call("gcc", "-O2", "-shared", "-fPIC", self.write("library.c", LIBRARY), "-o", "library.so")
        report = self.sample(sys.executable, self.write("script.py", GREENLET))
        self.assertEqual([row["names"] for row in report.ending("guest")], [("guest",)])
        self.assert_spent(report, 0.3, "guest")

    def test_rows_name_a_librarys_caller_if_only_that_tells_them_apart(self):
        (self.folder / "site-packages").mkdir()
        self.write("site-packages/solver.py", SOLVER)
        script = self.write("script.py", "import solver\nsolver.solve()")
        self.sample(sys.executable, script, PYTHONPATH=self.folder / "site-packages")
        rows = self.report("--table", "critical_path", "--width", 0)
        for caller in "assemble", "factor":
            self.assertIn(f"multiply  < {caller} < ... < <module> script", rows)

    def test_an_import_is_named_and_the_summary_points_past_it_to_the_scripts_function(self):
        (self.folder / "site-packages" / "package").mkdir(parents=True)
        spend = SCRIPT[: SCRIPT.index("def called_back")]
        self.write("site-packages/package/__init__.py", "from .part import spend\n")
        self.write("site-packages/package/part.py", spend + "spend(0.5)\n")
        self.write("script.py", "import package\ndef solve():\n    package.spend(0.3)\nsolve()\n")
        for python in PYTHONS:
            with self.subTest(python=python):
                report = self.sample(python, "-m", "script", PYTHONPATH="site-packages")
                self.assert_spent(report, 0.5, "<module> script", "import package", "import package.part")
                self.assertIn("--faster solve=2", self.call("gpuprof", "report", self.output).stdout)

    def test_frames_that_change_under_a_sample(self):
        script = self.write("churn.py", CHURN)
        for python in PYTHONS:
            with self.subTest(python=python):
                report = self.sample(python, script, GPUPROF_STACKS="5kHz", GPUPROF_WITHOUT="files")
                self.assertEqual(self.result.stdout, "100\n")
                self.assertGreater(report.seconds("churn", "deep"), 0)


main()
