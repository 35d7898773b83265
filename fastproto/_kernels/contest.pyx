# A contest: which *members* of a pool should be prototypes, as judged by rows that *vote*.
#
# A voter is linked to the few members near it, as allies or foes, and scores by how much nearer
# its nearest chosen ally is than its nearest chosen foe. It also knows the runners-up, so the
# effect of any swap is read off one member's links, as in Schubert and Rousseeuw's FasterPAM.
#
# Distances are held as *levels*, their logarithms in fixed point, so that a ratio is a difference
# and every sum is an integer, the same in any order and on any machine.

cdef enum:
    ALLY = 0
    FOE = 1
    LEVEL_BITS = 19
    FAR = 2047 << LEVEL_BITS  # the level of infinity

OCTAVE = 1 << LEVEL_BITS
cdef int64_t BARRED = <int64_t>1 << 62  # the loss of a member that cannot go

cdef struct Link:
    int32_t other
    int32_t level

cdef struct Voter:
    int32_t levels[2][2]  # [side][nearest, runner-up]
    int32_t members[2][2]
    int32_t horizon  # it assumes a foe here, since it has no links to farther ones
    int32_t weight

cdef struct Member:
    int64_t loss  # of score, if it went
    int64_t amends  # to that loss, if the member under appraisal came
    int64_t changed  # when it last came or went
    int32_t label
    int32_t next_in_class
    uint8_t amended
    uint8_t stale  # in the tournament

cdef struct Class:
    int32_t spare  # chosen members beyond the fewest allowed
    int32_t first

cdef struct Curve:
    const int32_t* scores  # by margin, from -band to band
    int32_t band
    int shift

cdef struct Swap:
    int64_t gain
    Py_ssize_t leaving


cdef inline int32_t level_of(double key) noexcept nogil:
    """Never falls as the key rises. A parabola stands for the logarithm within each octave."""
    cdef uint64_t bits
    memcpy(&bits, &key, 8)
    cdef uint64_t fraction = bits >> 28 & 0xFFFFFF
    fraction = fraction * (345 * 0x1000000ULL - 89 * fraction) >> (56 - LEVEL_BITS)
    return ((bits >> 52 & 2047) << LEVEL_BITS) + fraction


def levels_of(keys):
    levels = np.empty(keys.shape, np.int32)
    cdef Py_ssize_t i, count = keys.size
    cdef const double* key = doubles(keys, count)
    cdef int32_t* level = int32s(levels, count)
    for i in range(count):
        level[i] = level_of(key[i])
    return levels


def links_of(keys, ids, voters, members, selves):
    """A search's hits as rows of (voter, member, level). No voter is linked to its own member."""
    cdef Py_ssize_t i, j, used = 0, count = len(ids), k = ids.shape[1]
    cdef const double* key = doubles(keys, count * k)
    cdef const int64_t* found = int64s(ids, count * k)
    cdef const int64_t* voter = int64s(voters, count)
    cdef const int64_t* member = int64s(members, 0)
    cdef const int64_t* own = int64s(selves, 0)
    links = np.empty((np.count_nonzero(ids >= 0), 3), np.int32)
    cdef int32_t* out = int32s(links, 0)
    with nogil:
        for i in range(count):
            for j in range(i * k, (i + 1) * k):
                if found[j] < 0:
                    break
                out[3 * used], out[3 * used + 1] = voter[i], member[found[j]]
                out[3 * used + 2] = level_of(key[j])
                used += member[found[j]] != own[voter[i]]
    return links[:used]


cdef inline int64_t score_of(Curve curve, int side, int32_t level, int32_t other) noexcept nogil:
    """With the nearest of this side at `level`, and the nearest of the other side at `other`."""
    cdef int32_t margin = level - other if side == FOE else other - level
    return curve.scores[(min(max(margin, -curve.band), curve.band) + curve.band) >> curve.shift]


cdef inline void admit(Voter* voter, int side, int32_t member, int32_t level) noexcept nogil:
    """The member must be nearer than the runner-up."""
    cdef int place = level >= voter.levels[side][0]
    voter.levels[side][1] = voter.levels[side][0]
    voter.members[side][1] = voter.members[side][0]
    voter.levels[side][place], voter.members[side][place] = level, member


