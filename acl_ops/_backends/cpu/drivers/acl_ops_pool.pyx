"""The thread pool. threadpoolctl finds it by this module's file name.

OpenMP would hang after `fork`, and clash with the copy in PyTorch. Workers start on first
need and never touch Python. The caller works too, and waits only for workers that have
begun, so a sleeping or missing worker costs little.
"""

import threading

from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t
from libcpp.atomic cimport atomic

from acl_ops._backends.cpu.kernels.watch cimport is_stopped


cdef extern from "pythread.h" nogil:
    size_t PyThread_get_thread_ident()


cdef extern from "drivers/platform.h" nogil:
    cdef cppclass Alarm:
        void reset()
        void lock()
        void unlock()
        void wait()
        void ring()

    bint start_thread "START_THREAD"(void (*)(void*) noexcept nogil, void*)
    int count_process_cpus()
    void yield_core()
    void call_in_forked_child(void (*)() noexcept nogil)
    int64_t nanoseconds()
    int64_t rough_nanoseconds()


cdef extern from "drivers/float_state.h" nogil:
    ctypedef struct FloatState:
        pass
    FloatState enter_default_floats()
    void restore_floats(FloatState)


cdef enum:
    SEATS = 1024
    # Moving so many bytes takes several times as long as waking a worker.
    LEAST_SHARED_COST = 2 << 20
    # Workers wake each other, so each further one costs the caller next to nothing.
    COST_PER_THREAD = 256 << 10
    # Calls often come in bursts, so a worker stays awake this long after each.
    AWAKE_NANOSECONDS = 200000
    # A seat's share is taken in so many pieces, so that others can finish it.
    PIECES = 8
    # Soon enough for Ctrl-C to feel prompt, and rare enough for the 5 ms that the GIL may take.
    NANOSECONDS_BETWEEN_SIGNALS = 80000000


cdef enum:
    IDLE
    OFFERED
    WORKING


cdef cppclass Seat:
    atomic[int] state
    atomic[int] asleep
    atomic[Py_ssize_t] next_item
    Py_ssize_t stop
    Alarm alarm


# The workers' Watch, when the caller is Python's main thread.
cdef cppclass Lookout:
    Watch watch
    atomic[int] stopped


# The main thread's own Watch. Only that thread can run the handlers of signals.
cdef struct Signals:
    Watch watch
    int64_t due
    Lookout* workers
    # A list, for what a handler raises.
    PyObject* errors


cdef Seat seats[SEATS]
cdef atomic[int] busy, limit
cdef int started = 1, forks = 0
cdef Work job_work
cdef void* job_context
cdef Py_ssize_t job_piece
cdef int job_threads
cdef Watch* job_watch
cdef size_t main_thread = threading.main_thread().ident


cdef void wake(int number) noexcept nogil:
    if number < job_threads and seats[number].asleep.load():
        seats[number].alarm.lock()
        seats[number].alarm.unlock()
        seats[number].alarm.ring()


cdef void take_part(int number, Watch* watch) noexcept nogil:
    """Each starts on its own share, which a repeated call finds in that core's cache."""
    cdef Seat* owner
    cdef Py_ssize_t first
    cdef int turn
    wake(2 * number + 1)
    wake(2 * number + 2)
    for turn in range(job_threads):
        owner = &seats[(number + turn) % job_threads]
        while owner.next_item.load() < owner.stop:
            first = owner.next_item.fetch_add(job_piece)
            if first < owner.stop:
                job_work(job_context, number, first, min(first + job_piece, owner.stop), watch)


cdef void serve(void* place) noexcept nogil:
    cdef Seat* seat = <Seat*>place
    cdef int64_t bedtime
    cdef int offered
    enter_default_floats()
    while True:
        bedtime = nanoseconds() + AWAKE_NANOSECONDS
        while seat.state.load() != OFFERED and nanoseconds() < bedtime:
            yield_core()
        if seat.state.load() != OFFERED:
            seat.alarm.lock()
            seat.asleep.store(1)
            if seat.state.load() != OFFERED:
                seat.alarm.wait()
            seat.asleep.store(0)
            seat.alarm.unlock()
        offered = OFFERED
        if seat.state.compare_exchange_strong(offered, WORKING):
            take_part(seat - &seats[0], job_watch)
            seat.state.store(IDLE)


