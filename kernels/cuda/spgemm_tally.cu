/* Bringing the tally to the host. For a small C, the same launch goes on to turn the finished counts into
 * offsets, while the host is allocating. */
#include "kernels/cuda/scan.cuh"
#include "kernels/cuda/spgemm.cuh"

#include <cstring>

namespace sparse_product
{
namespace
{

constexpr int FEW_THREADS = 64;
static_assert(sizeof(Tally) <= BOUNCE_BYTES && sizeof(Tally) / sizeof(unsigned) <= FEW_THREADS);

struct Report {
    const Tally *tally;
    unsigned *pinned;
    Scan scan;
};

__global__ void __launch_bounds__(SCAN_THREADS) report(const __grid_constant__ Group<Report, 1> group)
{
    const Report &job = group.share().job;

    if (threadIdx.x < sizeof(Tally) / sizeof(unsigned))
        job.pinned[threadIdx.x] = reinterpret_cast<const unsigned *>(job.tally)[threadIdx.x];
    group.signal.raise();
    __syncwarp();
    if (job.scan.is_due(*job.tally))
        scan_in_block(job.scan.counts, job.scan.rows);
}

} // namespace

spx_status fetch_tally(context *context, const Job &job, Scan scan, Tally *out)
{
    char *pinned = context->stream->pinned->bounce;
    GroupLauncher<report> launcher(context, scan.counts ? SCAN_THREADS : FEW_THREADS);

    SPX_TRY(launcher.add({job.tally, reinterpret_cast<unsigned *>(pinned), scan}, 1));
    SPX_TRY(launcher.flush());
    SPX_TRY(context_wait(context));
    context->stream->is_fenced = false; /* the kernel runs on past its fence */
    memcpy(out, pinned, sizeof *out);
    return SPX_OK;
}

} // namespace sparse_product
