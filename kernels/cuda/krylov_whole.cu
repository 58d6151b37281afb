/* Many iterations in one launch, for small systems and batches. Each block keeps its part of a system's
 * vectors in shared memory, with its own copy of the scalars. Blocks exchange only sums and halos. */
#include "kernels/cuda/handover.cuh"
#include "kernels/cuda/krylov.cuh"
#include "kernels/cuda/krylov_parts.cuh"
#include "kernels/cuda/letters.cuh"

namespace
{

constexpr int LANE_ENTRIES = 4; /* loaded at once in a product */
constexpr int WARP_WORK = 256;  /* a block has no more warps than get this much */

/* A block's dynamic shared memory: the scalars, a product's x, the vectors, and the offsets. */
struct Room {
    int pitch, x_at, vectors_at, offsets_at, bytes;
    bool has_basis;

    Room(const krylov &k, const Parts &parts, int limit_bytes) : pitch(parts.most_rows | 1)
    {
        const int size = static_cast<int>(spx_dtype_size(k.dtype));
        const int vectors = __builtin_popcount(k.used_vectors & ~(1U << VECTOR_BASIS));

        x_at = static_cast<int>(ceil_div(k.short_bytes, 16) * 16);
        vectors_at = x_at + parts.most_columns * size;
        offsets_at = vectors_at + vectors * pitch * size;
        has_basis = offsets_at + (k.restart * size + 4) * (pitch + 1) <= limit_bytes;
        offsets_at += has_basis ? static_cast<int>(k.restart) * pitch * size : 0;
        bytes = offsets_at + (pitch + 1) * static_cast<int>(sizeof(int));
    }
};

__device__ void copy_words(void *to, const void *from, size_t size_bytes)
{
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < size_bytes / sizeof(unsigned); i += blockDim.x)
        static_cast<unsigned *>(to)[i] = static_cast<const unsigned *>(from)[i];
}

/* A system's exchange has a letter for each row, then two sets of letters for sums. Those are taken in turn,
 * since nobody gets two sums ahead of a block that has yet to read. Every product is followed by a sum. */
template <class T>
class Post
{
  public:
    __device__ Post(const krylov &k, int64_t system, int part, unsigned exchanges)
        : rows_(reinterpret_cast<Letter<T> *>(k.exchange + system * k.exchange_bytes)), sums_(rows_ + k.rows),
          set_size_(MOST_PARTS * (static_cast<int>(k.restart) + MOST_SUMS)), parts_(k.parts), part_(part),
          exchanges_(exchanges)
    {
    }

    __device__ unsigned exchanges() const
    {
        return exchanges_;
    }

    /* For all threads. A halo takes the number of the sum that follows it. */
    __device__ void begin_sums()
    {
        exchanges_++;
    }

    __device__ void post_sum(int j, T x) const
    {
        Letter<T>::of(x, exchanges_).post(letters_of(j) + part_);
    }

    /* All parts' totals for COUNT sums, from number `first` on and `step` apart. For a whole warp. */
    template <int COUNT>
    __device__ void collect_sums(int first, int step, T *totals) const
    {
        constexpr int EACH = MOST_PARTS / WARP;
        const Letter<T> *from = letters_of(first) + lane_index();
        T parts[COUNT * EACH];

        await(
            exchanges_, [&](int i) { return i % EACH * WARP + lane_index() < parts_; },
            [&](int i) { return from + (i / EACH * step * MOST_PARTS + i % EACH * WARP); }, parts);
#pragma unroll
        for (int j = 0; j < COUNT; j++)
            totals[j] = Value<T>::warp_sum(BlockSums<T>::template tree_sum<EACH>(parts + j * EACH));
    }

    __device__ void post_row(int row, T x) const
    {
        Letter<T>::of(x, exchanges_ + 1).post(rows_ + row);
    }

