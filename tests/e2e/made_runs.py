"""Traces with known answers, written by python3-otf2 at 1,000 ticks a second, and their reports."""

import contextlib
import json

import otf2
from harness import Case
from otf2 import CollectiveOp, GroupType, LocationGroupType, LocationType, Paradigm, RegionRole, Type

NO_ROOT = 2**32 - 1
# hostile() turns @@ into bytes that are not UTF-8.
HOSTILE_NAMES = [
    "</script><script>window.ran = 1</script>",
    '<!--<script><img src=x onerror="window.ran = 1">',
    "=1+'quotes' \"and\" \\ &amp; @DATA@",
    "two\nlines \x1b[2J",
    "invalid @@",
    "__proto__",
]


class Run:
    def __init__(self, archive):
        self.archive = archive
        define = self.define = archive.definitions
        self.node = define.system_tree_node("host")
        self.regions = {}
        self.callsite = define.parameter("callsite id", parameter_type=otf2.ParameterType.UINT64)
        self.correlation = define.attribute("correlation id", type=Type.UINT64)
        self.waited_for = define.attribute("waited for", type=Type.UINT64)
        self.waited_stream = define.attribute("CUDA_STREAM_REF", type=Type.LOCATION)
        self.waiting_stream = define.attribute("waiting stream", type=Type.LOCATION)
        self.pid = define.attribute("ProcessId", type=Type.UINT64)
        self.contexts = {}

    def thread(self, process="Process"):
        return self.archive.event_writer(
            "Master thread", group=self.define.location_group(process, system_tree_parent=self.node)
        )

    def stream(self, thread, name="stream", gpu=0):
        process = thread._location.group
        if (process, gpu) not in self.contexts:
            self.contexts[process, gpu] = self.define.location_group(
                f"Context of {process.name}" + (f" on GPU {gpu}" if gpu else ""),
                location_group_type=LocationGroupType.ACCELERATOR,
                system_tree_parent=self.define.system_tree_node(f"GPU {gpu}", parent=self.node),
                creating_location_group=process,
            )
        location = self.define.location(
            name, type=LocationType.ACCELERATOR_STREAM, group=self.contexts[process, gpu]
        )
        return self.archive.event_writer_from_location(location)

    def ranks(self, count):
        threads = [self.thread(f"MPI Rank {rank}") for rank in range(count)]
        self.members = [thread._location for thread in threads]
        self.define.group(
            "", group_type=GroupType.COMM_LOCATIONS, paradigm=Paradigm.MPI, members=self.members
        )
        self.world = self.communicator(*range(count))
        return threads

    def communicator(self, *ranks):
        members = [self.members[rank] for rank in ranks]
        group = self.define.group("", group_type=GroupType.COMM_GROUP, paradigm=Paradigm.MPI, members=members)
        return self.define.comm(str(ranks), group=group)

    def region(self, name, **fields):
        if name.startswith("cuda"):
            fields = {"region_role": RegionRole.WRAPPER, "paradigm": Paradigm.CUDA}
        elif name.startswith("MPI_"):
            fields = {"paradigm": Paradigm.MPI}
        if name not in self.regions:
            self.regions[name] = self.define.region(name, **fields)
        return self.regions[name]

    def throttle(self, name):
        self.define.group("Throttled", group_type=GroupType.REGIONS, members=[self.region(name)])

    @contextlib.contextmanager
    def inside(self, writer, name, start, end):
        writer.enter(start, self.region(name))
        yield
        writer.leave(end, self.region(name))

    def visit(self, writer, name, start, end):
        with self.inside(writer, name, start, end):
            pass

    def linked(self, writer, region, start, end, link):
        """`link` serves as both the correlation id and the callsite, which comes late, as Score-P's does."""
        writer.enter(start, region, attributes={self.correlation: link})
        writer.parameter_unsigned_int(min(start + 1, end), self.callsite, link)
        writer.leave(end, region)

    def launch(self, thread, time, link):
        self.linked(thread, self.region("cudaLaunchKernel"), time, time + 1, link)

    def kernel(self, stream, name, start, end, link):
        self.linked(stream, self.region(name, source_file="CUDA_KERNEL"), start, end, link)

    def wait(self, thread, start, end, link, stream=None, name=None):
        region = self.region(name or ("cudaStreamSynchronize" if stream else "cudaDeviceSynchronize"))
        thread.enter(start, region)
        scope = {self.waited_stream: stream._location} if stream else {}
        thread.leave(end, region, attributes={self.waited_for: link} | scope)

    def wait_event(self, thread, start, end, link, awaited, waiting):
        streams = {self.waited_stream: awaited._location, self.waiting_stream: waiting._location}
        thread.enter(start, self.region("cudaStreamWaitEvent"))
        thread.leave(end, self.region("cudaStreamWaitEvent"), attributes={self.waited_for: link} | streams)

    def copy(self, stream, start, end, link):
        """To the host, which is the first thread of the stream's process."""
        members = [stream._location, next(iter(self.define.locations))]
        self.define.group("GPU", group_type=GroupType.COMM_LOCATIONS, paradigm=Paradigm.CUDA, members=members)
        group = self.define.group(
            "copies", group_type=GroupType.COMM_GROUP, paradigm=Paradigm.CUDA, members=members
        )
        window = self.define.rma_win("copies", self.define.comm("copies", group=group))
        stream.rma_put(start, window, 1, 8, link, attributes={self.correlation: link})
        stream.rma_op_complete_blocking(end, window, link)


