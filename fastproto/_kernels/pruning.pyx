# Gates's pruning. A row's *owner* is its nearest living prototype, a foreign one in a tie, so a
# row is right exactly when its owner has its label, and only its owner's removal can change that.
# Its *heirs* are the owners it would have next, in order.

cdef enum:
    HEIRS = 4
    NOBODY = -1
    REMOVED = -2  # the tag that hides a prototype from searches

LISTED_HEIRS = HEIRS

cdef struct Estate:
    int32_t label
    int32_t next  # among its owner's rows
    int32_t heirs[HEIRS]  # NOBODY ends the list

cdef struct Owner:
    int32_t label
    int32_t position
    int32_t first  # of its rows
    int32_t witness  # a row that last kept it from going
    bint removed


@cython.final
cdef class Pruning:
    """`tree` holds the prototypes, which are distinct, each with a tag of its own."""

    cdef Tree tree
    cdef Rows rows
    cdef Walker nearest, tied
    cdef Memory memory
    cdef Estate* estates
    cdef Owner* owners

    def __cinit__(self, Tree tree not None, tree_labels, Rows rows not None, labels):
        cdef const int32_t* owner_labels = int32s(tree_labels, len(tree))
        cdef const int32_t* row_labels = int32s(labels, len(rows))
        cdef Py_ssize_t at, row
        self.tree, self.rows, self.memory = tree, rows, Memory()
        self.nearest, self.tied = Walker(tree, NEAREST, HEIRS, 1), Walker(tree, WITHIN, 0, 1)
        self.nearest.walk.tagged = self.tied.walk.tagged = True
        self.estates = <Estate*>self.memory.take(len(rows), sizeof(Estate))
        self.owners = <Owner*>self.memory.take(len(tree), sizeof(Owner))
        for at in range(len(tree)):
            row = tree.data.ids[at]
            self.owners[row] = Owner(owner_labels[row], at, NOBODY, NOBODY, False)
        for row in range(len(rows)):
            self.estates[row].label = row_labels[row]

    cdef void list_heirs(
        self, Estate* estate, const double* keys, const int64_t* ids
    ) noexcept nogil:
        """From the HEIRS nearest. An ally as far as the last may tie with an unseen enemy."""
        cdef Py_ssize_t i, first = 0, stop, count = 0
        while first < HEIRS and ids[first] >= 0:
            stop = first + 1
            while stop < HEIRS and keys[stop] == keys[first]:
                stop += 1
            for i in range(first, stop):
                if self.owners[ids[i]].label != estate.label:
                    estate.heirs[count], count = ids[i], count + 1
            for i in range(first, stop if stop < HEIRS else first):
                if self.owners[ids[i]].label == estate.label:
                    estate.heirs[count], count = ids[i], count + 1
            first = stop
        for i in range(count, HEIRS):
            estate.heirs[i] = NOBODY

    cdef const Hits* search(self, Walker walker, Py_ssize_t row, double limit) except NULL:
        cdef Walk* walk = &walker.walk
        load_group(walk, &self.rows.data, NULL, row, row + 1)
        search_loaded(walk, limit, REMOVED)
        order_collected(&walk.queries[0].found, &walk.spare)
        walker.check_memory()
        PyErr_CheckSignals()
        return &walk.queries[0].found.hits

    cdef int find_heirs(self, Py_ssize_t row) except -1:
        cdef Estate* estate = &self.estates[row]
        cdef const Hits* hits = self.search(self.nearest, row, INFINITY)
        cdef double keys[HEIRS]
        cdef int64_t ids[HEIRS]
        cdef Py_ssize_t i
        for i in range(HEIRS):
            keys[i] = hits.keys[i] if i < hits.count else INFINITY
            ids[i] = <int64_t>hits.ids[i] if i < hits.count else NOBODY
        self.list_heirs(estate, keys, ids)
        if hits.count and estate.heirs[0] == NOBODY:  # they all tie, and there may be more
            hits = self.search(self.tied, row, keys[0])
            for i in range(hits.count):
                estate.heirs[0] = <int32_t>hits.ids[i]
                if self.owners[estate.heirs[0]].label != estate.label:
                    break
        return 0

    cdef inline int32_t heir_of(self, Py_ssize_t row) except -2:
        """The row's first living heir."""
        cdef int32_t heir
        for heir in self.estates[row].heirs:
            if heir != NOBODY and not self.owners[heir].removed:
                return heir
        self.find_heirs(row)
        return self.estates[row].heirs[0]

    cdef inline int bequeath(self, Py_ssize_t row) except -1:
        cdef Owner* heir = &self.owners[self.heir_of(row)]
        self.estates[row].next, heir.first = heir.first, row
        return 0

    def enrol(self, Py_ssize_t offset, keys, ids, Py_ssize_t start, Py_ssize_t stop):
        """Gives row offset + i its nearest prototypes, keys[i] and ids[i], for i in start:stop."""
        check_range(offset + start, offset + stop, len(self.rows))
        cdef const double* found = doubles(keys, stop * HEIRS)
        cdef const int64_t* found_ids = int64s(ids, stop * HEIRS)
        cdef Py_ssize_t i
        for i in range(start, stop):
            self.list_heirs(&self.estates[offset + i], found + i * HEIRS, found_ids + i * HEIRS)
            self.bequeath(offset + i)

    cdef inline void set_removed(self, Owner* owner, bint removed) noexcept:
        owner.removed = removed
        self.tree.data.tags[owner.position] = REMOVED if removed else owner - self.owners

    cdef inline bint needs(self, Py_ssize_t row, const Owner* owner) except -1:
        """Whether one of a removed owner's rows has turned from right to wrong."""
        if self.estates[row].label != owner.label:
            return False
        cdef int32_t heir = self.heir_of(row)
        return heir == NOBODY or self.owners[heir].label != owner.label

    cdef bint remove(self, Owner* owner) except -1:
        cdef int32_t following, row = owner.witness
        self.set_removed(owner, True)
        if row == NOBODY or not self.needs(row, owner):
            row = owner.first
            while row != NOBODY and not self.needs(row, owner):
                row = self.estates[row].next
        if row != NOBODY:
            owner.witness = row
            self.set_removed(owner, False)
            return False
        row = owner.first
        while row != NOBODY:
            following = self.estates[row].next
            self.bequeath(row)
            row = following
        return True

    def sweep(self, prototypes, Py_ssize_t start, Py_ssize_t stop):
        """Tries prototypes[start:stop], which are living, in turn. Returns those that went."""
        cdef const int64_t* numbers = int64s(prototypes, stop)
        cdef Py_ssize_t i
        gone = []
        for i in range(start, stop):
            check_range(numbers[i], numbers[i] + 1, self.tree.data.rows.count)
            if self.remove(&self.owners[numbers[i]]):
                gone.append(numbers[i])
        return gone
