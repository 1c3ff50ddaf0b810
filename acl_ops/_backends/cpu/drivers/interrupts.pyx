"""Catches what a signal handler raises at the very start of a callback.

A signal that arrives during foreign code is handled on entry to the next Python function, before
any `try` of that function. Compiled code runs no handlers, so its own `try` comes first.
"""


def call_noting_interrupts(note, function, *arguments):
    """Call `function`, and pass `note` a KeyboardInterrupt or SystemExit on its way out."""
    try:
        return function(*arguments)
    except (KeyboardInterrupt, SystemExit) as interrupt:
        note(interrupt)
        raise
