"""Profiles with known answers, whose ticks are microseconds."""

import json

PEAK = ".pct_of_peak_sustained_elapsed"
EVENTS = {
    "dram": "dram__throughput.avg" + PEAK,
    "l2": "lts__t_sectors.avg" + PEAK,
    "l1": "l1tex__data_pipe_lsu_wavefronts.avg" + PEAK,
    "integer": "sm__pipe_alu_cycles_active.avg" + PEAK,
    "fp64": "sm__pipe_fp64_cycles_active.avg" + PEAK,
    "tensor": "sm__pipe_tensor_cycles_active.avg" + PEAK,
    "special": "sm__inst_executed_pipe_xu.avg" + PEAK,
    "atomic": "lts__d_atomic_input_cycles_active.max" + PEAK,
    "mean_atomic": "lts__d_atomic_input_cycles_active.avg" + PEAK,
    "busiest_sm": "sm__cycles_active.max" + PEAK,
    "load_efficiency": "smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct",
    "store_efficiency": "smsp__sass_average_data_bytes_per_sector_mem_global_op_st.pct",
    "local_loads": "smsp__inst_executed_op_local_ld.sum",
    "local_stores": "smsp__inst_executed_op_local_st.sum",
}


def exactly(value):
    return {"least": value, "greatest": value}


class Made:
    """A profile of 100 ms, with one thread and one stream."""

    def __init__(self):
        self.regions, self.paths, self.lines, self.host, self.gpu = [], [{}], [], [], []
        self.arguments = ""
        self.metadata = [["GPU multiprocessors", "100"]]
        self.creator = "gpuprof"
        self.main = self.add(0, "main", "function", 1, 0)

    def add(self, parent, name, kind, calls, time, **measures):
        on_gpu = kind in ("kernel", "copy")
        self.regions.append({"name": name, "kind": kind})
        path = {"parent": parent, "region": len(self.regions) - 1, "on_gpu": on_gpu}
        self.paths.append(path | ({"launch_line": {"file": "/src/a.cu", "line": 7}} if on_gpu else {}))
        times = {"calls": calls, "inclusive": time, "exclusive": time, "duration": exactly(time // calls)}
        (self.gpu if on_gpu else self.host).append(
            {"path": len(self.paths) - 1, "measures": times | measures}
        )
        return len(self.paths) - 1

    def call(self, name, calls, time, idle=0, **measures):
        return self.add(self.main, name, "api_call", calls, time, gpu_idle=idle, **measures)

    def kernel(
        self,
        call,
        name="k",
        calls=1,
        time=50000,
        blocks=1000,
        threads=256,
        registers=32,
        shared=0,
        counts=None,
    ):
        counts = {
            EVENTS.get(counter, counter): {"values": {"count": 1}, "sum": value}
            for counter, value in (counts or {}).items()
        }
        shape = {
            "blocks": exactly(blocks),
            "threads_per_block": exactly(threads),
            "registers": exactly(registers),
            "static_shared_bytes": exactly(shared // 2),
            "dynamic_shared_bytes": exactly(shared - shared // 2),
        }
        self.add(call, name, "kernel", calls, time, kernel_counts=list(counts.items()), **shape)
        return self

    def copy(self, call, name, calls, time, size, overlapped=0, pageable=0):
        self.add(call, name, "copy", calls, time, bytes=size, overlapped=overlapped, pageable_bytes=pageable)
        return self

    def line(self, line, **counts):
        source = {"file": "/src/k.cu", "line": line}
        self.lines.append({"kernel": len(self.regions) - 1, "source": source, "counts": list(counts.items())})
        return self

    def text(self, ranks=1, busy=None):
        busy = busy or sum(work["measures"]["inclusive"] for work in self.gpu)
        process = {"length": 100000, "gpus": [{"busy": busy}], "metadata": self.metadata}
        process["arguments"] = self.arguments
        return json.dumps(
            {"format": "gpuprof profile", "version": 1, "ticks_per_second": 10**6, "lines": self.lines}
            | {
                "creator": self.creator,
                "regions": self.regions,
                "paths": self.paths,
                "processes": [process] * ranks,
            }
            | {
                "locations": [
                    {"process": rank, "kind": kind, "paths": paths}
                    for rank in range(ranks)
                    for kind, paths in (("thread", self.host), ("stream", self.gpu))
                ]
            },
        )


def one_kernel(waited=50000, **kernel):
    run = Made()
    run.call("cudaDeviceSynchronize", 1, waited)
    return run.kernel(run.call("cudaLaunchKernel", 1, 0), **kernel)
