"""Plans the backward passes. Each cell gathers what it gets, so no kernel needs atomics."""
