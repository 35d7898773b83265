# A *duel* is STOLP within some pairs of classes. Each class is a *side*, with a tree in which a
# row's reach is its nearest own prototype. That outlives the duel. A row is wrong when a rival's
# prototype is within its reach, and only then is its risk worked out.

cdef struct Entry:  # a row, at its side's offset plus its position
    double ally  # a length
    double foreign  # the key of the nearest rival prototype that was ever within its reach
    double risk  # NaN until it is needed
    int32_t row
    int32_t side
    int32_t duel  # the one that `foreign`, `risk`, `wrong` and `queued` belong to
    uint8_t wrong
    uint8_t queued
    uint8_t chosen


cdef inline bint riskier(const Entry* one, const Entry* other) noexcept nogil:
    return one.risk > other.risk or one.risk == other.risk and one.row < other.row


cdef inline double risk_of(double ally, double enemy) noexcept nogil:
    return ally / enemy if enemy else INFINITY


def narrow_gap(
    Tree one not None, Tree other not None, double limit, Py_ssize_t start, Py_ssize_t stop
):
    """The lowest key from one's positions start:stop to the other, or infinity if over `limit`."""
    check_range(start, stop, len(one))
    cdef Py_ssize_t q, group = min(stop - start, 16 if other.data.bounds == BOXES else GROUP)
    cdef Walker walker = Walker.__new__(Walker, other, NEAREST, 1, group)
    cdef Walk* walk = &walker.walk
    cdef double gap = INFINITY
    with nogil:
        while start < stop:
            load_group(walk, &one.data.rows, one.data.ids, start, min(stop, start + group))
            for q in range(walk.size):
                start_query(walk, q, min(gap, limit), 0, -1)
            search_group(walk)
            for q in range(walk.size):
                gap = min(gap, nearest_key(walk, q))
            start += walk.size
    walker.check_memory()
    return gap


cdef inline double nearest_key(const Walk* walk, Py_ssize_t q) noexcept nogil:
    cdef const Hits* hits = &walk.queries[q].found.hits
    cdef double key, lowest = INFINITY
    for key in hits.keys[:hits.count]:
        lowest = min(lowest, key)
    return lowest