cdef int start_workers(int threads) noexcept nogil:
    """Returns how many threads there are, which is fewer if the system refuses one."""
    global started
    while started < threads:
        seats[started].state.store(IDLE)
        seats[started].asleep.store(0)
        seats[started].alarm.reset()
        if not start_thread(serve, &seats[started]):
            return started
        started += 1
    return threads


cdef int run_together(
    Work work, void* context, Py_ssize_t items, int threads, Signals* signals
) noexcept nogil:
    global job_work, job_context, job_piece, job_threads, job_watch
    cdef int number, offered
    threads = start_workers(threads)
    job_work, job_context, job_threads = work, context, threads
    job_watch = &signals.workers.watch if signals else NULL
    job_piece = max(1, items // (threads * PIECES))
    for number in range(threads):
        seats[number].next_item.store(items * number // threads)
        seats[number].stop = items * (number + 1) // threads
    for number in range(1, threads):
        seats[number].state.store(OFFERED)
    take_part(0, <Watch*>signals)
    for number in range(1, threads):
        offered = OFFERED
        seats[number].state.compare_exchange_strong(offered, IDLE)
        # A signal's handler may fork, and the child has no workers to wait for.
        while seats[number].state.load() != IDLE and number < started:
            is_stopped(<Watch*>signals)
            yield_core()
    return threads


cdef int threads_for(Py_ssize_t cost, Py_ssize_t items, int most) noexcept nogil:
    """The threads worth using for work as slow as moving `cost` bytes. `most` may be 0."""
    if cost < LEAST_SHARED_COST:
        return 1
    return max(1, min(cost // COST_PER_THREAD, items, limit.load(), most if most else SEATS))


cdef inline int share_out(
    Work work, void* context, Py_ssize_t items, int threads, Signals* signals
) noexcept nogil:
    cdef FloatState callers = enter_default_floats()
    if threads > 1 and not busy.exchange(1):
        threads = run_together(work, context, items, threads, signals)
        busy.store(0)
    else:
        threads = 1
        work(context, 0, 0, items, <Watch*>signals)
    restore_floats(callers)
    return threads


cdef int share(Work work, void* context, Py_ssize_t items, int threads) noexcept nogil:
    """Do all items, alone if another caller has the pool. Returns the threads used."""
    return share_out(work, context, items, threads, NULL)


cdef int share_watching(Work work, void* context, Py_ssize_t items, int threads) except -1:
    """As `share`, without the GIL. Signals are handled meanwhile, and an exception ends it."""
    if PyThread_get_thread_ident() != main_thread:
        with nogil:
            return share(work, context, items, threads)
    # A job may be many runs, each too short to reach its first look.
    run_handlers()
    cdef Lookout workers
    cdef Signals signals
    cdef list errors = []
    workers.watch.is_stopped, signals.watch.is_stopped = was_told_to_stop, stops_for_signals
    workers.stopped.store(False)
    signals.workers, signals.errors = &workers, <PyObject*>errors
    signals.due = rough_nanoseconds() + NANOSECONDS_BETWEEN_SIGNALS
    with nogil:
        threads = share_out(work, context, items, threads, &signals)
    if errors:
        raise errors.pop()
    return threads


cdef bint was_told_to_stop(Watch* watch) noexcept nogil:
    return (<Lookout*>watch).stopped.load()


cdef bint stops_for_signals(Watch* watch) noexcept nogil:
    cdef Signals* signals = <Signals*>watch
    if rough_nanoseconds() >= signals.due and not signals.workers.stopped.load():
        signals.workers.stopped.store(handler_raises(signals.errors))
        signals.due = rough_nanoseconds() + NANOSECONDS_BETWEEN_SIGNALS
    return signals.workers.stopped.load()


cdef bint handler_raises(PyObject* errors) noexcept with gil:
    try:
        run_handlers()
    except BaseException as error:
        (<list>errors).append(error)
        return True
    return False


cdef run_handlers():
    cdef int forks_before = forks
    PyErr_CheckSignals()
    if forks != forks_before:
        raise RuntimeError("a call cannot go on in a process that a signal's handler has forked")


cdef void forget_workers() noexcept nogil:
    """A forked child has none of the parent's threads, and the one that forked is its main one."""
    global started, forks, main_thread
    started, forks, main_thread = 1, forks + 1, PyThread_get_thread_ident()
    busy.store(0)


def process_cpu_count():
    """How many CPUs the workers may run on, or 0 where the system does not say."""
    return count_process_cpus()


def set_limit(int threads):
    limit.store(min(threads, SEATS))


call_in_forked_child(forget_workers)
