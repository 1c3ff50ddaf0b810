"""The thread pool. threadpoolctl finds it by this module's file name.

OpenMP would hang after `fork`, and clash with the copy in PyTorch. Workers start on first
need and never touch Python. The caller works too, and waits only for workers that have
begun, so a sleeping or missing worker costs little.
"""

from libc.stdint cimport int64_t
from libcpp.atomic cimport atomic


cdef extern from "drivers/platform.h" nogil:
    cdef cppclass Alarm:
        void reset()
        void lock()
        void unlock()
        void wait()
        void ring()

    bint start_thread "START_THREAD"(void (*)(void*) noexcept nogil, void*)
    void yield_core()
    void call_in_forked_child(void (*)() noexcept nogil)
    int64_t nanoseconds()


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


cdef Seat seats[SEATS]
cdef atomic[int] busy, limit
cdef int started = 1
cdef Work job_work
cdef void* job_context
cdef Py_ssize_t job_piece
cdef int job_threads


cdef void wake(int number) noexcept nogil:
    if number < job_threads and seats[number].asleep.load():
        seats[number].alarm.lock()
        seats[number].alarm.unlock()
        seats[number].alarm.ring()


cdef void take_part(int number) noexcept nogil:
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
                job_work(job_context, number, first, min(first + job_piece, owner.stop))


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
            take_part(seat - &seats[0])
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


cdef int run_together(Work work, void* context, Py_ssize_t items, int threads) noexcept nogil:
    global job_work, job_context, job_piece, job_threads
    cdef int number, offered
    threads = start_workers(threads)
    job_work, job_context, job_threads = work, context, threads
    job_piece = max(1, items // (threads * PIECES))
    for number in range(threads):
        seats[number].next_item.store(items * number // threads)
        seats[number].stop = items * (number + 1) // threads
    for number in range(1, threads):
        seats[number].state.store(OFFERED)
    take_part(0)
    for number in range(1, threads):
        offered = OFFERED
        seats[number].state.compare_exchange_strong(offered, IDLE)
        while seats[number].state.load() != IDLE:
            yield_core()
    return threads


cdef int threads_for(Py_ssize_t cost, Py_ssize_t items, int most) noexcept nogil:
    """The threads worth using for work as slow as moving `cost` bytes. `most` may be 0."""
    if cost < LEAST_SHARED_COST:
        return 1
    return max(1, min(cost // COST_PER_THREAD, items, limit.load(), most if most else SEATS))


cdef int share(Work work, void* context, Py_ssize_t items, int threads) noexcept nogil:
    """Do all items, alone if another caller has the pool. Returns the threads used."""
    cdef FloatState callers = enter_default_floats()
    if threads > 1 and not busy.exchange(1):
        threads = run_together(work, context, items, threads)
        busy.store(0)
    else:
        threads = 1
        work(context, 0, 0, items)
    restore_floats(callers)
    return threads


cdef void forget_workers() noexcept nogil:
    """A forked child has none of the parent's threads."""
    global started
    started = 1
    busy.store(0)


def set_limit(int threads):
    limit.store(min(threads, SEATS))


call_in_forked_child(forget_workers)