@cython.final
cdef class Contest:
    """Give every piece of links to `count`, then to `link`, then `seat` all the voters."""

    cdef readonly Py_ssize_t voter_count, member_count, size
    cdef readonly int64_t score
    cdef Memory memory
    cdef object curve_array
    cdef Curve curve
    cdef Voter* voters
    cdef Member* members  # and one more, which stands for nobody
    cdef Class* classes
    cdef uint8_t* is_chosen
    cdef Link* voter_links
    cdef Link* member_links
    cdef int64_t* voter_starts  # at 2 * voter + side
    cdef int64_t* member_starts
    cdef int32_t* amended
    cdef Py_ssize_t amended_count
    cdef int32_t* stale
    cdef Py_ssize_t stale_count
    cdef int32_t* winners  # a tournament for the least loss, with the members as its leaves
    cdef int64_t* losses  # of each of its nodes
    cdef int64_t clock

    def __cinit__(self, horizons, weights, labels, Py_ssize_t size, fewest):
        """The first `size` members are chosen. No class may fall below its `fewest`."""
        cdef Py_ssize_t i, voters = len(horizons), members = len(labels), classes = len(fewest)
        cdef const int32_t* horizon = int32s(horizons, voters)
        cdef const int32_t* weight = int32s(weights, voters)
        cdef const int32_t* label = int32s(labels, members)
        cdef const int64_t* least = int64s(fewest, classes)
        check_range(0, size, members)
        self.voter_count, self.member_count, self.size = voters, members, size
        self.memory = Memory()
        self.voters = <Voter*>self.memory.take(voters, sizeof(Voter))
        self.members = <Member*>self.memory.take(members + 1, sizeof(Member), True)
        self.classes = <Class*>self.memory.take(classes, sizeof(Class))
        self.is_chosen = <uint8_t*>self.memory.take(members + 1, 1, True)
        self.voter_starts = <int64_t*>self.memory.take(2 * voters + 2, 8, True)
        self.member_starts = <int64_t*>self.memory.take(2 * members + 2, 8, True)
        self.amended = <int32_t*>self.memory.take(members + 2, 4)
        self.stale = <int32_t*>self.memory.take(members + 2, 4)
        self.winners = <int32_t*>self.memory.take(2 * members, 4)
        self.losses = <int64_t*>self.memory.take(2 * members, 8)
        for i in range(voters):
            self.voters[i].horizon, self.voters[i].weight = horizon[i], weight[i]
        for i in range(classes):
            self.classes[i] = Class(-least[i], -1)
        for i in range(members):
            check_range(label[i], label[i] + 1, classes)
            self.members[i].label = label[i]
            self.members[i].next_in_class = self.classes[label[i]].first
            self.classes[label[i]].first = i
            self.classes[label[i]].spare += i < size
        memset(self.is_chosen, 1, size)
        for i in range(2 * members):
            self.winners[i], self.losses[i] = members, BARRED
        self.members[members].stale = self.members[members].amended = True  # so never listed

    def count(self, int side, links):
        cdef const int32_t* link = int32s(links, 0)
        cdef Py_ssize_t i
        for i in range(len(links)):
            self.voter_starts[2 * <Py_ssize_t>link[3 * i] + side + 2] += 1
            self.member_starts[2 * <Py_ssize_t>link[3 * i + 1] + side + 2] += 1

    cdef Link* allocate(self, int64_t* starts, Py_ssize_t lists) except NULL:
        """Leaves each list's start one slot late, where filling it leaves the next one's."""
        cdef Py_ssize_t i
        for i in range(2, lists + 2):
            starts[i] += starts[i - 1]
        return <Link*>self.memory.take(starts[lists + 1], sizeof(Link))

    def link(self, int side, links):
        cdef const int32_t* link = int32s(links, 0)
        cdef int64_t* end
        cdef Py_ssize_t _i
        if not self.voter_links:
            self.voter_links = self.allocate(self.voter_starts, 2 * self.voter_count)
            self.member_links = self.allocate(self.member_starts, 2 * self.member_count)
        for _i in range(len(links)):
            end = self.voter_starts + 2 * <Py_ssize_t>link[0] + side + 1
            self.voter_links[end[0]] = Link(link[1], link[2])
            end[0] += 1
            end = self.member_starts + 2 * <Py_ssize_t>link[1] + side + 1
            self.member_links[end[0]] = Link(link[0], link[2])
            end[0] += 1
            link += 3

    def use_curve(self, scores, int32_t band, int shift):
        """A margin m, held within the band, scores `scores[(m + band) >> shift]`."""
        self.curve_array = scores
        self.curve = Curve(int32s(scores, (2 * band >> shift) + 1), band, shift)

    def seat(self, Py_ssize_t start, Py_ssize_t stop):
        check_range(start, stop, self.voter_count)
        cdef Py_ssize_t i
        for i in range(start, stop):
            self.look_again(i, ALLY)
            self.look_again(i, FOE)
            self.tally(&self.voters[i], self.voters[i].weight)
        for i in range(self.size if start == 0 else 0):
            self.charge(i, 0)

    def chosen(self):
        return np.flatnonzero(self.memory.view(self.is_chosen, self.member_count, cnp.NPY_UINT8))

    cdef inline void look_again(self, Py_ssize_t index, int side) noexcept nogil:
        cdef Voter* voter = &self.voters[index]
        cdef const int64_t* starts = self.voter_starts + 2 * index + side
        cdef Link link
        voter.levels[side][0] = voter.levels[side][1] = voter.horizon if side == FOE else FAR
        voter.members[side][0] = voter.members[side][1] = self.member_count
        for link in self.voter_links[starts[0]:starts[1]]:
            if self.is_chosen[link.other] & (link.level < voter.levels[side][1]):
                admit(voter, side, link.other, link.level)

    cdef inline void charge(self, Py_ssize_t index, int64_t loss) noexcept nogil:
        cdef Member* member = &self.members[index]
        member.loss += loss
        self.stale[self.stale_count] = index
        self.stale_count += not member.stale
        member.stale = True

    cdef inline void tally(self, const Voter* voter, int64_t weight) noexcept nogil:
        """Adds the voter to the score and the losses. A negative weight takes it out."""
        cdef int32_t ally = voter.levels[ALLY][0], foe = voter.levels[FOE][0]
        cdef int64_t now = score_of(self.curve, ALLY, ally, foe)
        cdef int64_t no_ally = score_of(self.curve, ALLY, voter.levels[ALLY][1], foe)
        cdef int64_t no_foe = score_of(self.curve, FOE, voter.levels[FOE][1], ally)
        self.score += weight * now
        if now != no_ally:
            self.charge(voter.members[ALLY][0], weight * (now - no_ally))
        if now != no_foe:
            self.charge(voter.members[FOE][0], weight * (now - no_foe))

    cdef void mark(self, Py_ssize_t index, bint chosen) noexcept nogil:
        cdef Class* kind = &self.classes[self.members[index].label]
        cdef bint had_spare = kind.spare > 0
        self.clock += 1
        self.is_chosen[index], self.members[index].changed = chosen, self.clock
        self.size += 2 * chosen - 1
        kind.spare += 2 * chosen - 1
        self.charge(index, 0)
        index = kind.first if had_spare != (kind.spare > 0) else -1
        while index >= 0:
            if self.is_chosen[index]:
                self.charge(index, 0)
            index = self.members[index].next_in_class

    cdef void flip(self, Py_ssize_t index) noexcept nogil:
        """Chooses the member, or lets it go."""
        cdef const int64_t* starts = self.member_starts + 2 * index
        cdef bint coming = not self.is_chosen[index]
        cdef Voter* voter
        cdef Link link
        cdef int side
        self.mark(index, coming)
        for side in range(2):
            for link in self.member_links[starts[side]:starts[side + 1]]:
                voter = &self.voters[link.other]
                if coming and link.level >= voter.levels[side][1]:
                    continue
                if not coming and index not in (voter.members[side][0], voter.members[side][1]):
                    continue
                self.tally(voter, -voter.weight)
                if coming:
                    admit(voter, side, index, link.level)
                else:
                    self.look_again(link.other, side)
                self.tally(voter, voter.weight)

    cdef inline bint older(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        """Breaks ties, whatever the order of the links."""
        cdef int64_t lead = self.members[b].changed - self.members[a].changed
        return lead > 0 if lead else a < b

    cdef Py_ssize_t least_missed(self) noexcept nogil:
        """The member of least loss that may go; `member_count` if none may."""
        cdef Py_ssize_t index, node, best
        cdef Member* member
        cdef bint free
        for index in self.stale[:self.stale_count]:
            member, node = &self.members[index], self.member_count + index
            member.stale = False
            free = self.is_chosen[index] and self.classes[member.label].spare > 0
            self.winners[node] = index if free else self.member_count
            self.losses[node] = member.loss if free else BARRED
            while node > 1:
                best = node ^ (self.losses[node ^ 1] < self.losses[node] or (
                    self.losses[node ^ 1] == self.losses[node]
                    and self.older(self.winners[node ^ 1], self.winners[node])
                ))
                node //= 2
                if self.winners[node] == self.winners[best] != index:
                    break
                self.winners[node], self.losses[node] = self.winners[best], self.losses[best]
        self.stale_count = 0
        return self.winners[1]

    cdef inline void amend(self, Py_ssize_t index, int64_t gain) noexcept nogil:
        cdef Member* member = &self.members[index]
        member.amends += gain
        self.amended[self.amended_count] = index
        self.amended_count += not member.amended
        member.amended = True

    cdef inline int64_t gain_in(self, int side, Py_ssize_t index) noexcept nogil:
        """What adding the member gains on one side. Notes how it would amend the others' losses."""
        cdef const int64_t* starts = self.member_starts + 2 * index + side
        cdef const Voter* voter
        cdef Curve curve = self.curve
        cdef int32_t nearest, other
        cdef int64_t kept, gain, total = 0
        cdef Link link
        for link in self.member_links[starts[0]:starts[1]]:
            voter = &self.voters[link.other]
            if link.level >= voter.levels[side][1]:
                continue
            nearest, other = voter.levels[side][0], voter.levels[1 - side][0]
            kept = score_of(curve, side, max(link.level, nearest), other)
            gain = kept - score_of(curve, side, voter.levels[side][1], other)
            self.amend(voter.members[side][0], voter.weight * gain)
            if link.level < nearest:
                gain = score_of(curve, side, link.level, other) - kept
                total += voter.weight * gain
                other = voter.levels[1 - side][1]
                gain -= score_of(curve, side, link.level, other)
                gain += score_of(curve, side, nearest, other)
                self.amend(voter.members[1 - side][0], -voter.weight * gain)
        return total

    cdef Swap best_swap(self, Py_ssize_t index, int64_t settled) noexcept nogil:
        """Who should leave if this member came, among those unchanged since `settled`."""
        cdef int64_t gain, added = self.gain_in(ALLY, index) + self.gain_in(FOE, index)
        cdef Swap best = Swap(-BARRED, self.member_count)
        cdef Py_ssize_t other
        cdef Member* member
        self.amend(self.least_missed(), 0)
        for other in self.amended[:self.amended_count]:
            member = &self.members[other]
            gain = added + member.amends - member.loss
            member.amends, member.amended = 0, False
            if gain > best.gain or gain == best.gain and self.older(other, best.leaving):
                if member.changed <= settled and (
                    self.classes[member.label].spare > 0
                    or member.label == self.members[index].label
                ):
                    best = Swap(gain, other)
        self.amended_count = 0
        return best

    def improve(self, Py_ssize_t start, Py_ssize_t stop):
        """Swaps in each of these members that raises the score."""
        check_range(start, stop, self.member_count)
        cdef Py_ssize_t index
        cdef Swap swap
        with nogil:
            for index in range(start, stop):
                if not self.is_chosen[index]:
                    swap = self.best_swap(index, self.clock)
                    if swap.gain > 0:
                        self.flip(index)
                        self.flip(swap.leaving)

    def shed(self, out, Py_ssize_t start, Py_ssize_t stop):
        """Removes the least missed member again and again, noting each in out[start:stop]."""
        cdef int64_t* removed = int64s(out, stop)
        cdef Py_ssize_t i
        for i in range(start, stop):
            removed[i] = self.least_missed()
            check_range(0, removed[i] + 1, self.member_count)
            self.flip(removed[i])
