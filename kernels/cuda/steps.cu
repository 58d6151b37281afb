/* Steps as kernels. */
#include "kernels/cuda/cuda.cuh"
#include "kernels/cuda/value.cuh"
#include "kernels/step.h"

namespace
{

constexpr int THREADS = 256;
constexpr int ITEMS_PER_THREAD = 4;      /* in a large job */
constexpr int64_t LARGE_ITEMS = 1 << 18; /* enough to fill the chip with one item a thread */

template <class T>
struct TypedSteps : Value<T> {
    using V = Value<T>;
    using typename V::real, typename V::value, typename V::wide;
    using V::IS_COMPLEX, V::widen, V::narrow, V::real_part, V::imag_part, V::make_wide, V::conjugate,
        V::magnitude, V::multiply, V::multiply_add, V::scalar_value, V::scaled, V::blend, V::apply_operator,
        V::round_once;

#include "kernels/steps/list_typed.h"
};

template <class Arguments>
struct StepJob {
    Arguments arguments;
    int64_t items;
};

/* A thread takes PACK items at once in a packed step, whose body is told how many there are. */
template <class Arguments, auto Body, int CAPACITY, int PACK>
__global__ void __launch_bounds__(THREADS)
    step_kernel(const __grid_constant__ Group<StepJob<Arguments>, CAPACITY> group)
{
    const auto [job, block, blocks] = group.share();
    const int64_t stride = int64_t{blocks} * THREADS * PACK;

    for (int64_t i = (int64_t{block} * THREADS + threadIdx.x) * PACK; i < job.items; i += stride) {
        if constexpr (std::is_same_v<decltype(Body), void (*)(const Arguments *, int64_t)>)
            Body(&job.arguments, i);
        else
            Body(&job.arguments, i, static_cast<int>(SPX_MIN_OF(job.items - i, PACK)));
    }
    group.signal.raise();
}

template <class Arguments, auto Body, int CAPACITY, int PACK = 1>
spx_status launch_step(context *context, const void *arguments, const int64_t *items, size_t count)
{
    GroupLauncher<step_kernel<Arguments, Body, CAPACITY, PACK>> launcher(context, THREADS);

    for (size_t j = 0; j < count; j++) {
        const int64_t packs = ceil_div(items[j], PACK);
        const int64_t blocks = ceil_div(packs, packs > LARGE_ITEMS ? THREADS * ITEMS_PER_THREAD : THREADS);

        SPX_TRY(launcher.add({static_cast<const Arguments *>(arguments)[j], items[j]},
                             SPX_MIN_OF(blocks, 1 << 24)));
    }
    return launcher.flush(CAPACITY > 1);
}

#define PACKED_CASE(name, group)                                                                             \
    case STEP_##name:                                                                                        \
        return launch_step<name##_step, TypedSteps<T>::name, group, TypedSteps<T>::PACK>(context, arguments, \
                                                                                         items, count);
#define PLAIN_CASE(name, group)                                                                              \
    case STEP_##name:                                                                                        \
        return launch_step<name##_step, name, group>(context, arguments, items, count);
#define TYPED_CASE(name, group)                                                                              \
    case STEP_##name:                                                                                        \
        return launch_step<name##_step, TypedSteps<T>::name, group>(context, arguments, items, count);

template <class T>
spx_status run_typed_step(context *context, int step, const void *arguments, const int64_t *items,
                          size_t count)
{
    switch (step) {
        TYPED_STEPS(TYPED_CASE)
        PACKED_STEPS(PACKED_CASE)
    default:
        return spx_fail(SPX_ERR_INTERNAL, "there is no step %d", step);
    }
}

} // namespace

spx_status cuda_run_step(context *context, int step, spx_dtype dtype, const void *arguments,
                         const int64_t *items, size_t count)
{
    switch (step) {
        PLAIN_STEPS(PLAIN_CASE)
    default:
        return with_type(dtype, [&](auto tag) {
            return run_typed_step<typename decltype(tag)::type>(context, step, arguments, items, count);
        });
    }
}
