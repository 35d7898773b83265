# The metrics, as a fold over columns.
#
# A *key* is what neighbours are compared by: the squared distance for the Euclidean family, the
# distance itself otherwise. A *length* is its root, which obeys the triangle inequality.

cpdef enum Metric:
    EUCLIDEAN
    COSINE  # Euclidean, on rows that `Rows` scales as it reads them
    MANHATTAN
    CHEBYSHEV

# A computed length is within ROUNDING of the true one (2^20 columns lose under 2^-32), give or
# take UNDERFLOW for squares that vanish. Bounds that rest on geometry give up this much.
cdef double ROUNDING = 2.0**-30
cdef double UNDERFLOW = 1e-150


cdef inline f64v accumulate(Metric metric, f64v total, f64v difference) noexcept nogil:
    if metric == MANHATTAN:
        return total + f64_abs(difference)
    if metric == CHEBYSHEV:
        return f64_max(total, f64_abs(difference))
    return total + difference * difference


cdef inline double length_of(Metric metric, double key) noexcept nogil:
    """Keeps the sign: a search for the farthest negates its keys."""
    return copysign(sqrt(fabs(key)), key) if metric <= COSINE else key


cdef inline double length_of_lanes(Metric metric, f64v total) noexcept nogil:
    """Finishes a fold that ran across lanes, and so not in column order."""
    return f64_highest(total) if metric == CHEBYSHEV else length_of(metric, f64_sum(total))


cdef inline f64v reported(Metric metric, f64v keys) noexcept nogil:
    if metric == EUCLIDEAN:
        return f64_sqrt(keys)
    return keys * f64_all(0.5) if metric == COSINE else keys


cdef inline double reported_one(Metric metric, double key) noexcept nogil:
    if metric == EUCLIDEAN:
        return sqrt(key)
    return key * 0.5 if metric == COSINE else key


cdef double largest_key_within(Metric metric, double radius) noexcept nogil:
    """The largest key whose reported distance is at most `radius`."""
    cdef double key = radius * (radius if metric == EUCLIDEAN else 2 if metric == COSINE else 1)
    if key == INFINITY or metric > COSINE:
        return key
    while reported_one(metric, key) > radius:
        key = nextafter(key, -INFINITY)
    while reported_one(metric, nextafter(key, INFINITY)) <= radius:
        key = nextafter(key, INFINITY)
    return key


cdef inline double rough_length_in(
    Metric metric, const double* a, const double* b, Py_ssize_t padded
) noexcept nogil:
    cdef f64v even = f64_all(0), odd = f64_all(0)
    cdef Py_ssize_t j = 0
    while j + LANES < padded:
        even = accumulate(metric, even, f64_load(a + j) - f64_load(b + j))
        odd = accumulate(metric, odd, f64_load(a + j + LANES) - f64_load(b + j + LANES))
        j += 2 * LANES
    if j < padded:
        even = accumulate(metric, even, f64_load(a + j) - f64_load(b + j))
    return length_of_lanes(metric, f64_max(even, odd) if metric == CHEBYSHEV else even + odd)


cdef double rough_length(
    Metric metric, const double* a, const double* b, Py_ssize_t padded
) noexcept nogil:
    """The distance of two zero-padded rows, within ROUNDING: for bounds, never for results."""
    if metric == MANHATTAN:
        return rough_length_in(MANHATTAN, a, b, padded)
    if metric == CHEBYSHEV:
        return rough_length_in(CHEBYSHEV, a, b, padded)
    return rough_length_in(EUCLIDEAN, a, b, padded)
