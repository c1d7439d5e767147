"""A job on four test hosts, each with a network, a disk and a clock of its own."""

import re
import shutil
import unittest
from collections import Counter

from harness import BINDIR, BUILT, LIBDIR, SOURCE, main
from mpi_cases import SETTINGS, Message, MpiCase, rank_of, ring_messages

ON_HOSTS = SOURCE / "tests" / "mpi" / "on-hosts"
HOSTS = [f"node{number}" for number in range(1, 5)]
DRIFT = f"LD_PRELOAD={BUILT / 'libdrift.so'}"


class OnHosts(MpiCase):
    def setUp(self):
        super().setUp()
        self.shell = self.write("shell", f'#!/bin/sh\ncd "{self.folder}" && exec "{ON_HOSTS}" --shell "$@"\n')
        self.shell.chmod(0o755)
        probe = self.call(ON_HOSTS, self.shell, "node1", "true", status=None)
        if probe.returncode != 0:
            raise unittest.SkipTest(f"namespaces cannot be made here: {' '.join(probe.stderr.split())}")

    def launcher(self, ranks):
        if self.kind == "mpich":
            options = ["-launcher", "rsh", "-launcher-exec", self.shell, "-localhost", "10.77.0.100"]
            options += ["-hosts", ",".join(HOSTS), "-genv", "UCX_TLS", "self,tcp"]
        else:
            options = ["--mca", "plm_rsh_agent", self.shell, "--mca", "plm_rsh_no_tree_spawn", 1]
            options += ["--mca", "btl", "self,tcp", "--host", ",".join(HOSTS), "--mca", "rtc", "^hwloc"]
        return [ON_HOSTS, *super().launcher(ranks), *options]

    def play(self, ranks, scenes, status=0, **variables):
        settings = [
            f"{name}={value}" for name, value in ({"GPUPROF_OUTPUT": self.output} | variables).items()
        ]
        return self.launch(
            ranks, "env", *self.drifting(), *settings, self.mpi.program(), *scenes.split(), status=status
        )

    def drifting(self):
        """Variables for a copy of the runtime whose spooler reads the drifting clock too."""
        copy = self.folder / "drifting"
        self.write("drifting/bin/gpuprof", f'#!/bin/sh\n{DRIFT} exec {BINDIR}/gpuprof "$@"\n').chmod(0o755)
        (copy / LIBDIR.name).mkdir(exist_ok=True)
        shutil.copy(LIBDIR / "libgpuprof.so.0", copy / LIBDIR.name)
        return [DRIFT, f"LD_LIBRARY_PATH={copy / LIBDIR.name}:{LIBDIR}"]

    def local_files(self):
        return [path for path in (self.folder / "disks").rglob("*") if path.is_file()]

    def check_messages_and_clocks(self):
        trace = self.trace_of(
            4, "init ping_pong nap ring ping_pong nap ping_pong finalize", GPUPROF_SPOOL_DIR="local"
        )
        pairs = Counter({Message(a, b, 1, 0): 3 for a in range(4) for b in range(4) if a != b})
        self.assert_messages(trace, ring_messages(4) + pairs)
        hosts = {rank_of(at): at.group.system_tree_parent.name for at in trace.definitions.locations}
        self.assertEqual(hosts, dict(enumerate(HOSTS)))
        self.assertEqual(self.local_files(), [])

        printed = self.call("otf2-print", "-C", self.output / "traces.otf2").stdout
        for rank in range(4):
            pattern = rf"CLOCK_OFFSET +{rank} +Time: (\d+), Offset: ([-+\d]+)"
            (start, first), (end, last) = [map(int, found) for found in re.findall(pattern, printed)]
            self.assertAlmostEqual(first / 1e9, -1000 * rank, delta=0.1)
            self.assertAlmostEqual(1e6 * (last - first) / (end - start), -600 * rank, delta=100)


class Mpich(OnHosts):
    kind = "mpich"

    def test_no_message_arrives_before_it_was_sent(self):
        self.check_messages_and_clocks()


class OpenMpi(OnHosts):
    def test_no_message_arrives_before_it_was_sent(self):
        self.check_messages_and_clocks()

    def test_gpuprof_run_before_the_launcher_reaches_the_other_hosts(self):
        command = [*self.launcher(4), self.mpi.program("plain_scenes"), "init", "ring", "finalize"]
        self.assert_messages(self.record("gpuprof", "run", *command, **SETTINGS), ring_messages(4))

    def test_ranks_without_the_variables_follow_rank_0(self):
        scenes = [self.mpi.program(), "init", "ring", "finalize"]
        self.output = self.folder / "elsewhere" / "run"
        self.launch(1, "env", f"GPUPROF_OUTPUT={self.output}", *scenes, ":", "-n", 3, *scenes)
        self.assert_messages(self.sound_trace(self.output), ring_messages(4))

    def test_the_clocks_of_a_mixed_job_are_set_by_the_time_of_day(self):
        scenes = ["init", "ring", "finalize"]
        built = ["env", f"GPUPROF_OUTPUT={self.output}", self.mpi.program(), *scenes]
        self.launch(3, *built, ":", "-n", 1, self.mpi.program("plain_scenes"), *scenes)
        ends = [visit.end for visit in self.sound_trace(self.output, gaps=True).named("MPI_Finalize")]
        self.assertEqual(len(ends), 3)
        self.assertLess(max(ends) - min(ends), 10e9)

    def test_spools_on_the_hosts_own_disks_are_merged_there_after_a_kill(self):
        self.play(
            4, "init ring nap barrier be_killed@3 wait_for_ever", status=None, GPUPROF_SPOOL_DIR="local"
        )
        self.assertCountEqual([path.parent.name for path in self.local_files()], HOSTS)
        refused = self.call("gpuprof", "merge", self.output, status=1)
        self.assertRegex(
            refused.stderr, "the spool of rank 0 is .* on node1, .* Start gpuprof merge with the launcher"
        )
        self.launch(4, BINDIR / "gpuprof", "merge", self.output)
        trace = self.sound_trace(self.output, gaps=True)
        self.assertIn("MPI Ranks 0-3: cut short", trace.gaps)
        self.assertIn("MPI Ranks 1-3: the clock was compared with rank 0's only once", trace.notes)
        self.assertEqual((len(trace.events("MpiRecv")), self.local_files()), (12, []))

    def test_a_folder_that_is_not_shared_is_named_and_nothing_is_lost(self):
        self.play(4, "init ring finalize", GPUPROF_OUTPUT="local/run")
        self.assertEqual(len(self.said("does not share this folder with rank 0's host")), 1)
        for host in HOSTS:
            shutil.copytree(self.folder / "disks" / host / "run", self.output, dirs_exist_ok=True)
        self.call("gpuprof", "merge", self.output)
        self.assert_messages(self.sound_trace(self.output), ring_messages(4))


if __name__ == "__main__":
    main()