    __device__ void collect_halo(const int32_t *rows, int count, T *out) const
    {
        constexpr int EACH = sizeof(T) == 16 ? 2 : 4;

#pragma unroll 1
        for (int first = threadIdx.x; first - lane_index() < count; first += EACH * blockDim.x) {
            const auto exists = [&](int i) { return first + i * static_cast<int>(blockDim.x) < count; };
            int32_t from[EACH];
            T got[EACH];

#pragma unroll
            for (int i = 0; i < EACH; i++)
                from[i] = exists(i) ? rows[first + i * blockDim.x] : 0;
            await(
                exchanges_ + 1, exists, [&](int i) { return rows_ + from[i]; }, got);
#pragma unroll
            for (int i = 0; i < EACH; i++)
                if (exists(i))
                    out[first + i * blockDim.x] = got[i];
        }
    }

  private:
    __device__ Letter<T> *letters_of(int j) const
    {
        return sums_ + (exchanges_ % 2 * set_size_ + j * MOST_PARTS);
    }

    /* Gives zero for those that do not exist. */
    template <int COUNT, class Exists, class Address>
    STEP void await(unsigned number, Exists exists, Address address, T (&out)[COUNT])
    {
        Letter<T> got[COUNT];
        unsigned differences;
        Patience patience;

#pragma unroll
        for (int i = 0; i < COUNT; i++)
            got[i] = Letter<T>::of(T{}, number);
        do {
            patience.spend();
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                if (exists(i))
                    got[i].fetch(address(i));
            differences = 0;
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                differences |= got[i].difference_from(number);
        } while (__any_sync(ALL_LANES, differences));
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            out[i] = got[i].content();
    }

    Letter<T> *rows_, *sums_;
    int set_size_, parts_, part_;
    unsigned exchanges_;
};

/* y = A x on a part's rows, all in shared memory but the entries, which stay in L1. */
template <class T>
class Product
{
    using V = Value<T>;

  public:
    __device__ Product(const T *values, const uint16_t *columns, const int *offsets, int rows)
        : values_(values), columns_(columns), offsets_(offsets), rows_(rows)
    {
        while (shift_ < 5 && rows > 0 &&
               (2 * LANE_ENTRIES * rows << shift_ < offsets[rows] || 2 * rows << shift_ <= blockDim.x) &&
               2 * rows << shift_ < offsets[rows])
            shift_++;
    }

    /* A row has a few lanes, or its whole warp if it is much longer than the usual. */
    __device__ void run(const T *x, T *y) const
    {
        const int lanes = 1 << shift_, member = threadIdx.x & (lanes - 1);

#pragma unroll 1
        for (int first = 0; first + (warp_index() * WARP >> shift_) < rows_; first += blockDim.x >> shift_) {
            const int row = first + static_cast<int>(threadIdx.x >> shift_);
            const int from = offsets_[min(row, rows_)], to = offsets_[min(row + 1, rows_)];
            const bool is_long = to - from > 8 * LANE_ENTRIES * lanes && lanes < WARP;
            T sum = V::warp_sum(add_entries(x, from + member, is_long ? 0 : to, lanes), lanes);

            for (unsigned heads = __ballot_sync(ALL_LANES, is_long && member == 0); heads;
                 heads &= heads - 1) {
                const int head = __ffs(heads) - 1;
                const T whole = V::warp_sum(add_entries(x, __shfl_sync(ALL_LANES, from, head) + lane_index(),
                                                        __shfl_sync(ALL_LANES, to, head), WARP));

                sum = V::choose(lane_index() == head, whole, sum);
            }
            if (member == 0 && row < rows_)
                y[row] = sum;
        }
    }

  private:
    __device__ T add_entries(const T *x, int first, int end, int stride) const
    {
        T sum{};

#pragma unroll 1
        for (; first < end; first += LANE_ENTRIES * stride) {
            T a[LANE_ENTRIES], b[LANE_ENTRIES];

#pragma unroll
            for (int i = 0; i < LANE_ENTRIES; i++) {
                const unsigned p = min(first + i * stride, end - 1);

                a[i] = values_[p];
                b[i] = x[columns_[p]];
            }
#pragma unroll
            for (int i = 0; i < LANE_ENTRIES; i++)
                if (first + i * stride < end)
                    sum = V::multiply_add(a[i], b[i], sum);
        }
        return sum;
    }

