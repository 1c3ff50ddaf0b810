"""Print how each CPU case speeds up with more threads."""

import argparse
import timeit
from statistics import median

from cpu_cases import CASES

import acl_ops


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("threads", nargs="*", type=int, default=[2, 4, 8, 16])
    counts = [1, *parser.parse_args().threads]
    print("| case | 1 thread, µs |", " | ".join(map(str, counts[1:])), "|")
    print("|---|" + "--:|" * len(counts))
    for case in CASES:
        call = case.call(case.inputs())
        number = max(1, int(0.004 / min(timeit.repeat(call, number=1, repeat=3))))
        times: dict[int, list[float]] = {count: [] for count in counts}
        for count in counts * 9:
            acl_ops.set_num_threads(count)
            times[count].append(timeit.repeat(call, number=number, repeat=2)[1] / number)
        alone, *others = map(median, times.values())
        gains = " | ".join(f"{alone / time:.1f}×" for time in others)
        print(f"| {case.name} | {alone * 1e6:.1f} | {gains} |", flush=True)


if __name__ == "__main__":
    main()
