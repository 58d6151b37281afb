/* A small hash table that all blocks fill together. Which place a key gets depends on timing. */
#pragma once

#include "kernels/cuda/launch.cuh"

template <class Key, int PLACES>
struct Dictionary {
    static constexpr Key FREE = ~Key{0}; /* which then has no place */

    Key keys[PLACES];
    unsigned has_room;

    /* An empty one, in scratch. */
    static spx_status create(context *context, Dictionary **out)
    {
        SPX_TRY(SCRATCH(context, *out, 1));
        CUDA_TRY(cudaMemsetAsync(*out, 0xff, sizeof **out, queue_of(context)));
        return SPX_OK;
    }

    /* For a whole block, which gets a copy that may lag behind. False if a key has been turned away. */
    __device__ bool open(Key *known) const
    {
        if (threadIdx.x < PLACES)
            known[threadIdx.x] = keys[threadIdx.x];
        return __syncthreads_and(has_room);
    }

    /* Finds or adds a key, and gives -1 if it cannot. */
    __device__ int place_of(Key key, Key *known)
    {
        const unsigned home = key * 0x9e3779b97f4a7c15ULL >> 56;

        for (int probe = 0; probe < PLACES && key != FREE; probe++) {
            const int place = (home + probe) % PLACES;
            Key found = static_cast<volatile Key &>(known[place]);

            if (found == FREE) {
                found = atomicCAS(&keys[place], FREE, key);
                found = found == FREE ? key : found;
                atomicExch(&known[place], found);
            }
            if (found == key)
                return place;
        }
        has_room = 0;
        return -1;
    }
};
