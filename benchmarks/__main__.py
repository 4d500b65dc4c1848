"""Times torchext beside other libraries and a plain copy, then sets each target beside its measured figure."""

import torch

from .families import all_cases
from .harness import run_case
from .report import case_line, print_summary
from .settings import Settings, positive_int, timing_parser


def main() -> int:
    parser = timing_parser("benchmarks", __doc__)
    parser.add_argument("--threads", type=positive_int, default=torch.get_num_threads(), help="for every library")
    parser.add_argument("--list", action="store_true", help="print the cases' names and stop")
    options = parser.parse_args()
    cases = [case for case in all_cases(options.device) if options.pattern.search(case.name)]
    if not cases:
        parser.error(f"no case matches {options.pattern.pattern!r}; --list prints their names")
    if options.list:
        print(*(case.name for case in cases), sep="\n")
        return 0

    settings = Settings.parse(options, options.threads)
    settings.apply()
    run = settings.new_run()
    for case in cases:
        run.results.append(run_case(case, settings))
        print(case_line(run.results[-1]), flush=True)
        if options.json:
            run.save(options.json)  # after every case, so that an interrupted run keeps its figures
    print_summary(run)
    return int(any(result.failures for result in run.results))


if __name__ == "__main__":
    raise SystemExit(main())
