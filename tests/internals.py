"""The private parts of acl_ops that show, or force, which path a call takes."""

import acl_ops
from acl_ops._backends import cpu
from acl_ops._backends.gpu import launches


def cpu_tiles(function, *inputs, **options):
    """How many tiles the CPU kernels cut this call into."""
    return cpu.job_for(acl_ops.plan(function, *inputs, **options)._task, inputs, None).tiles


def stream_every_result(monkeypatch):
    monkeypatch.setattr("acl_ops._backends.cpu.planning.elementwise._STREAMED_BYTES", 0)


def force_64_bit_indices(monkeypatch):
    """Returns a list that receives, for each GPU launch planned, whether it has them."""
    wide, finish = [], launches.Builder.finish

    def recording(builder):
        schedule = finish(builder)
        wide.extend(launch.program.wide for launch in schedule.launches)
        return schedule

    monkeypatch.setattr(launches, "LARGEST_NARROW_INDEX", 0)
    monkeypatch.setattr(launches.Builder, "finish", recording)
    return wide
