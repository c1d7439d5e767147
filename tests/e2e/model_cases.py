"""What the tests of OpenMP, Kokkos, OpenACC, NCCL and one-sided MPI share."""

import atexit
import functools
import json
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from harness import PROGRAMS, environment
from traces import TracingCase

MODELS = PROGRAMS / "models"
KERNEL = 'advance <field>, "fast"'


@functools.cache
def built(*command):
    """Once for all of a suite's tests."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    program = Path(folder) / "app"
    subprocess.run([*command, "-o", program], env=environment(), check=True)
    return program


def plain(name):
    """Without the function and the line of a construct."""
    return re.sub(r"^(.* )?\[(Open\w+ [a-z ]+?)(, line \d+| at 0x\w+)?\]$", r"\2", name)


def constructs_of(trace):
    return Counter(plain(visit.name) for visit in trace.host_visits if "[Open" in visit.name)


class ModelCase(TracingCase):
    def table(self, name, *options):
        result = self.call("gpuprof", "report", self.output, "--format", "json", "--table", name, *options)
        return json.loads(result.stdout)[name]

    def waited(self, *kinds):
        return sum(row["wait_s"] for row in self.table("waits") if row["kind"] in kinds)

    def findings(self):
        return json.loads(self.call("gpuprof", "advise", self.output, "--format", "json").stdout)["findings"]

    def saved_by(self, change):
        result = self.call("gpuprof", "whatif", self.output, "--faster", change, "--format", "json")
        return json.loads(result.stdout)["run"][0]["saved_s"]

    def build_tools(self):
        self.call("gcc", "-shared", "-fPIC", MODELS / "tools.c", "-o", "libtools.so")
        return self.folder / "libtools.so"


def seconds_in(visits):
    return sum(visit.end - visit.start for visit in visits) / 1e9
