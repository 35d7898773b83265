# The state that every condenser grows: each row's nearest prototype.
#
# Among equally near prototypes a foreign one wins, then the lowest row. So one distance a row
# says both whether it is misclassified and, if it is, which foreign prototype is nearest. That
# distance is the row's reach: a new prototype changes only the rows that reach it.

cdef enum:
    BLOCK = 1024  # places of the queue under one summary flag

cdef struct Standing:
    int32_t label
    int32_t owner  # the row of the nearest prototype
    int32_t place  # in the queue
    uint8_t wrong
    uint8_t chosen


@cython.final
cdef class GrowthState:
    """`queue` lists all the rows, in the order that `next_wrong` offers them."""

    cdef readonly Reach reach
    cdef readonly Py_ssize_t misclassified  # not counting prototypes
    cdef const TreeData* tree
    cdef Memory memory
    cdef Standing* standings  # by position
    cdef int32_t* positions  # by row
    cdef int32_t* queue  # positions
    cdef uint8_t* waiting  # by place: misclassified, and no prototype
    cdef uint8_t* blocks  # clear only if no place in the block is waiting
    cdef Py_ssize_t count

    def __cinit__(self, Tree tree not None, labels, queue):
        self.reach, self.tree, self.memory = Reach(tree), &tree.data, Memory()
        self.misclassified = self.count = len(tree)
        cdef const int32_t* row_labels = int32s(labels, self.count)
        cdef const int64_t* rows = int64s(queue, self.count)
        self.standings = <Standing*>self.memory.take(self.count, sizeof(Standing))
        self.positions = <int32_t*>self.memory.take(self.count, sizeof(int32_t))
        self.queue = <int32_t*>self.memory.take(self.count, sizeof(int32_t))
        self.waiting = <uint8_t*>self.memory.take(self.count, 1)
        self.blocks = <uint8_t*>self.memory.take(self.count // BLOCK + 1, 1)
        memset(self.waiting, 1, self.count)
        memset(self.blocks, 1, self.count // BLOCK + 1)
        cdef Py_ssize_t at, place
        for at in range(self.count):
            heed_signals(at)
            self.positions[self.tree.ids[at]] = at
            self.standings[at] = Standing(row_labels[self.tree.ids[at]], -1, at, True, False)
        for place in range(self.count):
            heed_signals(place)
            self.queue[place] = self.positions[rows[place]] if rows else place
            self.standings[self.queue[place]].place = place

    cdef inline void update_waiting(self, const Standing* standing) noexcept nogil:
        cdef bint waits = standing.wrong and not standing.chosen
        self.misclassified += waits - self.waiting[standing.place]
        self.waiting[standing.place] = waits
        self.blocks[standing.place // BLOCK] |= waits

    cdef Standing* choose(self, Py_ssize_t row) except NULL:
        check_range(row, row + 1, self.count)
        cdef Standing* standing = &self.standings[self.positions[row]]
        standing.chosen = True
        self.update_waiting(standing)
        return standing

    cdef inline void offer(
        self, Py_ssize_t at, double key, int32_t row, int32_t label
    ) noexcept nogil:
        cdef Standing* standing = &self.standings[at]
        cdef double best = self.reach.data.keys[at]
        cdef uint8_t wrong = label != standing.label
        if key < best or key == best and (
            wrong > standing.wrong or wrong == standing.wrong and row < standing.owner
        ):
            set_reach(self.tree, &self.reach.data, at, key)
            standing.owner = row
            if wrong != standing.wrong:
                standing.wrong = wrong
                self.update_waiting(standing)

    cdef int add_hits(self, Py_ssize_t row, const Hits* hits) except -1:
        """Makes the row a prototype, given the positions that reached it at any earlier time."""
        cdef int32_t label = self.choose(row).label
        cdef Py_ssize_t i
        for i in range(hits.count):
            self.offer(<Py_ssize_t>hits.ids[i], hits.keys[i], row, label)
        return 0

    def add(self, Py_ssize_t row):
        """Makes the row a prototype, searching on this thread."""
        check_range(row, row + 1, self.count)
        cdef const Hits* hits = self.reach.find(&self.tree.rows, row)
        self.reach.walker.check_memory()
        self.add_hits(row, hits)
        self.reach.refit_found()

    cdef Py_ssize_t next_place(self, Py_ssize_t place) noexcept nogil:
        cdef Py_ssize_t block, end
        cdef const uint8_t* found
        while place < self.count:
            block = place // BLOCK
            end = min(self.count, (block + 1) * BLOCK)
            if self.blocks[block]:
                found = <const uint8_t*>memchr(self.waiting + place, 1, end - place)
                if found:
                    return found - self.waiting
                self.blocks[block] = place % BLOCK != 0
            found = <const uint8_t*>memchr(self.blocks + block + 1, 1, self.count // BLOCK - block)
            place = (found - self.blocks) * BLOCK if found else self.count
        return -1

    def next_wrong(self, Py_ssize_t place):
        """The first misclassified row at or after this place of the queue, or -1."""
        check_range(0, place, self.count)
        place = self.next_place(place)
        return self.tree.ids[self.queue[place]] if place >= 0 else -1


def nearest_of_each(rows, keys, groups):
    """Where in the arrays each group has its lowest (key, row). Groups are any integers."""
    cdef Py_ssize_t i, slot, best, count = len(rows), slots = 64
    cdef const int64_t* row = int64s(rows, count)
    cdef const double* key = doubles(keys, count)
    cdef const int64_t* group = int64s(groups, count)
    cdef Py_ssize_t used = 0
    cdef int64_t* winners
    while True:  # an open hash table, made larger whenever it is half full
        table = np.full(slots, -1, np.int64)
        winners, used = int64s(table, slots), 0
        with nogil:
            for i in range(count):
                slot = mix(group[i] + 1) & (slots - 1)
                while winners[slot] >= 0 and group[winners[slot]] != group[i]:
                    slot = (slot + 1) & (slots - 1)
                best = winners[slot]
                used += best < 0
                if best < 0 or key[i] < key[best] or key[i] == key[best] and row[i] < row[best]:
                    winners[slot] = i
                if 2 * used > slots:
                    break
        if 2 * used <= slots:
            return table[table >= 0]
        slots *= 8
