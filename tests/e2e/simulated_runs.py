"""Random programs of MPI and CUDA, and a simulator that runs them into traces. Times are in nanoseconds.

It shares nothing with gpuprof's replay: it runs the program again, where the replay has only the trace.
"""

import random
from collections import defaultdict

from made_runs import NO_ROOT
from otf2 import CollectiveOp

RANKS = 3
STREAMS = 2
FUNCTIONS = ("assemble", "update")
KERNELS = ("stencil", "reduce")
CALL = 4000
LATENCY = 2000


def random_program(seed, length=120):
    """Its steps are in an order in which they can run, so it cannot deadlock."""
    choose = random.Random(seed)

    def step():
        rank, other = choose.sample(range(RANKS), 2)
        stream, duration = choose.randrange(STREAMS), 4000 * choose.randint(25, 1000)
        return choose.choice(
            [("work", rank, choose.choice(FUNCTIONS), duration)] * 4
            + [("launch", rank, stream, choose.choice(KERNELS), duration)] * 4
            + [("synchronise", rank, choose.choice((stream, None))), ("join_streams", rank, stream)] * 2
            + [("message", rank, other, choose.choice((8, 1_000_000)))] * 3
            + [("collective", rank, choose.choice(("Allreduce", "Bcast", "Reduce", "Scan")))]
        )

    return [step() for _ in range(length)] + [("synchronise", rank, None) for rank in range(RANKS)]


class Simulator:
    def __init__(self, run, factors):
        self.run = run
        self.factors = factors
        self.threads = run.ranks(RANKS)
        self.streams = [[run.stream(each, f"stream {n}") for n in range(STREAMS)] for each in self.threads]
        self.now = [0] * RANKS
        # By rank and stream: when its next work can start, and its last launch with that work's end.
        self.free = defaultdict(int)
        self.last = {}
        self.launches = 0

    def play(self, program):
        """Returns the run's length."""
        for rank in range(RANKS):
            self.work(rank, "begin", 1000)
        for kind, *words in program:
            getattr(self, kind)(*words)
        return max(self.now)

    def scaled(self, name, duration):
        return round(duration / self.factors.get(name, 1))

    def call(self, rank, name, end):
        start, self.now[rank] = self.now[rank], end
        return self.run.inside(self.threads[rank], name, start, end)

    def work(self, rank, name, duration):
        with self.call(rank, name, self.now[rank] + self.scaled(name, duration)):
            pass

    def launch(self, rank, stream, name, duration):
        self.launches += 1
        call = self.run.region("cudaLaunchKernel")
        self.run.linked(self.threads[rank], call, self.now[rank], self.now[rank] + CALL, self.launches)
        self.now[rank] += CALL
        start = max(self.now[rank], self.free[rank, stream]) + LATENCY
        end = self.free[rank, stream] = start + self.scaled(name, duration)
        self.last[rank, stream] = self.launches, end
        self.run.kernel(self.streams[rank][stream], name, start, end, self.launches)

    def synchronise(self, rank, stream):
        awaited = [last for (r, s), last in self.last.items() if r == rank and stream in (s, None)]
        if awaited:
            start = self.now[rank]
            self.now[rank] = max(start, *(end for _, end in awaited)) + CALL
            scope = None if stream is None else self.streams[rank][stream]
            self.run.wait(self.threads[rank], start, self.now[rank], max(awaited)[0], scope)

    def join_streams(self, rank, stream):
        if (rank, 1 - stream) in self.last:
            link, end = self.last[rank, 1 - stream]
            self.free[rank, stream] = max(self.free[rank, stream], end)
            waiting, awaited = (self.streams[rank][each] for each in (stream, 1 - stream))
            self.run.wait_event(
                self.threads[rank], self.now[rank], self.now[rank] + CALL, link, awaited, waiting
            )
            self.now[rank] += CALL

    def message(self, sender, receiver, size):
        """A small one is buffered."""
        start = self.now[sender]
        end = max(start, self.now[receiver]) + self.scaled("network", CALL + size)
        with self.call(sender, "MPI_Send", start + self.scaled("network", CALL) if size == 8 else end):
            self.threads[sender].mpi_send(start, receiver, self.run.world, 0, size)
        with self.call(receiver, "MPI_Recv", end):
            self.threads[receiver].mpi_recv(end, sender, self.run.world, 0, size)

    def collective(self, root, name):
        arrivals = list(self.now)
        for rank, thread in enumerate(self.threads):
            needed = {
                "Allreduce": arrivals,
                "Bcast": [arrivals[root]],
                "Reduce": arrivals if rank == root else [],
                "Scan": arrivals[:rank],
            }[name]
            end = max([arrivals[rank], *needed]) + self.scaled("network", 10 * CALL)
            with self.call(rank, f"MPI_{name}", end):
                operation = getattr(CollectiveOp, name.upper())
                its_root = root if name in ("Bcast", "Reduce") else NO_ROOT
                thread.mpi_collective_end(end, operation, self.run.world, its_root, 8, 8)
