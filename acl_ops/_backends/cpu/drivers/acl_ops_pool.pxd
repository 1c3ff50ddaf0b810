from acl_ops._backends.cpu.kernels.watch cimport Watch

# Does the items from `first` up to `stop`. No two threads have the same `seat` at once.
ctypedef void (*Work)(
    void* context, int seat, Py_ssize_t first, Py_ssize_t stop, Watch* watch
) noexcept nogil

cdef int threads_for(Py_ssize_t cost, Py_ssize_t items, int most) noexcept nogil
cdef int share(Work work, void* context, Py_ssize_t items, int threads) noexcept nogil
cdef int share_watching(Work work, void* context, Py_ssize_t items, int threads) except -1