def collective(run, thread, name, start, end, communicator, root=NO_ROOT):
    with run.inside(thread, f"MPI_{name}", start, end):
        thread.mpi_collective_begin(start)
        thread.mpi_collective_end(end, getattr(CollectiveOp, name.upper()), communicator, root, 8, 8)


def send(run, thread, time, receiver, size=8, tag=0, communicator=None):
    with run.inside(thread, "MPI_Send", time, time + 1):
        thread.mpi_send(time, receiver, communicator or run.world, tag, size)


def receive(run, thread, start, end, sender, size=8):
    with run.inside(thread, "MPI_Recv", start, end):
        thread.mpi_recv(end, sender, run.world, 0, size)


class ReportCase(Case):
    @contextlib.contextmanager
    def made(self, name="run", ticks_per_second=1000):
        with otf2.writer.open(str(self.folder / name), timer_resolution=ticks_per_second) as archive:
            yield Run(archive)

    def summary(self, *words, run="run", **options):
        return self.call("gpuprof", "report", run, *words, **options).stdout

    def report(self, *words, **options):
        """As text, it has every table."""
        is_whole = not {"--format", "--table", "--kernel", "--suggest-filter"} & set(words)
        return self.summary(*words, *["--all"] * is_whole, **options)

    def table(self, name, run="run", words=(), **options):
        return json.loads(self.report("--format", "json", "--table", name, *words, run=run, **options))[name]

    def milliseconds(self, table, key, field, run="run"):
        """The field of each row that has it above zero, by the row's key."""
        return {row[key]: round(1000 * row[field], 6) for row in self.table(table, run) if row[field]}

    def hostile(self):
        with self.made() as run:
            thread = run.thread()
            stream = run.stream(thread)
            for number, name in enumerate(HOSTILE_NAMES):
                run.launch(thread, 10 * number, number)
                run.kernel(stream, name, 10 * number + 2, 10 * number + 9, number)
        definitions = self.folder / "run" / "traces.def"
        definitions.write_bytes(definitions.read_bytes().replace(b"@@", b"\xff\xfe"))

    def exchange(self):
        """Rank 0 sends twice to rank 2, which then sends to rank 1 on a communicator of their own."""
        with self.made() as run:
            ranks = run.ranks(3)
            pair = run.communicator(2, 1)
            for rank, time, is_send, peer, communicator, size in (
                (0, 10, True, 2, run.world, 100),
                (0, 20, True, 2, run.world, 300),
                (2, 40, False, 0, run.world, 100),
                (2, 50, False, 0, run.world, 300),
                (2, 60, True, 1, pair, 8),
                (1, 70, False, 0, pair, 8),
            ):
                with run.inside(
                    ranks[rank],
                    "MPI_Send" if is_send else "MPI_Recv",
                    0 if time == 10 else time - 2,
                    time + 2,
                ):
                    (ranks[rank].mpi_send if is_send else ranks[rank].mpi_recv)(
                        time, peer, communicator, 5, size
                    )
