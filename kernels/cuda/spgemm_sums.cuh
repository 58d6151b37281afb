/* Summing a row's products in shared memory. Those from different entries of A take turns, in A's order, so
 * no sum depends on timing or on the kernel, and none needs an atomic. */
#pragma once

#include "kernels/cuda/spgemm_chunk.cuh"
#include "kernels/cuda/value.cuh"

namespace sparse_product
{

constexpr int NO_SLOT = -1;

/* A sum starts as -0 and no term is -0, so -0 marks the positions of a structure that no product reaches. */
template <class T>
struct Sum {
    using V = Value<T>;
    using wide = typename V::wide;

    __device__ static wide empty()
    {
        return V::make_wide(-0.0, 0);
    }

    __device__ static wide term(wide a, T b)
    {
        return V::multiply(a, V::widen(b)) + wide{};
    }

    /* An empty sum gives 0, even if alpha is not finite. */
    __device__ static T finish(wide alpha, wide sum)
    {
        const bool is_empty = V::real_part(sum) == 0 && signbit(V::real_part(sum));

        return is_empty ? T{} : V::narrow(V::scaled(alpha, sum));
    }
};

/* Raw, since complex types have constructors and shared memory cannot. */
template <class T, int COUNT>
struct Cells {
    alignas(16) char bytes[COUNT * sizeof(T)];

    __device__ T &operator[](int n)
    {
        return reinterpret_cast<T *>(bytes)[n];
    }
};

/* In the block's shared memory. */
template <class T, int THREADS, int WIDTH>
class Adder
{
    using Us = Chunk<THREADS, WIDTH>;
    using wide = typename Value<T>::wide;

  public:
    /* Adds each product to the sum at the slot that find(columns, slots) gives it, unless that is NO_SLOT, as
     * it must be for NO_COLUMN. Otherwise as Chunk::walk. */
    template <class Clip, class Find>
    __device__ void add_row(const Job &job, int64_t row, wide *sums, Clip clip, Find find)
    {
        const T *b = settled(static_cast<const T *>(job.b.values) + lane_index() % WIDTH);
        const auto keep = [&](int64_t p) {
            factors_[threadIdx.x] = Value<T>::widen(static_cast<const T *>(job.a.values)[p]);
        };
        const auto visit = [&](const Round &round) { add_round(b, round, sums, find); };

        if (warp_index() == Us::WARPS - 1)
            pass_baton();
        chunk_.walk(job, row, clip, keep, visit);
        if (warp_index() == 0)
            await_baton();
    }

  private:
    /* A piece has each column once, so its lanes go together. */
    __device__ static void add_in_turns(wide *sums, int slot, wide term)
    {
#pragma unroll
        for (int turn = 0; turn < Us::BATCH_PIECES; turn++) {
            if (slot != NO_SLOT && lane_index() / WIDTH == turn)
                sums[slot] += term;
            __syncwarp();
        }
    }

    template <class Find>
    __device__ void add_round(const T *b, const Round &round, wide *sums, Find find)
    {
        T values[BATCHES];
        wide terms[BATCHES];
        int slots[BATCHES];

#pragma unroll
        for (int k = 0; k < BATCHES; k++)
            values[k] = lane_index() % WIDTH < round.pieces[k].count
                            ? ::Run<T, 1>::cached(b + round.pieces[k].start)[0]
                            : T{};
        find(round.columns, slots);
        __syncwarp();
#pragma unroll
        for (int k = 0; k < BATCHES; k++)
            terms[k] = Sum<T>::term(factors_[round.pieces[k].run], values[k]);
        await_baton();
#pragma unroll
        for (int k = 0; k < BATCHES; k++)
            add_in_turns(sums, slots[k], terms[k]);
        pass_baton();
    }

    /* The warps add in a ring, and each has a barrier with the one before it. */
    __device__ static void await_baton()
    {
        meet<true>(warp_index());
    }

    __device__ static void pass_baton()
    {
        meet<false>((warp_index() + 1) % Us::WARPS);
    }

    /* A kernel that names its barriers by a variable is given all that there are. */
    template <bool WAITS, int FIRST = 0, int COUNT = Us::WARPS>
    __device__ static void meet(int warp)
    {
        if constexpr (COUNT > 1)
            warp < FIRST + COUNT / 2 ? meet<WAITS, FIRST, COUNT / 2>(warp)
                                     : meet<WAITS, FIRST + COUNT / 2, COUNT / 2>(warp);
        else if constexpr (WAITS)
            asm volatile("bar.sync %0, 64;" ::"n"(1 + FIRST) : "memory");
        else
            asm volatile("bar.arrive %0, 64;" ::"n"(1 + FIRST) : "memory");
    }

    Cells<wide, THREADS> factors_; /* the entries of A in the present chunk */
    Us chunk_;
};

} // namespace sparse_product
