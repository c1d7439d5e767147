"""A job as a whole: its folder, its merge, its GPUs, and what is left of it after a crash."""

import json
import re
from collections import Counter

from harness import BINDIR, LIBDIR, main, on_replay
from mpi_cases import SETTINGS, Message, MpiCase, calls_by_rank, rank_of, ring_messages


def ranks_cut_short(trace):
    ranks = set()
    for listed in re.findall(r"^MPI Ranks? ([-\d, ]+): cut short", trace.gaps, re.MULTILINE):
        for item in listed.split(","):
            ranks.update(range(int(item.split("-")[0]), int(item.split("-")[-1]) + 1))
    return ranks


class BothMpis:
    def test_ranks_agree_on_one_folder_and_say_so_once(self):
        self.play(3, "work change_folder init greet ring finalize other_work", GPUPROF_OUTPUT="")
        (folder,) = self.folder.iterdir()
        self.assertRegex(folder.name, r"^gpuprof-scenes-\d+-\d+$")
        self.assertCountEqual(
            [path.name for path in folder.iterdir()], ["traces", "traces.def", "traces.otf2"]
        )
        self.assertCountEqual(self.result.stdout.splitlines(), [f"rank {rank} of 3" for rank in range(3)])
        (told,) = self.said(str(folder))
        self.assertRegex(told, r"wrote .*traces.otf2 \(.*B\)$")
        trace = self.sound_trace(folder)
        self.assert_messages(trace, ring_messages(3))
        self.assertEqual(
            [group.name for group in trace.definitions.location_groups], [f"MPI Rank {r}" for r in range(3)]
        )
        self.assertEqual(trace.paths["main", "work"], 3)
        self.assertEqual(trace.paths["main", "other_work"], 3)

    def test_gpuprof_run_under_the_launcher_records_a_plain_program(self):
        program = self.mpi.program("plain_scenes")
        self.launch(3, "gpuprof", "run", "--output", "chosen", "--", program, "init", "ring", "finalize")
        self.assertEqual([path.name for path in self.folder.iterdir()], ["chosen"])
        self.assertEqual(len(self.said("wrote")), 1)
        self.assert_messages(self.sound_trace(self.folder / "chosen"), ring_messages(3))

    def test_after_an_abort_a_parallel_merge_names_the_ranks(self):
        result = self.play(3, "init ring nap barrier abort_job@1 wait_for_ever", status=None)
        self.assertEqual(result.returncode, 7)
        self.launch(2, "gpuprof", "merge", self.output)
        self.assertEqual(len(self.said("wrote")), 1)
        trace = self.sound_trace(self.output, gaps=True)
        self.assertIn("MPI Rank 1: cut short: it called MPI_Abort", trace.gaps)
        self.assertEqual(ranks_cut_short(trace), {0, 1, 2})
        self.assert_messages(trace, ring_messages(3))
        self.assertFalse((self.output / "spool").exists())
        self.launch(2, "gpuprof", "merge", self.output)
        self.assertEqual(len(self.said("already merged")), 1)


class Mpich(BothMpis, MpiCase):
    kind = "mpich"


