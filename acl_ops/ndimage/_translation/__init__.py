"""Turns a call of one of SciPy's functions into a Step, which is made of our own operators.

Each public function here has the name and the options of SciPy's. `options.py` reads those options.
"""
