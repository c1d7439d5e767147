"""Judges the model and the advice: validate.py record|judge DIR [model|kernels|tuned|reduction|nbody|RULE...].

`record` needs a GPU. `judge` needs only the recordings, so the model and the rules can change without one.
"""

import itertools
import json
import re
import statistics
import sys
from pathlib import Path
from typing import Any

from measure import BIN, INSTALLED, Word, run

GPUPROF = INSTALLED / "gpuprof"
PAIRS = BIN / "advice_pairs"
TUNED = ("copy", "cub", "cublas", "tensor")
STUDIES = {"reduction": ("1", "2", "3", "4", "5", "cub"), "nbody": ("1", "2", "3", "4")}
MODELS = {"predicted_s": "gpuprof", "roofline_s": "roofline", "paper_s": "2009"}
# A finding below this is not shown to users.
LEAST_GAIN = 0.01
# The pair whose fix the model is asked to foresee.
WHAT_IF_PAIR = "uncoalesced-access"


def record_runs(folder: Path, launches: str, *command: Word, **variables: Word) -> None:
    folder.mkdir(parents=True)
    for name, options in (
        ("plain", ()),
        ("counted", ("--metrics", "all", "--replay", "1", "--kernels", launches)),
        ("lines", ("--metrics", "lines", "--kernels", launches)),
    ):
        words: list[Word] = [GPUPROF, "run", "--output", folder / name, *options, "--", *command]
        run(*words, folder=None, may_fail=False, **variables)


def record_program(folder: Path, *command: Word) -> None:
    record_runs(folder, "1", *command, GPUPROF_WINDOW="work")
    untraced = run(*command)
    step = re.search(r"step \w+: (\S+) ms", untraced.output)
    (folder / "untraced-seconds").write_text(f"{float(step[1]) / 1000 if step else untraced.result}\n")


def untraced_seconds(folder: Path) -> float:
    return float((folder / "untraced-seconds").read_text())


def record(folder: Path, part: str) -> None:
    if part == "model":
        run(GPUPROF, "calibrate", "-o", folder / "machine.json")
        record_runs(folder / "model", "*:3-3", BIN / "model_kernels")
    elif part == "kernels":
        options: list[Word] = ["--above", "0", "--window", "work", "--runs", folder / part / "before"]
        run(GPUPROF, "advise", *options, "--", PAIRS, part, "before")
        output = folder / part / "after" / "plain"
        run(GPUPROF, "run", "--output", output, "--window", "work", "--", PAIRS, part, "after")
    elif part in STUDIES:
        for step in STUDIES[part]:
            record_program(folder / part / step, BIN / part, step)
    else:
        for version in TUNED if part == "tuned" else ("before", "after"):
            record_program(folder / part / version, PAIRS, part, version)


def ask(command: str, folder: Path, *options: Word) -> dict[str, Any]:
    runs = sorted(path for path in folder.iterdir() if path.is_dir())
    answer: dict[str, Any] = json.loads(run(GPUPROF, command, *runs, "--format", "json", *options).output)
    return answer


def judge_model(folder: Path) -> None:
    kernels = ask("model", folder / "model", "--machine", folder / "machine.json")["kernels"]
    for group in ("fitting", "held_out"):
        rows = sorted(
            (row for row in kernels if row["name"].startswith(group + "::")), key=lambda row: row["name"]
        )
        print(
            f"\n{f'{len(rows)} {group} kernels':<28}{'us':>9}",
            *(f"{name:>9}" for name in MODELS.values()),
            " limit",
        )
        errors = {model: [row[model] / row["measured_s"] - 1 for row in rows] for model in MODELS}
        for place, row in enumerate(rows):
            name = row["name"].split("::")[1].split("(")[0]
            figures = (f"{errors[model][place]:>+9.1%}" for model in MODELS)
            print(f"{name:<28}{1e6 * row['measured_s']:>9.1f}", *figures, "", row["limit"])
        for title, mean in (("geometric", statistics.geometric_mean), ("arithmetic", statistics.fmean)):
            print(f"{title + ' mean':<37}", *(f"{mean([abs(e) for e in errors[m]]):>9.1%}" for m in MODELS))


def judge_what_if(folder: Path) -> None:
    before, after = folder / WHAT_IF_PAIR / "before", folder / WHAT_IF_PAIR / "after"
    options = "--machine", folder / "machine.json", "--coalesced"
    (kernel,) = ask("model", before, *options)["kernels"]
    foreseen = kernel["predicted_s"] / kernel["changed_s"]
    measured = untraced_seconds(before) / untraced_seconds(after)
    print(f"\nThe speed-up of --coalesced: foreseen {foreseen:.2f}, measured {measured:.2f}")


def findings(folder: Path) -> list[dict[str, Any]]:
    advice = ask("advise", folder, "--machine", folder.parent.parent / "machine.json")
    return [row for row in advice["findings"] if row["gain"] >= LEAST_GAIN]


