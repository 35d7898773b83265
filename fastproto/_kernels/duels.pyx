# A *duel* is STOLP within some pairs of classes. Each class is a *side*, with a tree in which a
# row's reach is its nearest own prototype. That outlives the duel. A row is wrong when a rival's
# prototype is within its reach, and only then is its risk worked out.
#
# A far enemy is dear to find, and its row is usually mended before its turn. So while some wrong
# row's risk reaches the duel's *floor*, enemies are sought no farther than would give that risk.

cdef enum:
    HIDDEN = -2  # the tag of a row that is no prototype
    QUERY_ROWS = 256  # starting a query costs about as much as scanning this many


cdef inline double risk_of(double ally, double enemy) noexcept nogil:
    return ally / enemy if enemy else INFINITY


@cython.final
cdef class Side:
    cdef Reach reach
    cdef list rivals  # (gap as a key, class), nearest first
    cdef Walker seeker, challenged  # for its rivals' rows, and for their prototypes
    cdef Py_ssize_t size
    cdef double horizon  # a key, at least the longest reach
    cdef Entry* entries
    cdef int32_t* prototypes
    cdef Py_ssize_t prototype_count
    cdef int32_t* unweighed  # positions that have turned wrong, and wait for their risks
    cdef Py_ssize_t unweighed_count

    def __cinit__(self, Tree tree not None, Memory memory not None):
        cdef Py_ssize_t at, count = len(tree), group = group_for(tree)
        for at in range(count if tree.data.tags else 0):
            tree.data.tags[at] = HIDDEN
        self.reach, self.rivals, self.size, self.horizon = Reach(tree), [], count, INFINITY
        self.seeker = Walker(tree, NEAREST, 1, group)
        self.challenged = Walker(tree, REACHED, 0, group)
        self.challenged.walk.reach = &self.reach.data
        self.challenged.walk.most = 256 + count // 16  # which keeps a group's hits linear
        self.entries = <Entry*>memory.take(count, sizeof(Entry))
        self.prototypes = <int32_t*>memory.take(count, sizeof(int32_t))
        self.unweighed = <int32_t*>memory.take(count, sizeof(int32_t))


