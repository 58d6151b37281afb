/* What SpMV's layouts have in common: a matrix's plan, its stored values, and a product's vectors. */
#pragma once

#include "kernels/cuda/run.cuh"
#include "kernels/cuda/warp.cuh"

/* A value's place in the dictionary of a matrix that has few distinct ones. */
using Code = uint8_t;
constexpr int CODES = 256;

constexpr bool may_be_coded(size_t value_bytes)
{
    return value_bytes == 4 || value_bytes == 8;
}

inline bool may_be_coded(const matrix &a)
{
    constexpr int64_t LEAST_VALUES = 1 << 20; /* fewer stay in cache anyway */

    return a.pattern->nnz >= LEAST_VALUES && may_be_coded(spx_dtype_size(a.dtype));
}

/* A matrix's values in CSR order: its own, or their codes. */
struct StoredValues {
    const void *data;
    const void *dictionary; /* NULL if they are its own */
    size_t size_bytes;      /* of each */
};

/* For the builder of a matrix's plan, which keeps what this makes. */
spx_status store_values(context *context, plan *plan, const matrix &a, StoredValues *out);

/* See spmv_stencil.cuh. Unlike the other layouts, it depends on the values. */
constexpr int MOST_TERMS = 32;

struct Term {
    int32_t offset; /* column - row */
    uint32_t bit;   /* in the masks */
    uint64_t value; /* its bits */
};

struct Stencil {
    uint32_t *masks; /* for each row; NULL if the matrix is no stencil */
    int32_t rows, count;
    Term terms[MOST_TERMS];
};

/* The plan of a matrix. It has one of the layouts. */
struct SpmvPlan {
    Stencil stencil;
    const struct SliceLayout *slices;
    const struct SweepLayout *sweeps;
    StoredValues values;
    void *packed; /* those values in the layout's order; NULL where slices read them unpacked */
};

inline const SpmvPlan &plan_of(const task *task)
{
    return *static_cast<const SpmvPlan *>(task->plan);
}

/* Calls body(TypeTag<T>, TypeTag<what is stored for a T>). */
template <class Body>
spx_status with_stored_type(const task *task, Body body)
{
    return with_type(task->dtype, [&](auto tag) {
        if constexpr (may_be_coded(sizeof(typename decltype(tag)::type)))
            if (plan_of(task).values.dictionary)
                return body(tag, TypeTag<Code>{});
        return body(tag, tag);
    });
}

/* Past the caches where it can, so that x stays in them. */
template <class T>
__device__ T stream_in(const T *address)
{
    if constexpr (std::is_arithmetic_v<T>)
        return __ldcs(address);
    else
        return cuda::std::bit_cast<T>(Run<T, 1>::streamed(address));
}

template <class T, class Stored>
__device__ typename Value<T>::wide decode(const T *dictionary, Stored stored)
{
    if constexpr (std::is_same_v<Stored, Code>)
        return cuda::std::bit_cast<T>(Run<T, 1>::cached(dictionary + stored));
    else
        return Value<T>::widen(stored);
}

template <class T>
struct Vector {
    using V = Value<T>;

    const T *x;
    T *y;
    typename V::wide *partials; /* sums that several blocks have a part in */
    scalar alpha, beta;

    static Vector of(const task *task)
    {
        return {static_cast<const T *>(task->operands[2].data), static_cast<T *>(task->operands[0].data),
                static_cast<typename V::wide *>(task->scratch), task_scalar(task, SLOT_ALPHA),
                task_scalar(task, SLOT_BETA)};
    }

    __device__ void finish(int64_t row, typename V::wide sum) const
    {
        y[row] = V::blend(V::scalar_value(alpha), sum, V::scalar_value(beta), &y[row]);
    }
};

/* Brings to the front the tasks that may share the first one's pass over its matrix, and counts them. */
inline int take_pass(task **tasks, size_t count, int most)
{
    const void *key = tasks[0]->fusion_key;
    const auto shares = [key](const task *other) { return other->fusion_key == key; };

    return key ? std::min(static_cast<int>(std::partition(tasks + 1, tasks + count, shares) - tasks), most)
               : 1;
}