class OpenMpi(BothMpis, MpiCase):
    def test_64_ranks(self):
        trace = self.trace_of(64, "init work@5 other_work@63 ring finalize")
        self.assert_messages(trace, ring_messages(64))
        volumes = Counter((e.size_sent, e.size_received) for _, e in trace.events("MpiCollectiveEnd"))
        self.assertEqual(volumes, {(64 * 4, 64 * 4): 64})
        # Regions that only some ranks have are numbered differently in each.
        self.assertEqual(
            (calls_by_rank(trace, "work"), calls_by_rank(trace, "other_work")), ({5: 1}, {63: 1})
        )
        names = [region.name for region in trace.definitions.regions]
        self.assertEqual(len(names), len(set(names)))
        self.call("otf2-print", "--silent", "-Werror", self.output / "traces.otf2")

    def test_a_program_without_mpi_loads_none(self):
        for file in (BINDIR / "gpuprof", LIBDIR / "libgpuprof.so", LIBDIR / "libgpuprof-preload.so"):
            self.assertNotIn("libmpi", self.call("ldd", file).stdout)
        self.assertNotIn("libmpi", self.launch(2, "gpuprof", "run", "cat", "/proc/self/maps").stdout)

    def test_gpuprof_run_serves_a_job_of_one_rank(self):
        self.launch(1, "gpuprof", "run", self.mpi.program("plain_scenes"), "init", "ring", "finalize")
        self.assert_messages(self.sound_trace(self.output), ring_messages(1))

    def test_a_communicator_that_was_made_during_a_pause_is_known_after_it(self):
        trace = self.trace_of(2, "init ring pause_and_copy ring finalize")
        self.assert_messages(
            trace, ring_messages(2) + ring_messages(2) + Counter({Message(0, 1, 9, 4, ""): 1})
        )
        self.assertEqual(trace.named("MPI_Comm_dup"), [])

    def test_an_earlier_job_is_left_alone(self):
        self.trace_of(2, "init finalize")
        self.play(2, "init ring finalize")
        self.assertCountEqual([path.name for path in self.folder.iterdir()], ["run", "run.1"])
        self.assert_messages(self.sound_trace(self.output), Counter())
        self.assert_messages(self.sound_trace(self.folder / "run.1"), ring_messages(2))

    def test_ranks_that_are_late_for_mpi_init_give_their_own_folders_back(self):
        trace = self.trace_of(2, "work long_nap list_folder init finalize")
        self.assertEqual(set(self.result.stdout.split()), {"run", "run.1"})
        self.assertEqual(list(self.folder.iterdir()), [self.output])
        self.assertEqual(calls_by_rank(trace, "work"), {0: 1, 1: 1})

    def test_a_program_that_is_no_job_or_a_job_of_one_is_kept_to_its_end(self):
        trace = self.record(self.mpi.program(), "work")
        self.assertEqual(
            (trace.paths["main", "work"], trace.definitions.location_groups[0].name), (1, "Process")
        )
        self.output = self.folder / "one"
        self.assertEqual(calls_by_rank(self.trace_of(1, "init ring finalize work"), "work"), {0: 1})

    def test_the_merge_may_be_left_for_later(self):
        self.play(3, "init ring finalize work", GPUPROF_MERGE="later", GPUPROF_SPOOL_DIR="local")
        self.assertEqual(
            (len(self.said("gpuprof merge")), len(list((self.folder / "local").iterdir()))), (1, 3)
        )
        self.call("gpuprof", "merge", self.output)
        trace = self.sound_trace(self.output)
        self.assertEqual(calls_by_rank(trace, "work"), {0: 1, 1: 1, 2: 1})
        self.assertEqual(list((self.folder / "local").iterdir()), [])

    def test_gpuprof_run_outside_the_launcher_merges_for_a_program_of_gpucc(self):
        command = [*self.launcher(2), self.mpi.program(), "init", "ring", "finalize", "work"]
        trace = self.record("gpuprof", "run", *command, **SETTINGS)
        self.assertEqual(len(self.said("wrote")), 1)
        self.assert_messages(trace, ring_messages(2))
        self.assertEqual(calls_by_rank(trace, "work"), {0: 1, 1: 1})

    def test_only_chosen_ranks_are_traced(self):
        trace = self.trace_of(4, "work init ring finalize", gaps=True, GPUPROF_RANKS="1-3:2")
        self.assertEqual(trace.gaps, "MPI Ranks 0, 2: left out by GPUPROF_RANKS")
        self.assertEqual(self.said("warning"), [])
        self.assertEqual({rank_of(visit.location) for visit in trace.visits}, {1, 3})
        self.assertEqual([event.receiver for _, event in trace.events("MpiSend")].count(0), 3)

    def test_ranks_that_the_job_lacks_are_refused(self):
        self.assert_messages(self.trace_of(2, "init ring finalize", GPUPROF_RANKS="2-"), ring_messages(2))
        self.assertEqual(self.said("ignoring"), ["gpuprof: ignoring GPUPROF_RANKS=2-: the job has 2 ranks"])

    def test_a_job_that_is_not_recorded_runs_as_it_would(self):
        self.play(2, "init ring greet finalize", GPUPROF_MODE="off")
        self.assertEqual((self.said(""), list(self.folder.iterdir())), ([], []))
        self.play(2, "init ring greet finalize", GPUPROF_OUTPUT=self.write("file", "") / "run")
        self.assertEqual(len(self.result.stdout.splitlines()), 2)
        (told,) = self.said("")
        self.assertIn("not recording: cannot write to the folder", told)

    def test_a_killed_rank_and_a_lost_spool_leave_a_sound_trace(self):
        self.play(4, "init ring nap barrier be_killed@2 wait_for_ever", status=None)
        next((self.output / "spool").glob("rank-3@*")).unlink()
        merged = self.call("gpuprof", "merge", self.output)
        self.assertIn("warning: MPI Ranks 0-2: cut short", merged.stderr)
        trace = self.sound_trace(self.output, gaps=True)
        self.assertIn("MPI Rank 3: cut short: it left no spool", trace.gaps)
        self.assertEqual(calls_by_rank(trace, "MPI_Sendrecv"), {0: 3, 1: 3, 2: 3})

    def test_ranks_that_skip_mpi_finalize_leave_one_hint(self):
        self.play(3, "init ring barrier", status=None)
        self.assertEqual(len(self.said("gpuprof merge")), 1)
        self.call("gpuprof", "merge", self.output)
        self.assertIn("it ended without MPI_Finalize", self.sound_trace(self.output, gaps=True).gaps)

    def test_a_failure_in_one_process_ends_a_parallel_merge_and_keeps_the_spools(self):
        self.play(4, "init ring finalize", GPUPROF_MERGE="later")
        spool = next((self.output / "spool").glob("rank-3@*"))
        whole = spool.read_bytes()
        spool.write_bytes(bytes(len(whole)))
        self.launch(4, "gpuprof", "merge", self.output, status=1)
        self.assertEqual(
            self.said(""), [f"gpuprof: cannot merge {self.output}: {spool} is not a gpuprof spool"]
        )
        spool.write_bytes(whole)
        self.launch(6, "gpuprof", "merge", self.output)
        self.assert_messages(self.sound_trace(self.output), ring_messages(4))

    def test_a_rank_that_fails_after_mpi_finalize_waits_for_no_other(self):
        self.play(2, "init ring finalize leave_with_3@0 wait_for_ever", status=3)
        self.call("gpuprof", "merge", self.output)
        trace = self.sound_trace(self.output, gaps=True)
        self.assertEqual(ranks_cut_short(trace), {1})
        self.assert_messages(trace, ring_messages(2))

    def test_the_children_of_ranks_join_the_job(self):
        trace = self.trace_of(2, "work_in_child init work_in_child finalize")
        self.assertEqual(
            (len(trace.named("work")) - len(trace.named("work_in")), list(self.folder.iterdir())),
            (4, [self.output]),
        )

    def test_profiles_of_all_ranks_lie_in_one_folder(self):
        self.play(3, "work init ring finalize", GPUPROF_MODE="profile", GPUPROF_RANKS="0,2")
        self.assertEqual((list(self.folder.iterdir()), len(self.said("wrote"))), ([self.output], 1))
        saved = [json.loads(path.read_text()) for path in (self.output / "profiles").iterdir()]
        self.assertCountEqual([each["processes"][0]["name"] for each in saved], ["MPI Rank 0", "MPI Rank 2"])
        report = self.call("gpuprof", "report", self.output, "--all").stdout
        self.assertRegex(report, r"(?m)^(?=.*\b6\b).*MPI_Sendrecv")

    def test_profiles_give_the_messages_that_the_trace_does(self):
        def messages():
            report = self.call("gpuprof", "report", "--format", "json", self.output).stdout
            return json.loads(report)["messages"]

        self.play(3, "init ring finalize")
        traced = messages()
        self.output = self.folder / "profiled"
        self.play(3, "init ring finalize", GPUPROF_MODE="profile")
        self.assertEqual(messages(), traced)
        self.assertEqual([row["bytes"] for row in traced], [3 * 8 * (rank + 1) for rank in range(3)])

    def test_a_rank_whose_spool_is_full_goes_on_with_a_profile(self):
        trace = self.trace_of(2, "init nap ring finalize", gaps=True, GPUPROF_MAX_SIZE="3kB")
        self.assertRegex(trace.gaps, "MPI Ranks 0-1: .*GPUPROF_MAX_SIZE")
        self.assertRegex(
            self.call("gpuprof", "report", self.output, "--all").stdout, r"(?m)^(?=.*\b6\b).*MPI_Sendrecv"
        )

    def test_ranks_that_share_a_gpu_share_its_node(self):
        scenes = "init second_gpu@2 launch launch_in_mpi@0 finalize"
        trace = self.trace_of(3, scenes, REPLAY_DEVICES=2, **on_replay())
        gpus = {
            rank_of(kernel.location): kernel.location.group.system_tree_parent for kernel in trace.kernels
        }
        self.assertEqual([gpus[rank].name for rank in range(3)], ["GPU 0", "GPU 0", "GPU 1"])
        self.assertIs(gpus[0], gpus[1])
        self.assertEqual(
            [rank_of(copy.remote) for copy in trace.copies], [rank_of(copy.location) for copy in trace.copies]
        )
        self.assertEqual(len(trace.copies), 3)
        self.assertEqual(sum("MPI_Reduce_local" in launch.path for launch in trace.named("cudaLaunch")), 1)
        self.assertNotIn("repairs", trace.notes)


if __name__ == "__main__":
    main()