    const T *values_;
    const uint16_t *columns_;
    const int *offsets_;
    int rows_, shift_ = 0;
};

template <class T>
struct Block {
    const System<T> &s;
    Post<T> post;
    Product<T> product;
    T *x;
    const int32_t *halo_rows;
    int rows, halo;
    bool is_alone;

    /* False if the system has left the stage. */
    template <int ID>
    __device__ bool run(int stage)
    {
        using Own = Phase<T, ID>;
        T sums[MOST_SUMS];

        sums[0] = sums[1] = T{};
#pragma unroll 1
        for (int i = threadIdx.x; i < rows; i += blockDim.x)
            Own::run(s, i, sums);
        if constexpr (Own::SUMS == 0) {
            return true;
        } else {
            post.begin_sums();
            if constexpr (Own::SUMS == PROJECTS)
                project<ID>();
            else
                add_up<ID>(sums);
            __syncthreads();
            return s.standing->stage == stage;
        }
    }

    template <int ID>
    __device__ void add_up(T (&sums)[MOST_SUMS])
    {
        constexpr int COUNT = Phase<T, ID>::SUMS;

        BlockSums<T>::get().template gather<COUNT>(sums);
        if (warp_index() > 0)
            return;
        if (!is_alone) {
#pragma unroll
            for (int j = 0; j < COUNT; j++)
                if (lane_index() == 0)
                    post.post_sum(j, sums[j]);
            post.template collect_sums<COUNT>(0, 1, sums);
        }
        if (lane_index() == 0)
            Phase<T, ID>::end(s, sums);
    }

    template <int ID>
    __device__ void project()
    {
        const int count = Phases<T>::direction_count(&s), warps = warp_count();
        T *components = Phases<T>::components_of(&s, ID);

        __syncthreads();
        project_rows<T>(s, 0, rows, true, components);
        for (int j = warp_index(); j < count && lane_index() == 0 && !is_alone; j += warps)
            post.post_sum(j, components[j]);
        for (int j = warp_index(); j < count && !is_alone; j += 2 * warps) {
            const int step = j + warps < count ? warps : 0;
            T totals[2];

            post.template collect_sums<2>(j, step, totals);
            if (lane_index() == 0) {
                components[j] = totals[0];
                components[j + step] = totals[1];
            }
        }
        if (ID != PHASE_gmres_reproject)
            return;
        __syncthreads();
        if (threadIdx.x == 0)
            Phases<T>::gmres_rotate(&s);
    }