@cython.final
cdef class Side:
    cdef Reach reach
    cdef list rivals  # as class numbers
    cdef Walker seeker, challenged  # for its rivals' rows, and for their prototypes
    cdef Entry* entries
    cdef int32_t* prototypes
    cdef Py_ssize_t prototype_count
    cdef int32_t* unweighed  # rows that have turned wrong, and wait for their risks
    cdef Py_ssize_t unweighed_count

    def __cinit__(self, Tree tree not None, Memory memory not None):
        cdef Py_ssize_t count = len(tree)
        cdef Py_ssize_t group = min(2 + count // 8, 16 if tree.data.bounds == BOXES else GROUP)
        self.reach, self.rivals = Reach(tree), []
        self.seeker = Walker(tree, NEAREST, 1, group)
        self.challenged = Walker(tree, REACHED, 0, group)
        self.challenged.walk.reach = &self.reach.data
        self.challenged.walk.most = 256 + count // 16  # which keeps a group's hits linear
        self.entries = <Entry*>memory.take(count, sizeof(Entry))
        self.prototypes = <int32_t*>memory.take(count, sizeof(int32_t))
        self.unweighed = <int32_t*>memory.take(count, sizeof(int32_t))


@cython.final
cdef class Duels:
    """Class c has the rows members[c], and the tree trees[c] over them. `allies` are lengths."""

    cdef Rows rows
    cdef Memory memory
    cdef list sides, pairs
    cdef list waiting  # the sides that have unweighed rows
    cdef Entry** entries  # by row
    cdef Entry** heap  # riskiest first; some have since turned right
    cdef Py_ssize_t heap_size
    cdef int32_t duel
    cdef readonly Py_ssize_t misclassified
    cdef readonly list prototypes

    def __cinit__(self, Rows rows not None, list trees, list members, allies):
        cdef const double* ally = doubles(allies, len(rows))
        cdef const int64_t* row_of
        cdef Py_ssize_t code, at, row
        cdef Side side
        self.rows, self.memory = rows, Memory()
        self.pairs, self.waiting, self.prototypes = [], [], []
        self.entries = <Entry**>self.memory.take(len(rows), sizeof(Entry*))
        self.heap = <Entry**>self.memory.take(len(rows), sizeof(Entry*))
        self.sides = [Side(tree, self.memory) for tree in trees]
        for code, side in enumerate(self.sides):
            row_of = int64s(members[code], len(side.reach.tree))
            for at in range(len(side.reach.tree)):
                row = row_of[side.reach.tree.data.ids[at]]
                side.entries[at] = Entry(ally[row], INFINITY, NAN, row, code, 0, 0, 0, 0)
                self.entries[row] = &side.entries[at]
                if at % 65536 == 0:
                    PyErr_CheckSignals()

    def open(self, list pairs):
        """Begins a duel in which each pair of classes are rivals. No row is known to be wrong."""
        cdef Side side
        for pair in self.pairs:
            for code in pair:
                side = self.sides[code]
                side.rivals.clear()
                side.unweighed_count = 0
        for one, other in pairs:
            (<Side>self.sides[one]).rivals.append(other)
            (<Side>self.sides[other]).rivals.append(one)
        self.pairs, self.waiting, self.duel = pairs, [], self.duel + 1
        self.misclassified = self.heap_size = 0

    def prototypes_of(self, Py_ssize_t code):
        cdef Side side = self.sides[code]
        return self.memory.view(side.prototypes, side.prototype_count, cnp.NPY_INT32)

    def farthest_reach(self, Py_ssize_t code):
        """A length; infinite until the class has a prototype."""
        cdef Reach reach = (<Side>self.sides[code]).reach
        cdef double lowest, highest = reach.data.nodes[0]
        if not reach.tree.data.top.nodes[0].children:
            fit_side(F64, reach.data.keys, len(reach.tree), &lowest, &highest)
        return length_of(self.rows.data.metric, highest)

    cdef inline Entry* entered(self, Entry* entry) noexcept nogil:
        if entry.duel != self.duel:
            entry.duel, entry.foreign, entry.risk = self.duel, INFINITY, NAN
            entry.wrong = entry.queued = False
        return entry

    cdef inline void spoil(self, Side side, Py_ssize_t at, double key):
        """A rival's prototype is within this position's reach."""
        cdef Entry* entry = self.entered(&side.entries[at])
        entry.foreign = min(entry.foreign, key)
        if entry.chosen or entry.wrong:
            return
        entry.wrong = True
        self.misclassified += 1
        if not entry.queued:
            entry.queued = True
            if entry.risk == entry.risk:
                self.push(entry)
            else:
                if not side.unweighed_count:
                    self.waiting.append(side)
                side.unweighed[side.unweighed_count] = entry.row
                side.unweighed_count += 1

    cdef inline void spoil_all(self, Side side, const Hits* hits):
        cdef Py_ssize_t i
        for i in range(hits.count):
            self.spoil(side, <Py_ssize_t>hits.ids[i], hits.keys[i])

    cdef inline void mend(self, Entry* entry) noexcept nogil:
        self.misclassified -= entry.wrong
        entry.wrong = False

    cpdef add(self, Py_ssize_t row):
        """Makes the row a prototype, in or before a duel."""
        check_range(row, row + 1, self.rows.data.count)
        cdef Entry* entry = self.entered(self.entries[row])
        cdef Side side = self.sides[entry.side]
        cdef const Hits* hits = side.reach.find(&self.rows.data, row)
        cdef Py_ssize_t i, at
        side.reach.walker.check_memory()
        entry.chosen = True
        self.mend(entry)
        self.prototypes.append(row)
        side.prototypes[side.prototype_count] = row
        side.prototype_count += 1
        for i in range(hits.count):
            at = <Py_ssize_t>hits.ids[i]
            set_reach(&side.reach.tree.data, &side.reach.data, at, hits.keys[i])
            if side.entries[at].duel == self.duel and hits.keys[i] < side.entries[at].foreign:
                self.mend(&side.entries[at])
        side.reach.refit_found()
        for rival in side.rivals:
            self.challenge_by(self.sides[rival], row)

    cdef int challenge_by(self, Side side, Py_ssize_t row) except -1:
        cdef const Hits* hits = side.reach.find(&self.rows.data, row)
        side.reach.walker.check_memory()
        self.spoil_all(side, hits)
        return 0

    def challenge(self, Py_ssize_t code, Py_ssize_t rival_code):
        """Finds the class's rows that its rival's prototypes misclassify."""
        cdef Side side = self.sides[code], rival = self.sides[rival_code]
        cdef Walk* walk = &side.challenged.walk
        cdef Py_ssize_t q, start = 0, stop = rival.prototype_count
        while start < stop:
            load_group(
                walk, &self.rows.data, rival.prototypes, start,
                min(stop, start + side.challenged.capacity),
            )
            for q in range(walk.size):
                start_query(walk, q, INFINITY, 0, -1)
            search_group(walk)
            for q in range(walk.size):
                if walk.live >> q & 1:
                    self.spoil_all(side, &walk.queries[q].found.hits)
                else:
                    self.challenge_by(side, rival.prototypes[start + q])
            start += walk.size
            PyErr_CheckSignals()
        side.challenged.check_memory()

    def take_foreign(self, rows, keys):
        """What `challenge` finds, given the keys of these rows' nearest rival prototypes."""
        cdef Py_ssize_t i, at, count = len(rows)
        cdef const int64_t* row = int64s(rows, count)
        cdef const double* key = doubles(keys, count)
        cdef Side side
        for i in range(count):
            side = self.sides[self.entries[row[i]].side]
            at = self.entries[row[i]] - side.entries
            if key[i] <= side.reach.data.keys[at]:
                self.spoil(side, at, key[i])
            if i % 65536 == 0:
                PyErr_CheckSignals()

    def take_risks(self, rows, risks):
        """Saves working out these rows' risks, none of which has been needed yet."""
        cdef Py_ssize_t i, count = len(rows)
        cdef const int64_t* row = int64s(rows, count)
        cdef const double* risk = doubles(risks, count)
        for i in range(count):
            self.entered(self.entries[row[i]]).risk = risk[i]

    cdef int weigh(self, Side side) except -1:
        """Queues the side's rows that have turned wrong, by their risks against its rivals."""
        cdef Py_ssize_t count = side.unweighed_count
        cdef Entry* entry
        cdef int32_t row
        side.unweighed_count = 0
        for row in side.unweighed[:count]:
            self.entries[row].risk = self.entries[row].foreign  # for now, its nearest enemy's key
        for rival in side.rivals:
            self.seek_enemies((<Side>self.sides[rival]).seeker, side.unweighed, count)
        for row in side.unweighed[:count]:
            entry = self.entries[row]
            entry.risk = risk_of(entry.ally, length_of(self.rows.data.metric, entry.risk))
            self.push(entry)
        return 0

    cdef int seek_enemies(self, Walker seeker, const int32_t* rows, Py_ssize_t count) except -1:
        cdef Walk* walk = &seeker.walk
        cdef Py_ssize_t q, start = 0
        cdef Entry* entry
        while start < count:
            load_group(walk, &self.rows.data, rows, start, min(count, start + seeker.capacity))
            for q in range(walk.size):
                start_query(walk, q, self.entries[rows[start + q]].risk, 0, -1)
            search_group(walk)
            for q in range(walk.size):
                entry = self.entries[rows[start + q]]
                entry.risk = min(entry.risk, nearest_key(walk, q))
            start += walk.size
            PyErr_CheckSignals()
        return seeker.check_memory()

    cdef void push(self, Entry* entry) noexcept nogil:
        cdef Py_ssize_t at = self.heap_size
        self.heap_size += 1
        while at and riskier(entry, self.heap[(at - 1) // 2]):
            self.heap[at], at = self.heap[(at - 1) // 2], (at - 1) // 2
        self.heap[at] = entry

    cdef Entry* pop(self) noexcept nogil:
        cdef Entry* top = self.heap[0]
        cdef Py_ssize_t at = 0, child = 1
        self.heap_size -= 1
        while child < self.heap_size:
            child += child + 1 < self.heap_size and riskier(self.heap[child + 1], self.heap[child])
            if not riskier(self.heap[child], self.heap[self.heap_size]):
                break
            self.heap[at], at, child = self.heap[child], child, 2 * child + 1
        self.heap[at], top.queued = self.heap[self.heap_size], False
        return top

    cdef void sift_heap(self) noexcept nogil:
        """Lets go of the rows that have turned right, which is quicker than popping them."""
        cdef Py_ssize_t i, count = self.heap_size
        self.heap_size = 0
        for i in range(count):
            self.heap[i].queued = self.heap[i].wrong
            if self.heap[i].wrong:
                self.push(self.heap[i])

    def grow(self, double allowed, Py_ssize_t most):
        """Adds the riskiest wrong row, `most` times or until only `allowed` are wrong."""
        cdef Entry* entry
        while most and self.misclassified > allowed:
            while self.waiting:
                self.weigh(self.waiting.pop())
            if self.heap_size > 3 * self.misclassified:
                self.sift_heap()
            entry = self.pop()
            if entry.wrong:
                self.add(entry.row)
                most -= 1
                PyErr_CheckSignals()