def judge_pairs(folder: Path, rules: list[str]) -> None:
    print(f"\n{'planted':<22}{'first':<24}{'after':<7}{'estimate':>9}{'measured':>9}{'error':>8}")
    firsts, gone, errors = 0, 0, []
    for rule in rules:
        before, after = (untraced_seconds(folder / rule / version) for version in ("before", "after"))
        found = findings(folder / rule / "before")
        first = found[0]["rule"] if found else "none"
        estimate = 1 / (1 - next((row["gain"] for row in found if row["rule"] == rule), 0))
        measured = before / after
        is_gone = all(row["rule"] != rule for row in findings(folder / rule / "after"))
        firsts, gone = firsts + (first == rule), gone + is_gone
        errors.append(abs(estimate / measured - 1))
        state = "gone" if is_gone else "stays"
        print(f"{rule:<22}{first:<24}{state:<7}{estimate:>9.2f}{measured:>9.2f}{errors[-1]:>8.0%}")
    print(
        f"Of {len(rules)}: first {firsts}, gone {gone}; the median error is {statistics.median(errors):.1%}"
    )


def kernel_times(folder: Path) -> dict[str, tuple[str, float]]:
    """The kernel of each rule's range, and its seconds."""
    report = run(GPUPROF, "report", folder / "plain", "--format", "json", "--table", "paths").output
    kernels = (row for row in json.loads(report)["paths"] if row["kind"] == "kernel")
    return {row["path"].split(" => ")[1]: (row["name"], row["inclusive_s"]) for row in kernels}


def judge_kernels(folder: Path) -> None:
    """Two pairs share one kernel, in different geometries, so its findings are both's."""
    print(f"\n{'planted':<22}{'first':<24}{'estimate':>9}{'measured':>9}{'error':>8}")
    before, after = kernel_times(folder / "before"), kernel_times(folder / "after")
    advice = ask("advise", folder / "before")["findings"]
    firsts, errors = 0, []
    for rule, (name, seconds) in sorted(before.items()):
        others = [other for other in before if other != rule and before[other][0] == name]
        whole = seconds + sum(before[other][1] for other in others)
        gains = {
            row["rule"]: row["kernel_gain"] * whole / seconds
            for row in advice
            if row["subject"] == name and row["kernel_gain"] and row["rule"] not in others
        }
        first = max(gains, key=lambda found: gains[found], default="none")
        estimate, measured = 1 / (1 - gains.get(rule, 0)), seconds / after[rule][1]
        firsts += first == rule
        errors.append(abs(estimate / measured - 1))
        print(f"{rule:<22}{first:<24}{estimate:>9.2f}{measured:>9.2f}{errors[-1]:>8.0%}")
    print(f"Of {len(before)} kernels: first {firsts}; the median error is {statistics.median(errors):.1%}")


def judge_tuned(folder: Path) -> None:
    print("\nThe greatest finding in tuned code")
    for program in sorted((folder / "tuned").iterdir()):
        found = findings(program)
        print(f"{program.name:<22}", f"{found[0]['rule']} {found[0]['gain']:.1%}" if found else "none")


def judge_study(folder: Path) -> None:
    print(f"\n{folder.name:<10}{'ms':>9}  {'first':<22}{'estimate':>9}{'measured':>9}")
    steps = [folder / step for step in STUDIES[folder.name]]
    for step, following in itertools.zip_longest(steps, steps[1:]):
        found, seconds = findings(step), untraced_seconds(step)
        first = f"{found[0]['rule']:<22}{1 / (1 - found[0]['gain']):>9.2f}" if found else f"{'none':<31}"
        measured = f"{seconds / untraced_seconds(following):>9.2f}" if following else ""
        print(f"{step.name:<10}{1000 * seconds:>9.3f}  {first}{measured}")


def main(words: list[str]) -> None:
    if len(words) < 2 or words[0] not in ("record", "judge"):
        raise SystemExit(__doc__)
    folder = Path(words[1]).resolve()
    if words[0] == "record":
        folder.mkdir(parents=True, exist_ok=True)
        for part in words[2:] or ["model", "kernels", "tuned", *STUDIES, *run(PAIRS).output.split()]:
            record(folder, part)
        return
    parts = words[2:] or sorted(path.name for path in folder.iterdir() if path.is_dir())
    if "model" in parts:
        judge_model(folder)
    if WHAT_IF_PAIR in parts:
        judge_what_if(folder)
    if rules := [part for part in parts if part not in ("model", "kernels", "tuned", *STUDIES)]:
        judge_pairs(folder, rules)
    if "kernels" in parts:
        judge_kernels(folder / "kernels")
    if "tuned" in parts:
        judge_tuned(folder)
    for study in STUDIES:
        if study in parts:
            judge_study(folder / study)


if __name__ == "__main__":
    main(sys.argv[1:])
