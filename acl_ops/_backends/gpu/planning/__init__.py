"""Turns a task and the layouts of its arrays into a `Schedule`, without touching a device.

`schedules.py` is the entry. A *planner* adds the launches of one operator to a `Builder`. The
*tuned* kernels take basic operators, which have two axes, no missing cells and no border, and see
arrays as planes. The *general* kernels take all others, and see arrays as volumes.
"""
