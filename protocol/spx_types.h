/* The vocabulary shared by libspx, the wire protocol and the kernels. Installed beside spx.h. */
#ifndef SPX_TYPES_H
#define SPX_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SPX_API __attribute__((visibility("default")))

#define SPX_MAX_DIMENSION INT32_MAX /* rows or columns of a sparse matrix */
#define SPX_MAX_NDIM 3
#define SPX_MAX_NAME_BYTES 255
#define SPX_MAX_RESTART 128

typedef enum spx_status {
    SPX_OK,
    SPX_ERR_INVALID,     /* an argument or option that makes no sense */
    SPX_ERR_SHAPE,       /* dimensions that do not fit together */
    SPX_ERR_TYPE,        /* a wrong or mixed type, or dense where sparse is needed */
    SPX_ERR_INDEX,       /* an index or offset out of range */
    SPX_ERR_NOT_FOUND,   /* an unknown id, name or device */
    SPX_ERR_UNSUPPORTED, /* a combination that this backend does not serve */
    SPX_ERR_LIMIT,       /* past a fixed limit */
    SPX_ERR_QUOTA,       /* past the user's share of memory */
    SPX_ERR_NO_MEMORY,
    SPX_ERR_DENIED,
    SPX_ERR_CANCELLED,
    SPX_ERR_DEADLINE,
    SPX_ERR_AGAIN,  /* not yet: too much in flight, or a wait timed out */
    SPX_ERR_STALE,  /* a handle that did not survive a fork, or a version that is gone */
    SPX_ERR_IO,     /* the operating system refused a file operation */
    SPX_ERR_FORMAT, /* a file's contents are broken */
    SPX_ERR_PROTOCOL,
    SPX_ERR_CONNECTION,
    SPX_ERR_DEVICE_LOST,
    SPX_ERR_PIVOT,         /* a zero, missing or negative diagonal entry in a solve or a factorisation */
    SPX_ERR_NOT_CONVERGED, /* an iterative solve stopped short; its x is still there */
    SPX_ERR_INTERNAL,
} spx_status;

/* Six value types (complex ones are interleaved pairs), then the two types of indices and counts. */
typedef enum spx_dtype { SPX_F32, SPX_F64, SPX_C64, SPX_C128, SPX_F16, SPX_BF16, SPX_I32, SPX_I64 } spx_dtype;

typedef enum spx_kind { SPX_NONE, SPX_DENSE, SPX_SPARSE } spx_kind;
typedef enum spx_order { SPX_ROW_MAJOR, SPX_COL_MAJOR } spx_order;
typedef enum spx_trans { SPX_PLAIN, SPX_TRANSPOSE, SPX_CONJ_TRANSPOSE } spx_trans;
typedef enum spx_format { SPX_CSR, SPX_CSC, SPX_COO, SPX_BSR, SPX_BLOCKED_ELL, SPX_DIA } spx_format;
typedef enum spx_axis { SPX_OVERALL, SPX_BY_ROW, SPX_BY_COL } spx_axis;
typedef enum spx_sharing { SPX_SHARE_USER, SPX_SHARE_GROUP, SPX_SHARE_EVERYONE } spx_sharing;

typedef enum spx_function {
    SPX_ABS,
    SPX_SQRT,
    SPX_POWER, /* x to the p */
    SPX_LOG1P,
    SPX_EXPM1,
    SPX_CLIP, /* into [p, q] */
    SPX_CONJ,
    SPX_LT, /* comparisons with p give 1 or 0 */
    SPX_LE,
    SPX_GT,
    SPX_GE,
    SPX_EQ,
    SPX_NE,
} spx_function;

typedef enum spx_reduction {
    SPX_SUM,
    SPX_COUNT, /* sparse: stored entries; dense: elements that are not zero */
    SPX_MAX,   /* absent entries count as zeros */
    SPX_MIN,
    SPX_NORM1,
    SPX_NORM2,
    SPX_NORM_INF,
    SPX_COUNT_NONZERO, /* as SPX_COUNT, but without a sparse matrix's stored zeros */
} spx_reduction;

typedef enum spx_method { SPX_CG, SPX_BICGSTAB, SPX_GMRES, SPX_MINRES } spx_method;
typedef enum spx_precond { SPX_NO_PRECOND, SPX_JACOBI, SPX_ILU0, SPX_IC0 } spx_precond;

/* Why an iterative solve stopped. */
typedef enum spx_stop {
    SPX_CONVERGED,
    SPX_MAXITER,
    SPX_STAGNATED,  /* the true residual no longer falls: the tolerance is out of this type's reach */
    SPX_BREAKDOWN,  /* the recurrence would divide by zero */
    SPX_INDEFINITE, /* CG needs a definite matrix; MINRES, a definite preconditioner */
    SPX_NOT_FINITE,
    SPX_RUNNING,
} spx_stop;

