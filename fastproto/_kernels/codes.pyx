# Byte codes for wide data, and the margin that makes them safe to screen with.
#
# Take a row x relative to its leaf's centre, in the tree's unit. Its code is a vector of bytes c
# and a step s, standing for x' = s c. Its error e is at least D(x, x'). For a query q coded about
# the same centre, the triangle inequality gives
#
#     |D(q, x) - D(q', x')| <= e(q) + e(x).
#
# The screen estimates D(q', x') from exact integer sums, and finishes in float32:
#
# Euclidean. Each row has its own step, so a wild row spoils no other. The estimate's square is
#   |q'|^2 + |x'|^2 - 2 s(q) s(x) c(q).c(x). The product is at most |q'|^2 + |x'|^2, so the seven
#   roundings lose under 8 * 2^-24 * (|q'|^2 + |x'|^2). As |root a - root b| <= root |a - b|, the
#   estimate is off by under 2^-10.5 * (|q'| + |x'|). Each side adds its share to its error.
# Manhattan and Chebyshev. Bytes subtract only under one step, so a leaf shares it, and rows are
#   clamped to the cube that it spans; o is how far that moves a row. The estimate E, s times an
#   integer, is of the clamped rows, and is off by under 2^-22 * (|q'| + |x'|). In each column,
#   the true difference is the clamped one plus the difference of the two moves. So
#   Manhattan:  E + |o(q) - o(x)|       <= D <= E + o(q) + o(x), and
#   Chebyshev:  max(E, |o(q) - o(x)|)   <= D <= E + o(q) + o(x), each within the errors.
#
# Those shares also cover the float64 rounding in centring and in the exact distance itself
# (ROUNDING), and every error is inflated by FLOAT_SLACK for the screen's last sum and square,
# and for that square's part in the roundings where a reverse search subtracts it first.
# Steps are kept where float32 neither overflows nor underflows; a row beyond that range gets an
# infinite error, and so always reaches the exact check.

cdef enum:
    PANEL = TILE_VECTORS * WORDS

cdef double FLOAT_SLACK = 2.0**-20
cdef double EUCLIDEAN_SHARE = 0.0007  # over 2^-10.5
cdef double SMALLEST_STEP = 2.0**-47
cdef double WILD = 2.0**40

cdef struct Code:
    float step
    float norm  # |x'|^2 for Euclidean; otherwise o
    int32_t total  # of the bytes
    double error


