# Shrinking a consistent set of prototypes, in a contest where a voter scores 1 if it is right.
#
# Whenever every voter is right, the least missed prototype goes. Swaps then mend the damage, and
# a voter that stays wrong grows heavier until some swap is worth making for it. This is the row
# weighting of set-cover searches. One removal and one swap replace two prototypes by one.

cdef enum:
    TRIES = 8


@cython.final
cdef class Squeeze:
    cdef Contest contest
    cdef Memory memory
    cdef int32_t* wrong  # the voters that are
    cdef int32_t* places  # of each voter in that list, or -1
    cdef Py_ssize_t wrong_count
    cdef int64_t best_at  # the clock when every voter was last right
    cdef uint8_t* in_best  # for the members that have changed since
    cdef uint64_t draws
    cdef int64_t work

    def __cinit__(self, Contest contest not None):
        cdef Py_ssize_t i
        self.contest, self.memory = contest, Memory()
        self.wrong = <int32_t*>self.memory.take(contest.voter_count, 4)
        self.places = <int32_t*>self.memory.take(contest.voter_count, 4)
        self.in_best = <uint8_t*>self.memory.take(contest.member_count, 1)
        for i in range(contest.voter_count):
            self.places[i] = -1
            self.review(i)

    cdef inline void review(self, int32_t index) noexcept nogil:
        cdef const Voter* voter = &self.contest.voters[index]
        cdef int32_t place = self.places[index]
        if (voter.levels[ALLY][0] >= voter.levels[FOE][0]) == (place >= 0):
            return
        if place < 0:
            self.wrong[self.wrong_count], self.places[index] = index, self.wrong_count
            self.wrong_count += 1
        else:
            self.wrong_count -= 1
            self.wrong[place] = self.wrong[self.wrong_count]
            self.places[self.wrong[place]] = place
            self.places[index] = -1

    cdef void flip(self, Py_ssize_t index) noexcept nogil:
        cdef const int64_t* starts = self.contest.member_starts + 2 * index
        cdef Link link
        if self.contest.members[index].changed <= self.best_at:
            self.in_best[index] = self.contest.is_chosen[index]
        self.contest.flip(index)
        for link in self.contest.member_links[starts[0]:starts[2]]:
            self.review(link.other)
        self.work += 2 * self.links_to(index)

    cdef inline int64_t links_to(self, Py_ssize_t index) noexcept nogil:
        return self.contest.member_starts[2 * index + 2] - self.contest.member_starts[2 * index]

    cdef inline uint64_t draw(self, uint64_t below) noexcept nogil:
        self.draws += 1
        return (mix(mix(self.draws)) >> 32) * below >> 32

    cdef void mend(self, Py_ssize_t index) noexcept nogil:
        """Makes the best of a few swaps that would put this voter right, unless it loses."""
        cdef const int64_t* starts = self.contest.voter_starts + 2 * index
        cdef int32_t foe = self.contest.voters[index].levels[FOE][0]
        cdef int64_t settled = max(0, self.contest.clock - 2)  # or the last swap could be undone
        cdef Py_ssize_t slot, coming = -1, count = 0
        cdef int32_t picks[TRIES]
        cdef Swap swap, best = Swap(-1, -1)
        cdef Link link
        for link in self.contest.voter_links[starts[0]:starts[1]]:
            if link.level < foe and self.contest.members[link.other].changed <= settled:
                count += 1  # a reservoir sample
                slot = count - 1 if count <= TRIES else self.draw(count)
                if slot < TRIES:
                    picks[slot] = link.other
        for index in picks[:min(count, <Py_ssize_t>TRIES)]:
            swap = self.contest.best_swap(index, settled)
            self.work += self.links_to(index)
            if swap.gain > best.gain or (
                swap.gain == best.gain >= 0 and self.contest.older(index, coming)
            ):
                best, coming = swap, index
        if coming >= 0:
            self.flip(coming)
            self.flip(best.leaving)
        else:
            self.contest.clock += 1

    def run(self, int64_t work):
        """Goes on until about this many links have been read in all."""
        cdef Py_ssize_t index
        cdef Voter* voter
        with nogil:
            while self.work < work:
                self.work += 16 + self.wrong_count
                if not self.wrong_count:
                    self.best_at, index = self.contest.clock, self.contest.least_missed()
                    if index == self.contest.member_count:
                        break
                    self.flip(index)
                    continue
                self.mend(self.wrong[self.draw(self.wrong_count)])
                for index in self.wrong[:self.wrong_count]:
                    voter = &self.contest.voters[index]
                    voter.weight += 1
                    self.contest.tally(voter, 1)

    def best(self):
        """The members chosen when every voter was last right, or else at the start."""
        cdef Py_ssize_t i
        chosen = np.empty(self.contest.member_count, np.int32)
        cdef int32_t* flags = int32s(chosen, 0)
        for i in range(self.contest.member_count):
            flags[i] = self.contest.is_chosen[i]
            if self.wrong_count and self.contest.members[i].changed > self.best_at:
                flags[i] = self.in_best[i]
        return np.flatnonzero(chosen)
