"""Turns a task and the layouts of its arrays into a `Schedule`, without touching a device.

`schedules.py` is the entry. A *planner* adds the launches of one primitive to a `Builder`, and
`pipelines.py` those of any other Op. Window kernels see their arrays as *volumes*. The *tuned* ones
take what `_backends/matching.py` matches, and the *general* ones take the rest.
"""
