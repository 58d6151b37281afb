/* Summing a row's products in shared memory. Those from different entries of A take turns, in A's order, so
 * no sum depends on timing or on the kernel, and none needs an atomic. */
#pragma once

#include "kernels/cuda/spgemm_chunk.cuh"
#include "kernels/cuda/value.cuh"

#include <cuda/barrier>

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

/* Goes round a block's warps, from the first on. Each waits at a barrier of its own for the one before it. */
template <int WARPS>
class Baton
{
    using Barrier = cuda::barrier<cuda::thread_scope_block>;

  public:
    /* For the whole block, once. */
    __device__ Baton()
    {
        if (threadIdx.x < WARPS)
            init(&barrier_of(threadIdx.x), WARP);
        __syncthreads();
        if (warp_index() == WARPS - 1)
            pass();
    }

    __device__ void await()
    {
        barrier_of(warp_index()).wait_parity(is_odd_turn_);
        __syncwarp(); /* which also keeps the compiler from loading ahead of the wait */
        is_odd_turn_ = !is_odd_turn_;
    }

    /* Every lane arrives, or racecheck would not see that its writes come first. */
    __device__ void pass() const
    {
        static_cast<void>(barrier_of((warp_index() + 1) % WARPS).arrive());
    }

  private:
    __device__ static Barrier &barrier_of(int warp)
    {
        __shared__ Cells<Barrier, WARPS> barriers;

        return barriers[warp];
    }

    bool is_odd_turn_ = false;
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
    __device__ void add_row(const Job &job, int64_t row, wide *sums, Baton<Us::WARPS> &baton, Clip clip,
                            Find find)
    {
        const T *b = settled(static_cast<const T *>(job.b.values) + lane_index() % WIDTH);
        const auto keep = [&](int64_t p) {
            factors_[threadIdx.x] = Value<T>::widen(static_cast<const T *>(job.a.values)[p]);
        };
        const auto visit = [&](const Round &round) { add_round(b, round, sums, baton, find); };

        chunk_.walk(job, row, clip, keep, visit);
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
    __device__ void add_round(const T *b, const Round &round, wide *sums, Baton<Us::WARPS> &baton, Find find)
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
        baton.await();
#pragma unroll
        for (int k = 0; k < BATCHES; k++)
            add_in_turns(sums, slots[k], terms[k]);
        baton.pass();
    }

    Cells<wide, THREADS> factors_; /* the entries of A in the present chunk */
    Us chunk_;
};

} // namespace sparse_product
