# A vote goes to the most frequent label; a tie, to the tied label whose neighbour comes first.

cdef struct Tally:
    int32_t votes
    int32_t first  # the rank of the label's nearest neighbour


def count_votes(
    neighbours, labels, Py_ssize_t classes, Py_ssize_t k, own, bint steady, winners,
    Py_ssize_t start, Py_ssize_t stop,
):
    """Fills winners[start:stop] from the first k of each row of `neighbours`.

    A neighbour that is -1, or the query's `own` number, has no vote. The winner is -1 if nobody
    votes or, with `steady`, if the lead ever changes as the votes come in.
    """
    check_range(start, stop, len(neighbours))
    cdef Py_ssize_t width = neighbours.shape[1]
    cdef const int64_t* ids = int64s(neighbours, stop * width)
    cdef const int32_t* label_of = int32s(labels, 0)
    cdef const int64_t* own_ids = int64s(own, stop)
    cdef int32_t* out = int32s(winners, stop)
    cdef Memory memory = Memory()
    cdef Tally* tallies = <Tally*>memory.take(classes, sizeof(Tally), True)
    cdef int32_t* ballots = <int32_t*>memory.take(width, sizeof(int32_t))
    cdef Py_ssize_t query, rank, count, changes
    cdef int32_t label, leader
    cdef int64_t voter
    cdef const int64_t* ahead
    with nogil:
        for query in range(start, stop):
            ahead = ids + min(query + 8, stop - 1) * width
            for voter in ahead[:width]:
                prefetch(label_of + max(voter, 0))
            count, changes, leader = 0, 0, -1
            for voter in ids[query * width:(query + 1) * width]:
                if voter >= 0 and count < k and not (own_ids and voter == own_ids[query]):
                    ballots[count] = label_of[voter]
                    count += 1
            for rank in range(count):
                label = ballots[rank]
                if not tallies[label].votes:
                    tallies[label].first = rank
                tallies[label].votes += 1
                if leader < 0 or outvotes(tallies[label], tallies[leader]):
                    leader, changes = label, changes + 1
            for label in ballots[:count]:
                tallies[label].votes = 0
            out[query] = -1 if steady and changes > 1 else leader


cdef inline bint outvotes(Tally one, Tally other) noexcept nogil:
    return one.votes > other.votes or one.votes == other.votes and one.first < other.first
