"""Turns a task and the layouts of its arrays into a `Schedule`, without touching a device.

`schedules.py` is the entry. A *planner* adds the launches of one operator to a `Builder`. Window
kernels see their arrays as *volumes*. The *tuned* ones take only basic operators, which have one or
two axes, no missing cells and no border. The *general* ones take any.
"""
