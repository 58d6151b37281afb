/* The pattern of the heavy rows of A B. A block marks a row in a bitmap, where it is sorted for free, one
 * panel of columns after another. */
#include "kernels/cuda/spgemm_words.cuh"

namespace sparse_product
{
namespace
{

constexpr int HEAVY_WARPS = 8;
constexpr int BITMAP_WORDS = 8192;

/* The columns that a bitmap covers. */
struct Panel {
    int32_t first_word;
    int words;

    /* Each warp lists an equal share of the words. */
    __device__ int share_start(int warp) const
    {
        return min(words, warp * ceil_div(words, HEAVY_WARPS * WARP) * WARP);
    }
};

/* One block's. */
struct Bitmap {
    uint32_t bits[BITMAP_WORDS];
    int64_t shifts[HEAVY_WARPS][WARP];
    uint16_t waiting[HEAVY_WARPS][2 * WARP];
    int counts[HEAVY_WARPS];
    int32_t next_column; /* the least that the row has past the panel */

    __device__ void clear(Panel panel)
    {
        __syncthreads();
        for (int word = threadIdx.x; word < panel.words; word += HEAVY_WARPS * WARP)
            bits[word] = 0;
        if (threadIdx.x == 0)
            next_column = NO_COLUMN;
        __syncthreads();
    }

    __device__ Run clip(const Patterns &in, Run run, Panel panel)
    {
        const int64_t first = int64_t{panel.first_word} * 32, end = first + panel.words * 32;
        const Run rest = first > 0 ? run.skip(run.count_under(in, first)) : run;
        const int length = end < in.cols ? rest.count_under(in, end) : rest.length;
        const int32_t next = warp_min(length < rest.length ? in.b.columns[rest.start + length] : NO_COLUMN);

        if (lane_index() == 0 && next != NO_COLUMN)
            atomicMin(&next_column, next);
        return {rest.start, length};
    }

    /* Where a row has fewer chunks than there are warps, a team of warps shares each. */
    __device__ void mark_row(const Patterns &in, int64_t row, Panel panel)
    {
        const int64_t start = in.a.offsets[row], end = in.a.offsets[row + 1];
        int team = HEAVY_WARPS;

        while (team > 1 && HEAVY_WARPS / team * WARP < end - start)
            team /= 2;
        for (int64_t p = start + warp_index() / team * WARP; p < end; p += HEAVY_WARPS / team * WARP) {
            const Chunk chunk(clip(in, Run::of_entry(in, p + lane_index(), end), panel),
                              shifts[warp_index()]);

            mark_columns(in, chunk, warp_index() % team, team, [&](int32_t column) {
                if (column != NO_COLUMN)
                    set_bit(bits[(column >> 5) - panel.first_word], column);
                return true;
            });
        }
        __syncthreads();
    }

    __device__ void count_shares(Panel panel)
    {
        const int end = panel.share_start(warp_index() + 1);
        int count = 0;

        for (int word = panel.share_start(warp_index()) + lane_index(); word < end; word += WARP)
            count += __popc(bits[word]);
        count = warp_total(count);
        if (lane_index() == 0)
            counts[warp_index()] = count;
        __syncthreads();
    }

    __device__ int count_before(int warp) const
    {
        return warp_total(lane_index() < warp ? counts[lane_index()] : 0);
    }

    /* Words that are not empty wait in a ring until there are 32, so that a sparse panel costs little. */
    __device__ void write_share(Panel panel, int32_t *out)
    {
        const int end = panel.share_start(warp_index() + 1);
        uint16_t *ring = waiting[warp_index()];

        for (int base = panel.share_start(warp_index()), head = 0, tail = 0; base < end || head < tail;
             head += WARP) {
            for (; base < end && tail - head < WARP; base += WARP) {
                const unsigned lanes =
                    __ballot_sync(ALL_LANES, base + lane_index() < end && bits[base + lane_index()]);

                if (has_lane(lanes))
                    ring[(tail + __popc(lanes & lanes_before())) % (2 * WARP)] = base + lane_index();
                tail += __popc(lanes);
            }
            __syncwarp();

            const int word = head + lane_index() < tail ? ring[(head + lane_index()) % (2 * WARP)] : -1;
            __syncwarp();
            out = write_columns(word >= 0 ? Word{panel.first_word + word, bits[word]} : Word{}, out);
        }
    }
};

/* Returns the row's entries. Each panel starts at a column that the row has, but for the first. */
__device__ int work_heavy_row(const Patterns &in, Bitmap &bitmap, int64_t row, Pass pass)
{
    const int all_words = static_cast<int>(ceil_div(in.cols, 32));
    int count = 0;

    for (int32_t column = 0; column != NO_COLUMN; column = bitmap.next_column) {
        const Panel panel = {column / 32, min(all_words - column / 32, BITMAP_WORDS)};

        bitmap.clear(panel);
        bitmap.mark_row(in, row, panel);
        bitmap.count_shares(panel);
        if (pass == FILLING && bitmap.counts[warp_index()] > 0)
            bitmap.write_share(panel,
                               in.c.columns + in.c.offsets[row] + count + bitmap.count_before(warp_index()));
        count += bitmap.count_before(HEAVY_WARPS);
    }
    return count;
}

__global__ void __launch_bounds__(HEAVY_WARPS *WARP)
    work_heavy(const __grid_constant__ Symbolic job, Pass pass)
{
    __shared__ Bitmap bitmap;
    __shared__ int64_t taken;
    const Taker taker(job.heavy.tally, pass);

    for (bool is_first = true;; is_first = false) {
        if (threadIdx.x == 0)
            taken = taker.take(job.heavy, 1, is_first);
        __syncthreads();
        if (taken >= job.heavy.size())
            return;

        const int64_t row = job.heavy.items[taken].row;
        const int count = work_heavy_row(job.in, bitmap, row, pass);
        if (pass == COUNTING && threadIdx.x == 0) {
            job.in.c.offsets[row] = count;
            add_entries(job.heavy.tally, count);
        }
    }
}

} // namespace

spx_status work_heavy_rows(context *context, const Symbolic &symbolic, Pass pass, int64_t most_rows)
{
    return launch_takers<work_heavy, HEAVY_WARPS * WARP>(context, most_rows, symbolic, pass);
}

} // namespace sparse_product
