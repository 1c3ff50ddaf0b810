"""Which cases of a test run on which targets."""

import random
from collections import defaultdict
from fnmatch import fnmatchcase

from targets.base import Target


def chosen(targets, config):
    patterns = config.getoption("targets").split(",")
    return [t for t in targets if any(fnmatchcase(t.name, pattern) for pattern in patterns)]


def cases_to_run(items, targets, config):
    """Of all the items of one test function, those to collect."""
    full = config.getoption("full")
    items = [item for item in items if full or not item.get_closest_marker("slow")]
    by_target = defaultdict(list)
    for item in items:
        found = [value for value in _parameters(item).values() if isinstance(value, Target)]
        by_target[found[0] if found else None].append(item)
    plain = by_target[None]
    if plain and not full and (sampled := plain[0].get_closest_marker("sampled")):
        plain = _thinned(plain, sampled.args[0], turn=0)
    kept = set(plain)
    for target in chosen(targets, config):
        if target in by_target and target.is_present:
            cases = [item for item in by_target[target] if _can_run(target, item)]
            if cases and not (full or cases[0].get_closest_marker("unthinned")):
                step = target.thinning * _sharing(cases[0], config) * config.getoption("one_in")
                cases = _thinned(cases, step, turn=targets.index(target))
            kept.update(cases)
    return [item for item in items if item in kept]


def _sharing(item, config):
    marker = item.get_closest_marker("shared")
    return marker.args[0] if marker and config.getoption("targets") == "*" else 1


def _parameters(item):
    return item.callspec.params if hasattr(item, "callspec") else {}


def _can_run(target, item):
    parameters = _parameters(item)
    dtype = parameters["case"].dtype if "case" in parameters else parameters.get("dtype")
    if dtype and not target.supports(dtype):
        return False
    return target.takes_out or not item.get_closest_marker("writes_out")


def _thinned(cases, step, turn):
    """One case in `step`, and at least one. Targets with consecutive turns get different ones."""
    # A plain slice could fall in step with a parameter, and see only one of its values.
    shuffled = random.Random(cases[0].originalname).sample(cases, len(cases))
    return shuffled[turn % min(step, len(cases)) :: step]
