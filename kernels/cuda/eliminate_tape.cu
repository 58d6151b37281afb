/* Recording every operation of ILU(0) on a pattern, with a thread for each entry left of the diagonal. */
#include "kernels/cuda/eliminate.cuh"

namespace
{

using namespace incomplete_lu;

constexpr int64_t OPERATIONS_PER_ENTRY = 16, FREE_OPERATIONS = 1 << 25; /* a tape may have either */
constexpr int64_t LOOKUPS_PER_OPERATION = 32;
constexpr int LONGEST_ROW = 2048; /* past this, the rows that wait for one warp cost more than a tape saves */

struct Extremes {
    unsigned long long lookups;
    int longest;
};

struct Recorder {
    triangle lower;
    int64_t nnz;
    const int32_t *order;
    int32_t *rows;   /* of the entries */
    int64_t *starts; /* of each entry's operations */
    Extremes *extremes;
    Tape out;
};

/* What follows entry p in its row, and the row of U that it multiplies. */
struct Meeting {
    const int32_t *columns;
    int64_t begin;
    extent own, other;
    bool exists;

    __device__ Meeting(const Recorder &r, int64_t p) : columns(r.lower.csr.columns), begin(), own(), other()
    {
        const int64_t *offsets = r.lower.csr.offsets;

        if ((exists = p < r.nnz && columns[p] < r.rows[p])) {
            begin = offsets[r.rows[p]];
            own = {p + 1, offsets[r.rows[p] + 1]};
            other = {r.lower.splits[columns[p]] + 1, offsets[columns[p] + 1]};
        }
    }

    /* Calls visit(own position, other position) for each column of both. It leaps through the longer one. */
    template <class Visit>
    __device__ void for_each(Visit visit) const
    {
        const bool leads = own.end - own.begin <= other.end - other.begin;
        const extent walked = leads ? own : other, searched = leads ? other : own;
        int64_t q = searched.begin;

        for (int64_t p = walked.begin; p < walked.end && q < searched.end; p++) {
            const int32_t column = columns[p];

            if (columns[q] < column && ++q < searched.end && columns[q] < column)
                q = column_lower_bound(columns, q + 1, searched.end, column);
            if (q < searched.end && columns[q] == column)
                visit(leads ? p : q, leads ? q : p);
        }
    }
};

__global__ void __launch_bounds__(THREADS) survey(const __grid_constant__ Recorder r)
{
    __shared__ Extremes found;
    const int64_t p = own_item();
    const Meeting m(r, p);
    const int64_t lookups = warp_total(min(m.own.end - m.own.begin, m.other.end - m.other.begin));
    const int64_t *offsets = r.lower.csr.offsets;
    const int longest = -warp_min(p < r.lower.rows ? static_cast<int>(offsets[p] - offsets[p + 1]) : 0);

    if (threadIdx.x == 0)
        found = {};
    __syncthreads();
    if (lane_index() == 0) {
        atomicAdd(&found.lookups, lookups);
        atomicMax(&found.longest, longest);
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        atomicAdd(&r.extremes->lookups, found.lookups);
        atomicMax(&r.extremes->longest, found.longest);
    }
}

__global__ void __launch_bounds__(THREADS) count_operations(const __grid_constant__ Recorder r)
{
    const int64_t p = own_item();
    const Meeting m(r, p);
    int count = m.exists;

    m.for_each([&](int64_t, int64_t) { count++; });
    if (p < r.nnz)
        r.starts[p] = count;
}

__global__ void __launch_bounds__(THREADS) record_operations(const __grid_constant__ Recorder r)
{
    const int64_t p = own_item();
    const Meeting m(r, p);

    if (p < r.lower.rows) {
        const int32_t row = r.order[p];
        const int64_t begin = r.lower.csr.offsets[row], end = r.lower.csr.offsets[row + 1];

        r.out.rows[p] = {static_cast<uint32_t>(begin), static_cast<uint16_t>(end - begin),
                         static_cast<uint16_t>(r.lower.splits[row] - begin),
                         static_cast<uint32_t>(r.starts[begin]),
                         static_cast<uint32_t>(r.starts[end] - r.starts[begin])};
    }
    if (!m.exists)
        return;

    Operation *next = r.out.operations + r.starts[p];
    const auto record = [&](int64_t own, int64_t other) {
        *next++ = {static_cast<uint32_t>(other), static_cast<uint16_t>(p - m.begin),
                   static_cast<uint16_t>(own - m.begin)};
    };
    record(p, m.other.begin - 1);
    m.for_each(record);
}

/* Leaves *count as it is where even counting would take too long. */
spx_status count_tape(context *context, Recorder &r, int64_t most, int64_t *count)
{
    Extremes extremes;

    SPX_TRY(SCRATCH(context, r.rows, r.nnz));
    SPX_TRY(SCRATCH(context, r.extremes, 1));
    SPX_TRY(expand_offsets(context, r.rows, r.lower.csr.offsets, r.lower.rows, r.nnz));
    SPX_TRY(context_zero(context, r.extremes, sizeof extremes));
    SPX_TRY(launch<survey>(context, grid_over(r.nnz, THREADS), r));
    SPX_TRY(context_copy_host(context, &extremes, r.extremes, sizeof extremes));
    if (extremes.longest > LONGEST_ROW ||
        static_cast<int64_t>(extremes.lookups) > LOOKUPS_PER_OPERATION * most)
        return SPX_OK;
    r.out.longest = extremes.longest;
    SPX_TRY(SCRATCH(context, r.starts, r.nnz + 1));
    SPX_TRY(launch<count_operations>(context, grid_over(r.nnz, THREADS), r));
    return counts_to_offsets(context, r.starts, r.nnz, count);
}

spx_status build_tape(context *context, plan *plan, void *owner, void *payload)
{
    const auto &job = *static_cast<const Job *>(owner);
    Recorder r{job.given.lower, job.given.pattern->nnz, job.order.turns};
    const int64_t most = std::clamp<int64_t>(OPERATIONS_PER_ENTRY * r.nnz, FREE_OPERATIONS, INT32_MAX);
    int64_t count = INT64_MAX;

    if (r.nnz <= INT32_MAX)
        SPX_TRY(count_tape(context, r, most, &count));
    if (count > most)
        return SPX_OK;
    SPX_TRY(PLAN_ALLOCATE(context, plan, r.out.rows, r.lower.rows));
    SPX_TRY(PLAN_ALLOCATE(context, plan, r.out.operations, count));
    *static_cast<Tape *>(payload) = r.out;
    return launch<record_operations>(context, grid_over(r.nnz, THREADS), r);
}

} // namespace

spx_status incomplete_lu::pattern_tape(context *context, const Job &job, const Tape **out)
{
    static const plan_type type = {sizeof(Tape), build_tape};
    pattern *a = job.given.pattern;

    return plan_get(context, &a->plans[PATTERN_TAPE], &type, const_cast<Job *>(&job),
                    a->offsets_buffer->account, out);
}