    __device__ void multiply(const T *from, T *to)
    {
#pragma unroll 1
        for (int i = threadIdx.x; i < rows; i += blockDim.x) {
            if (!is_alone)
                post.post_row(static_cast<int>(s.first_row) + i, from[i]);
            x[i] = from[i];
        }
        post.collect_halo(halo_rows, halo, x + rows);
        __syncthreads();
        product.run(x, to);
        __syncthreads();
    }

#define DO(name)                                                                                             \
    if (!run<PHASE_##name>(stage))                                                                           \
        return;
#define MULTIPLY(from, to) multiply(s.vectors[VECTOR_##from], s.vectors[VECTOR_##to]);
#define PRECONDITION(from, to, jacobi)                                                                       \
    if (s.k->pivots)                                                                                         \
        run<PHASE_##jacobi>(stage);
#define ROUTINE(name, ...)                                                                                   \
    if (stage == STAGE_##name) {                                                                             \
        __VA_ARGS__                                                                                          \
        return;                                                                                              \
    }

    template <int METHOD>
    __device__ void run_routine(int stage)
    {
        if constexpr (METHOD == SPX_CG) {
            CG_ROUTINES(ROUTINE)
        } else if constexpr (METHOD == SPX_BICGSTAB) {
            BICGSTAB_ROUTINES(ROUTINE)
        } else if constexpr (METHOD == SPX_GMRES) {
            GMRES_ROUTINES(ROUTINE)
        } else {
            MINRES_ROUTINES(ROUTINE)
        }
        COMMON_ROUTINES(ROUTINE)
    }
};

template <class Item>
__device__ Item *in_room(int offset_bytes)
{
    return reinterpret_cast<Item *>(shared_items<char>() + offset_bytes);
}

/* Where a vector is among those that the room has. */
__device__ int place_of(const krylov &k, int vector)
{
    if (!(k.used_vectors >> vector & 1))
        vector = vector == VECTOR_Y ? VECTOR_P : VECTOR_R;
    return __popc(k.used_vectors & ((1U << vector) - 1));
}

/* Between launches the vectors are in global memory. */
template <class T>
__device__ void move_vectors(const krylov &k, const Room &room, int64_t first, int rows, bool outwards)
{
#pragma unroll 1
    for (int v = 0; v < VECTOR_BASIS + (room.has_basis ? k.restart : 0); v++) {
        const int vector = min(v, VECTOR_BASIS);

        if (!(k.used_vectors >> vector & 1))
            continue;

        T *near = in_room<T>(room.vectors_at) + (place_of(k, vector) + v - vector) * room.pitch;
        T *far = static_cast<T *>(k.vectors[vector]) + (v - vector) * k.basis_stride + first;
        copy_words(outwards ? far : near, outwards ? near : far, rows * sizeof(T));
    }
}

template <class T>
__device__ System<T> part_of(System<T> s, const Room &room, standing *own, int first_row, bool is_first)
{
    s.first_row = first_row;
    s.standing = own;
    s.c = shared_items<typename Phases<T>::scalars>();
    s.details = is_first ? s.details : nullptr;
#pragma unroll
    for (int v = 0; v < VECTORS; v++)
        if (v != VECTOR_BASIS || room.has_basis)
            s.vectors[v] = in_room<T>(room.vectors_at) + place_of(*s.k, v) * room.pitch;
        else
            s.vectors[v] += first_row;
    s.basis_stride = room.has_basis ? room.pitch : s.basis_stride;
    return s;
}

template <class T, int METHOD>
__global__ void __maxnreg__(96)
    whole_kernel(const __grid_constant__ krylov k, const Parts parts, const Room room, int iterations)
{
    __shared__ standing own;
    const int part = blockIdx.x % k.parts;
    const PartBounds bounds = parts.bounds[part];
    const System<T> kept = Phases<T>::system_of(&k, blockIdx.x / k.parts);
    const System<T> s = part_of<T>(kept, room, &own, bounds.first_row, part == 0);
    const int64_t origin = k.a.offsets[bounds.first_row], first = s.index * k.stride + bounds.first_row;
    int *offsets = in_room<int>(room.offsets_at);

    if (kept.standing->stage == STAGE_DONE)
        return;
    if (kept.standing->stage != STAGE_LOAD)
        move_vectors<T>(k, room, first, bounds.rows, false);
    copy_words(&own, kept.standing, sizeof own);
    copy_words(s.c, kept.c, k.short_bytes);
    for (int i = threadIdx.x; i <= bounds.rows; i += blockDim.x)
        offsets[i] = static_cast<int>(k.a.offsets[bounds.first_row + i] - origin);
    if (threadIdx.x < MOST_SUMS * KRYLOV_THREADS / WARP)
        BlockSums<T>::get().of_warps[threadIdx.x % MOST_SUMS][threadIdx.x / MOST_SUMS] = T{};
    __syncthreads();

    Block<T> block{s,
                   {k, s.index, part, own.exchanges},
                   {static_cast<const T *>(k.values) + s.index * k.values_stride + origin,
                    parts.columns + origin, offsets, bounds.rows},
                   in_room<T>(room.x_at),
                   parts.halos + origin,
                   bounds.rows,
                   bounds.halo,
                   k.parts == 1};
    for (int stage; (stage = own.stage) != STAGE_DONE && (stage != STAGE_ITERATE || iterations-- > 0);)
        block.template run_routine<METHOD>(stage);
    __syncthreads();
    if (threadIdx.x == 0)
        own.exchanges = block.post.exchanges();
    __syncthreads();
    if (own.stage != STAGE_DONE)
        move_vectors<T>(k, room, first, bounds.rows, true);
    if (part == 0) {
        copy_words(kept.standing, &own, sizeof own);
        copy_words(kept.c, s.c, k.short_bytes);
    }
}

/* Leaves a quarter to L1 and to others' kernels. */
int room_limit(const context *context)
{
    return device_of(context).shared_memory_bytes * 3 / 4;
}

/* The parts of a system wait for each other, so none starts until there is room for all. */
template <auto Kernel>
spx_status launch_parts(context *context, krylov k, int iterations)
{
    Parts parts = *static_cast<const Parts *>(k.whole_plan);
    Room room(k, parts, room_limit(context));
    const int64_t wanted_warps = ceil_div(work_of(k.nnz, k.rows) / k.parts, WARP_WORK);
    const Grid grid{k.systems * k.parts,
                    static_cast<int>(std::clamp<int64_t>(wanted_warps, 1, KRYLOV_THREADS / WARP)) * WARP,
                    static_cast<size_t>(room.bytes)};
    void *arguments[] = {&k, &parts, &room, &iterations};

    if (k.parts == 1)
        return launch<Kernel>(context, grid, k, parts, room, iterations);
    CUDA_TRY(cudaLaunchCooperativeKernel(Kernel, static_cast<unsigned>(grid.blocks), grid.threads, arguments,
                                         grid.shared_bytes, queue_of(context)));
    return SPX_OK;
}

} // namespace