cdef inline double levels_for(const TreeData* tree, int most) noexcept nogil:
    """Fewer on very wide rows, so that a sum of products fits in 32 bits."""
    return min(most, INT32_MAX // (256 * tree.rows.width))


cdef double unit_near(double step, const double* centre, const TreeData* tree) noexcept nogil:
    cdef int exponent
    cdef Py_ssize_t j
    if not step:  # the sample was one row, many times over
        for j in range(tree.rows.width):
            step = max(step, fabs(centre[j]) / 127)
    frexp(max(step, UNDERFLOW) if step else 1, &exponent)
    return ldexp(1, exponent)


cdef inline Code encode_in(
    Metric metric, const TreeData* tree, Py_ssize_t leaf, const double* row, const double* centre,
    bint query, uint8_t* out,
) noexcept nogil:
    cdef Py_ssize_t j, padded = tree.rows.padded
    cdef double levels = 127, step, scale = tree.codes.scale
    cdef double largest = scale * rough_length_in(CHEBYSHEV, row, centre, padded)
    cdef f64v bias = f64_all(128)
    if metric == EUCLIDEAN:
        levels = levels_for(tree, QUERY_LEVELS if query else 127)
        step, bias = largest / levels, f64_all(QUERY_BIAS if query else 0)
    else:
        step = min(ball_of(&tree.top, leaf).step * scale, WILD / 127)
    step = <float>max(step, SMALLEST_STEP)
    if not largest <= WILD:
        memset(out, 0, padded)
        return Code(0, 0, 0, INFINITY)

    cdef f64v value, inside, byte, edge = f64_all(levels * step), per_step = f64_all(1 / step)
    cdef f64v rounder = f64_all(1.5 * 2.0**52), zero = f64_all(0)
    cdef f64v error = zero, outside = zero, size = zero, total = zero
    for j from 0 <= j < padded by LANES:
        inside = value = (f64_load(row + j) - f64_load(centre + j)) * f64_all(scale)
        if metric != EUCLIDEAN:
            inside = f64_min(f64_max(value, zero - edge), edge)
            outside = accumulate(metric, outside, value - inside)
        byte = (inside * per_step + rounder) - rounder
        error = accumulate(metric, error, inside - byte * f64_all(step))
        size = accumulate(metric, size, byte)
        total = total + byte
        f64_store_u8(out + j, byte + bias)
    cdef double length = step * length_of_lanes(metric, size)
    cdef double norm = length * length, share = EUCLIDEAN_SHARE * length
    if metric != EUCLIDEAN:
        norm = length_of_lanes(metric, outside)
        share = FLOAT_SLACK * (length + norm)
    share += UNDERFLOW * scale + SMALLEST_STEP * FLOAT_SLACK
    return Code(
        step, norm, 0 if query else <int32_t>f64_sum(total),
        (length_of_lanes(metric, error) + share) * (1 + 4 * FLOAT_SLACK),
    )


cdef Code encode(
    const TreeData* tree, Py_ssize_t leaf, const double* row, bint query, double* scratch,
    uint8_t* out,
) noexcept nogil:
    cdef const double* centre = centre_of(&tree.top, leaf)
    if tree.codes.spread:
        spread_difference(row, centre, &tree.rows, scratch)
        row, centre = scratch, tree.codes.origin
    if tree.rows.metric == MANHATTAN:
        return encode_in(MANHATTAN, tree, leaf, row, centre, query, out)
    if tree.rows.metric == CHEBYSHEV:
        return encode_in(CHEBYSHEV, tree, leaf, row, centre, query, out)
    return encode_in(EUCLIDEAN, tree, leaf, row, centre, query, out)


cdef inline int32_t* words_at(const Codes* codes, Py_ssize_t at) noexcept nogil:
    """A position's first word. Its others follow PANEL apart."""
    return codes.words + (at - at % PANEL) * codes.word_count + at % PANEL


cdef allocate_codes(TreeData* tree, Memory memory):
    cdef Codes* codes = &tree.codes
    cdef Py_ssize_t count = tree.rows.count
    codes.word_count = round_up(tree.rows.width, 4) // 4
    codes.origin = <double*>memory.take(tree.rows.padded, sizeof(double), True)
    codes.words = <int32_t*>memory.take(round_up(count, PANEL) * codes.word_count, 4)
    memset(words_at(codes, (count - 1) // PANEL * PANEL), 0, PANEL * codes.word_count * 4)
    codes.steps = <float*>memory.take(count, sizeof(float))
    codes.norms = <float*>memory.take(count, sizeof(float))
    codes.errors = <float*>memory.take(count, sizeof(float))
    codes.biases = <int32_t*>memory.take(count, sizeof(int32_t))


cdef encode_positions(TreeData* tree, Py_ssize_t start, Py_ssize_t stop):
    cdef Memory memory = Memory()
    cdef double* row = <double*>memory.take(tree.rows.padded, sizeof(double))
    cdef int32_t* words = <int32_t*>memory.take(tree.codes.word_count, 4, True)
    cdef Codes codes = tree.codes
    cdef Py_ssize_t at, w, leaf = 0
    cdef int32_t* target
    cdef Code code
    with nogil:
        for at in range(start, stop):
            if at == start or at == tree.top.nodes[leaf].stop:
                leaf = leaf_holding(tree, at, 0)
            prefetch_row(&tree.rows, tree.ids[min(at + 4, stop - 1)])
            read_row(&tree.rows, tree.ids[at], row)
            code = encode(tree, leaf, row, False, row, <uint8_t*>words)
            target = words_at(&codes, at)
            for w in range(codes.word_count):
                target[w * PANEL] = words[w]
            codes.steps[at], codes.norms[at], codes.errors[at] = code.step, code.norm, code.error
            codes.biases[at] = -QUERY_BIAS * code.total