@cython.final
cdef class Duels:
    """Class c has the rows members[c], and the tree trees[c] over them.

    A tree has no tags, or one of its own for each row, which this changes. `allies` are lengths,
    and gaps are keys.
    """

    cdef Rows rows
    cdef Memory memory
    cdef list sides, pairs
    cdef list waiting  # the sides that have unweighed rows
    cdef Entry** entries  # by row
    cdef Heap heap  # some have since turned right
    cdef int32_t* exposed  # scratch, for positions that a rival could misclassify
    cdef int32_t duel
    cdef public double floor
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
        self.heap.entries = <Entry**>self.memory.take(len(rows), sizeof(Entry*))
        self.exposed = <int32_t*>self.memory.take(max(map(len, trees)), sizeof(int32_t))
        self.sides = [Side(tree, self.memory) for tree in trees]
        for code, side in enumerate(self.sides):
            row_of = int64s(members[code], len(side.reach.tree))
            for at in range(len(side.reach.tree)):
                row = row_of[side.reach.tree.data.ids[at]]
                side.entries[at] = Entry(ally[row], INFINITY, NAN, row, code, 0, 0, 0, 0)
                self.entries[row] = &side.entries[at]
                heed_signals(at)

    cpdef open(self, list pairs):
        """Begins a duel of these (gap, class, class), by gap. No row is known to be wrong."""
        cdef Side side
        for _, one, other in self.pairs:
            for side in (self.sides[one], self.sides[other]):
                del side.rivals[:]
                side.unweighed_count = 0
        for gap, one, other in pairs:
            (<Side>self.sides[one]).rivals.append((gap, other))
            (<Side>self.sides[other]).rivals.append((gap, one))
        self.pairs, self.waiting, self.duel = pairs, [], self.duel + 1
        self.floor = self.misclassified = self.heap.size = 0

    def skip_settled(self, gaps, classes, double tolerance, Py_ssize_t start, Py_ssize_t stop):
        """The first of these pairs that needs prototypes, or `stop`.

        If both its classes have some already, its duel is open and its wrong rows are known.
        """
        cdef const double* gap = doubles(gaps, stop)
        cdef const int32_t* codes = int32s(classes, 2 * stop)
        cdef Py_ssize_t i
        cdef Side one, other
        for i in range(start, stop):
            one, other = self.sides[codes[2 * i]], self.sides[codes[2 * i + 1]]
            if not (one.prototype_count and other.prototype_count):
                return i
            self.open([(gap[i], codes[2 * i], codes[2 * i + 1])])
            self.challenge(codes[2 * i])
            self.challenge(codes[2 * i + 1])
            if self.misclassified > tolerance * (one.size + other.size):
                return i
        return stop

    def prototypes_of(self, Py_ssize_t code):
        cdef Side side = self.sides[code]
        return self.memory.view(side.prototypes, side.prototype_count, cnp.NPY_INT32)

    def lower_horizon(self, Py_ssize_t code):
        """Returns the class's longest reach, as a length; infinite until it has a prototype."""
        cdef Side side = self.sides[code]
        cdef double lowest
        side.horizon = side.reach.data.nodes[0]
        if not side.reach.tree.data.top.nodes[0].children:
            fit_side(F64, side.reach.data.keys, side.size, &lowest, &side.horizon)
        return length_of(self.rows.data.metric, side.horizon)

    def exposed_rows(self):
        """The rows that a rival of this duel is near enough to misclassify, and their reaches."""
        cdef Py_ssize_t i, count = 0
        cdef Side side
        rows, keys = np.empty(len(self.rows), np.int64), np.empty(len(self.rows))
        cdef int64_t* row = int64s(rows, 0)
        cdef double* key = doubles(keys, 0)
        for side in self.sides:
            if side.rivals:
                for i in range(self.list_exposed(side, side.rivals[0][0], side.size)):
                    row[count] = side.entries[self.exposed[i]].row
                    key[count], count = side.reach.data.keys[self.exposed[i]], count + 1
                PyErr_CheckSignals()
        return rows[:count], keys[:count]

    cdef Py_ssize_t list_exposed(self, Side side, double gap, Py_ssize_t most) noexcept:
        """Lists the positions whose reach spans the gap. It may stop once there are over `most`."""
        cdef const double* reach = side.reach.data.keys
        cdef Py_ssize_t at = 0, count = 0
        cdef uint64_t lanes
        while at < side.size and count <= most:
            lanes = f64_le(f64_all(gap), f64_load(reach + at)) & first_bits(side.size - at)
            while lanes:
                self.exposed[count], count = at + lowest_bit(lanes), count + 1
                lanes &= lanes - 1
            at += LANES
        return count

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
            if entry.risk >= -self.floor:
                push_entry(&self.heap, entry)
            else:
                self.await_risk(side, entry)

    cdef inline void await_risk(self, Side side, const Entry* entry):
        if not side.unweighed_count:
            self.waiting.append(side)
        side.unweighed[side.unweighed_count] = entry - side.entries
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
        if side.reach.tree.data.tags:
            side.reach.tree.data.tags[entry - side.entries] = 0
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
        for gap, rival in side.rivals:
            if <double>gap <= (<Side>self.sides[rival]).horizon:
                self.challenge_by(self.sides[rival], row)

    cdef int challenge_by(self, Side side, Py_ssize_t row) except -1:
        cdef const Hits* hits = side.reach.find(&self.rows.data, row)
        side.reach.walker.check_memory()
        self.spoil_all(side, hits)
        return 0

    cpdef challenge(self, Py_ssize_t code):
        """Finds the class's rows that its one rival misclassifies, in the cheaper direction."""
        cdef Side side = self.sides[code], rival = self.sides[side.rivals[0][1]]
        cdef double gap = side.rivals[0][0]
        cdef Py_ssize_t count, most = rival.prototype_count
        if gap > side.horizon:
            return
        if rival.reach.tree.coded:
            most = most * (side.size + QUERY_ROWS) // (rival.size + QUERY_ROWS)
        # Against very few prototypes, even listing the exposed rows would cost more.
        if rival.reach.tree.data.tags and side.size < QUERY_ROWS * rival.prototype_count:
            count = self.list_exposed(side, gap, most)
            if count <= most:
                self.defend(side, rival.seeker, count)
                return
        self.attack(side, rival)

    cdef int defend(self, Side side, Walker seeker, Py_ssize_t count) except -1:
        """The exposed rows search for a rival prototype within their reach."""
        cdef Py_ssize_t q, start
        cdef const int32_t* positions
        cdef Walk* walk = &seeker.walk
        walk.tagged = True
        for start from 0 <= start < count by seeker.capacity:
            positions = self.exposed + start
            for q in range(self.load(walk, side, positions, min(count - start, seeker.capacity))):
                start_query(walk, q, side.reach.data.keys[positions[q]], HIDDEN, -1)
            search_group(walk)
            for q in range(walk.size):
                if walk.queries[q].found.hits.count:
                    self.spoil(side, positions[q], nearest_key(walk, q))
        return seeker.check_memory()

    cdef Py_ssize_t load(
        self, Walk* walk, Side side, const int32_t* positions, Py_ssize_t count
    ) except -1:
        cdef int32_t rows[GROUP]
        cdef Py_ssize_t q
        PyErr_CheckSignals()
        for q in range(count):
            rows[q] = side.entries[positions[q]].row
        load_group(walk, &self.rows.data, rows, 0, count)
        return count

    cdef int attack(self, Side side, Side rival) except -1:
        """The rival's prototypes search for the rows that reach them."""
        cdef Walk* walk = &side.challenged.walk
        cdef Py_ssize_t q, start = 0, stop = rival.prototype_count
        while start < stop:
            load_group(
                walk, &self.rows.data, rival.prototypes, start,
                min(stop, start + side.challenged.capacity),
            )
            search_loaded(walk, INFINITY, 0)
            for q in range(walk.size):
                if walk.live >> q & 1:
                    self.spoil_all(side, &walk.queries[q].found.hits)
                else:
                    self.challenge_by(side, rival.prototypes[start + q])
            start += walk.size
            PyErr_CheckSignals()
        return side.challenged.check_memory()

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
            heed_signals(i)

    def take_risks(self, rows, risks):
        """Saves working out these rows' risks, none of which has been needed yet."""
        cdef Py_ssize_t i, count = len(rows)
        cdef const int64_t* row = int64s(rows, count)
        cdef const double* risk = doubles(risks, count)
        for i in range(count):
            self.entered(self.entries[row[i]]).risk = risk[i]

    cdef int weigh(self, Side side) except -1:
        """Queues the side's rows that have turned wrong, by their risks against its rivals."""
        cdef Py_ssize_t i, near, left, count = side.unweighed_count
        cdef int32_t at
        cdef int32_t* positions = side.unweighed
        cdef Entry* entry
        cdef double gap
        side.unweighed_count, near = 0, count
        for at in positions[:count]:  # for now, a risk is its nearest enemy's key, or a limit
            side.entries[at].risk = min(side.entries[at].foreign, self.floor_key(side.entries + at))
        if count > GROUP:  # so that a group wants the same leaves
            self.memory.view(positions, count, cnp.NPY_INT32).sort()
        for gap, rival in side.rivals:
            left, near = near, 0
            for i in range(left):
                if gap <= side.entries[positions[i]].risk:
                    positions[near], positions[i] = positions[i], positions[near]
                    near += 1
            if not near:
                break
            self.seek_enemies(side, (<Side>self.sides[rival]).seeker, near)
        for at in positions[:count]:
            entry = side.entries + at
            if entry.risk >= self.floor_key(entry):
                entry.risk = -self.floor
            else:
                entry.risk = risk_of(entry.ally, length_of(self.rows.data.metric, entry.risk))
            push_entry(&self.heap, entry)
        return 0

    cdef inline double floor_key(self, const Entry* entry) noexcept nogil:
        """An enemy at this key or beyond gives a risk under the floor."""
        cdef double length = surely_over(entry.ally / self.floor) if self.floor else INFINITY
        return length * length if self.rows.data.metric <= COSINE else length

    cdef int seek_enemies(self, Side side, Walker seeker, Py_ssize_t count) except -1:
        cdef Py_ssize_t q, start
        cdef const int32_t* positions
        cdef Entry* entry
        cdef Walk* walk = &seeker.walk
        walk.tagged = False
        for start from 0 <= start < count by seeker.capacity:
            positions = side.unweighed + start
            for q in range(self.load(walk, side, positions, min(count - start, seeker.capacity))):
                start_query(walk, q, side.entries[positions[q]].risk, 0, -1)
            search_group(walk)
            for q in range(walk.size):
                entry = side.entries + positions[q]
                entry.risk = min(entry.risk, nearest_key(walk, q))
        return seeker.check_memory()

    cdef void sift_heap(self):
        """Lets go of the rows that have turned right, which is quicker than popping them.

        Those that were under a higher floor wait for their risks again.
        """
        cdef Py_ssize_t i, count = self.heap.size
        cdef Entry* entry
        self.heap.size = 0
        for i in range(count):
            entry = self.heap.entries[i]
            entry.queued = entry.wrong
            if entry.wrong and entry.risk < -self.floor:
                self.await_risk(self.sides[entry.side], entry)
            elif entry.wrong:
                push_entry(&self.heap, entry)

    def grow(self, double allowed, Py_ssize_t most):
        """Adds the riskiest wrong row, `most` times or until only `allowed` are wrong."""
        cdef Entry* entry
        while most and self.misclassified > allowed:
            if self.heap.size > 3 * self.misclassified:
                self.sift_heap()
            while self.waiting:
                self.weigh(self.waiting.pop())
            if self.heap.entries[0].risk < self.floor:
                self.floor = self.floor / 2 if self.floor > 2.0**-10 else 0
                self.sift_heap()
                continue
            entry = pop_entry(&self.heap)
            if entry.wrong:
                self.add(entry.row)
                most -= 1
                PyErr_CheckSignals()