/* A system has one block if it is tiny, or one of many; else as many as give each a fair piece of work. */
spx_status cuda_divide_whole(context *context, pattern *a, krylov *k)
{
    constexpr int64_t TINY_WORK = 12288, FAIR_WORK = 2048, MOST_WORK = 40000; /* of a part */
    const int64_t chip = device_of(context).multiprocessors, work = work_of(a->nnz, a->rows);
    const int64_t fair = work < TINY_WORK ? 1 : std::min({work / FAIR_WORK, chip, int64_t{MOST_PARTS}});
    const int64_t count = fair * k->systems <= chip ? fair : 1;
    const Parts *parts;

    if (a->rows == 0 || a->rows > MOST_PARTED_ROWS ||
        work > count * MOST_WORK * (k->systems > chip / 2 ? 4 : 1))
        return SPX_OK;
    SPX_TRY(pattern_parts(context, a, static_cast<int>(count), &parts));
    if (Room(*k, *parts, room_limit(context)).bytes > room_limit(context))
        return SPX_OK;
    k->whole_plan = parts;
    k->parts = parts->count;
    k->exchange_bytes =
        count == 1 ? 0 : (a->rows + 2 * MOST_PARTS * krylov_most_sums(k)) * 2 * spx_dtype_size(k->dtype);
    return SPX_OK;
}

spx_status cuda_run_whole(context *context, const krylov *k, int iterations)
{
    return with_full_type(k->dtype, [&](auto tag) {
        using T = typename decltype(tag)::type;
        constexpr decltype(&launch_parts<whole_kernel<T, SPX_CG>>) launchers[] = {
            launch_parts<whole_kernel<T, SPX_CG>>, launch_parts<whole_kernel<T, SPX_BICGSTAB>>,
            launch_parts<whole_kernel<T, SPX_GMRES>>, launch_parts<whole_kernel<T, SPX_MINRES>>};

        return launchers[k->method](context, *k, iterations);
    });
}
