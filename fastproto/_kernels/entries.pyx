# A row's part in a duel, and the heap that gives the riskiest row first.

cdef struct Entry:  # a row, at its side's offset plus its position
    double ally  # a length
    double foreign  # the key of the nearest rival prototype that was ever within its reach
    # NaN until it is needed; negative if only known to be under that floor; a key during `weigh`.
    double risk
    int32_t row
    int32_t side
    int32_t duel  # the one that `foreign`, `risk`, `wrong` and `queued` belong to
    uint8_t wrong
    uint8_t queued
    uint8_t chosen

cdef struct Heap:
    Entry** entries
    Py_ssize_t size


cdef inline bint riskier(const Entry* one, const Entry* other) noexcept nogil:
    return one.risk > other.risk or one.risk == other.risk and one.row < other.row


cdef inline void push_entry(Heap* heap, Entry* entry) noexcept nogil:
    cdef Entry** entries = heap.entries
    cdef Py_ssize_t at = heap.size
    heap.size += 1
    # Rows that are under the floor are never popped, so they need no order.
    while at and entry.risk >= 0 and riskier(entry, entries[(at - 1) // 2]):
        entries[at], at = entries[(at - 1) // 2], (at - 1) // 2
    entries[at] = entry


cdef Entry* pop_entry(Heap* heap) noexcept nogil:
    cdef Entry** entries = heap.entries
    cdef Entry* top = entries[0]
    cdef Py_ssize_t at = 0, child = 1
    heap.size -= 1
    while child < heap.size:
        child += child + 1 < heap.size and riskier(entries[child + 1], entries[child])
        if not riskier(entries[child], entries[heap.size]):
            break
        entries[at], at, child = entries[child], child, 2 * child + 1
    entries[at], top.queued = entries[heap.size], False
    return top