/* Of one system or several: the highest stop, the most iterations and the largest residual. */
typedef struct spx_outcome {
    spx_stop stop;
    uint64_t iterations;
    double residual; /* |b - A x| / |b|, worked out from x; while running, the recurrence's estimate */
    uint64_t systems, converged;
} spx_outcome;

/* What an object is, without its contents. A dense array is a scalar (ndim 0), a vector, a matrix, or a
 * batch of matrices; `order` lays out the last two dimensions. A sparse matrix has ndim 2. */
typedef struct spx_meta {
    spx_kind kind;
    spx_dtype dtype;
    spx_order order;
    int ndim;
    int64_t shape[SPX_MAX_NDIM];
} spx_meta;

/* The places start, start + step and so on, along one axis. The step may be negative. With a step of 0 and a
 * count of 1, a dense array loses the axis. */
typedef struct spx_range {
    int64_t start, count, step;
} spx_range;

/* A dense array in the caller's memory, without gaps. */
typedef struct spx_dense {
    spx_dtype dtype;
    spx_order order;
    int ndim;
    int64_t shape[SPX_MAX_NDIM];
    void *data;
} spx_dense;

/* A sparse matrix in the caller's memory. Entries may come in any order; duplicates are summed.
 *
 *   format       count                row_index                 col_index                    values
 *   CSR          entries              rows + 1 offsets          count columns                count
 *   CSC          entries              count rows                cols + 1 offsets             count
 *   COO          entries              count rows                count columns                count
 *   BSR          blocks               block rows + 1 offsets    count block columns          count blocks
 *   Blocked-ELL  blocks a block row   unused                    block rows x count; an       see below
 *                                                               index under `base` pads
 *   DIA          diagonals            unused                    count offsets (col - row)    count x cols
 *
 * BSR blocks are row-major. Blocked-ELL values are a row-major rows x (count * block_cols) array. DIA
 * keeps A[j - offset, j] at [diagonal, j], as SciPy does. */
typedef struct spx_sparse {
    spx_format format;
    spx_dtype dtype;
    spx_dtype index_dtype; /* SPX_I32 or SPX_I64 */
    int base;              /* 0 or 1 */
    int64_t rows, cols, count;
    int64_t block_rows, block_cols; /* of one block */
    void *row_index, *col_index, *values;
} spx_sparse;

#define SPX_MAX_DEVICES 16
#define SPX_MAX_OPS 64

typedef struct spx_device_report {
    char name[128];
    uint64_t limit_bytes, used_bytes, free_bytes;
    uint64_t plan_bytes; /* the part of used_bytes that is dropped when memory runs short */
    uint64_t connections;
    uint64_t jobs, launches; /* so far; their ratio is the mean size of a group */
} spx_device_report;

typedef struct spx_op_report {
    char name[24];
    uint64_t dtypes; /* bit d is set where the backend serves spx_dtype d */
    uint64_t requests, failures;
} spx_op_report;

typedef struct spx_report {
    char version[16];
    char backend[8];  /* "cuda" or "cpu" */
    char socket[108]; /* as this client reached it */
    char state_dir[1024];
    uint64_t pid, uptime_s, connections, pinned_bytes;
    uint64_t device;                                 /* this client's */
    uint64_t max_frame_bytes, max_in_flight, max_id; /* of a connection */
    uint64_t device_count, op_count;
    spx_device_report devices[SPX_MAX_DEVICES];
    spx_op_report ops[SPX_MAX_OPS];
    bool started; /* this client started the daemon */
} spx_report;

/* A published object. */
typedef struct spx_listing {
    char name[SPX_MAX_NAME_BYTES + 1];
    spx_meta meta;
    uint64_t nnz, size_bytes, version, owner;
    spx_sharing sharing;
    bool is_volatile, resident;
} spx_listing;

/* The message of the calling thread's latest failure. Valid until the thread's next call into spx. */
SPX_API const char *spx_error_message(void);

/* A status's stable name, as on the wire: "shape", "device_lost". */
SPX_API const char *spx_status_name(spx_status status);

/* As on the wire: "converged", "not_finite". */
SPX_API const char *spx_stop_name(spx_stop stop);

SPX_API const char *spx_dtype_name(spx_dtype dtype);
SPX_API size_t spx_dtype_size(spx_dtype dtype);

#ifdef __cplusplus
}
#endif
#endif
