/* libspx: sparse linear algebra on a GPU that many processes share, through the spxd daemon.
 *
 * Errors. Every call returns a status; spx_error_message() explains the calling thread's latest failure.
 * What can be checked without the data (kinds, types, shapes) fails at once and sends nothing. Other
 * failures surface at the next wait or download, so none is lost by not looking at a future. The library
 * never exits, prints or raises SIGPIPE.
 *
 * Order. Calls that take `done` only submit. A client's requests take effect in the order submitted, so a
 * chain needs no waiting in between. `done` may be NULL. Host buffers may be reused when a call returns.
 *
 * Outputs. Where *out is NULL, a new object is made, which the caller releases. Otherwise that object is
 * overwritten; a dense one must already have the result's type and shape. An output may also be an input.
 *
 * Threads. Any threads may share a client and its objects, but must not release or overwrite an object, or
 * destroy the client, while another thread is passing it to a call.
 *
 * Fork. A child's first call connects afresh. Opened and published objects reopen at the same version;
 * shared arrays and other inherited objects are SPX_ERR_STALE, and can only be released. */
#ifndef SPX_H
#define SPX_H

#include "spx_types.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct spx_client spx_client;
typedef struct spx_object spx_object; /* a sparse matrix or a dense array, resident in the daemon */

/* Names one request of one client. A plain value: it needs no release. */
typedef struct spx_future {
    uint64_t sequence;
} spx_future;

/* Connecting ********************************************************************************************/

/* All zeros are the defaults. */
typedef struct spx_config {
    const char
        *socket; /* else $SPX_SOCKET, else the system daemon, else a per-user one, started if need be */
    bool choose_device; /* take `device` and not the least loaded one */
    int device;
    bool no_start;    /* fail where no daemon runs */
    bool no_ring;     /* send frames through the socket and not through shared memory */
    bool no_polling;  /* sleep at once when waiting */
    bool no_fusion;   /* give every SpMV its own pass over the matrix */
    bool nonblocking; /* with too much in flight, return SPX_ERR_AGAIN and do not wait for room */

    const char *daemon_program; /* the spxd to start, unless $SPX_DAEMON is set; must outlive the client */
    bool failures_by_thread;    /* but for spx_client_wait, a wait reports no other thread's failures */

    /* Asked by a waiting thread every 50 ms. While it says yes, the call returns SPX_ERR_CANCELLED, and what
     * was submitted runs on. A signal then also ends spx_client_create's wait, with SPX_ERR_AGAIN. */
    bool (*is_interrupted)(void);
} spx_config;

/* `config` may be NULL. */
SPX_API spx_status spx_client_create(const spx_config *config, spx_client **out);

/* Disconnects, abandons what is pending, and frees the client's remaining objects. Takes NULL. */
SPX_API void spx_client_destroy(spx_client *client);

/* Drops the connection and makes a new one, as after SPX_ERR_DEVICE_LOST or SPX_ERR_CONNECTION. Objects fare
 * as in a forked child, and earlier futures are SPX_ERR_STALE. No other thread may be using the client. */
SPX_API spx_status spx_client_reconnect(spx_client *client);

/* Asks the daemon for its backend, devices, memory, and the ops and types that it serves. */
SPX_API spx_status spx_client_report(spx_client *client, spx_report *out);

/* Stops the daemon and waits until it has gone. Only for its own user and root. */
SPX_API spx_status spx_client_stop_daemon(spx_client *client);

/* Waiting ***********************************************************************************************/

/* Waits for everything submitted so far. Returns the first failure that no wait has returned yet. */
SPX_API spx_status spx_client_wait(spx_client *client);

/* Waits for one request, for ever if `timeout_ms` is negative. Returns its failure, else the first earlier
 * one that no wait has returned yet, or SPX_ERR_AGAIN when time runs out. Once over 1,024 later
 * requests have failed, the outcome may be forgotten, which is SPX_ERR_STALE. */
SPX_API spx_status spx_future_wait(spx_client *client, spx_future future, int timeout_ms);

/* Asks that a request fail with SPX_ERR_CANCELLED, unless it is too late. Wait to learn which. */
SPX_API spx_status spx_future_cancel(spx_client *client, spx_future future);

/* Later requests fail with SPX_ERR_DEADLINE unless done within `deadline_us` of arriving. 0 is no limit. */
SPX_API void spx_client_set_deadline(spx_client *client, int64_t deadline_us);

/* For an event loop: after spx_future_wait with timeout 0, or a submission, has returned SPX_ERR_AGAIN, this
 * descriptor becomes readable when it is worth trying again. The client owns it. */
SPX_API spx_status spx_client_descriptor(spx_client *client, int *out);

/* Objects ***********************************************************************************************/

/* Frees the handle, without waiting; the daemon keeps the contents while requests need them. Takes NULL. */
SPX_API void spx_object_release(spx_object *object);

/* Known at once, without waiting. Valid as long as the handle. */
SPX_API const spx_meta *spx_object_meta(const spx_object *object);

/* Waits for a sparse matrix and gives the number of its stored entries. */
SPX_API spx_status spx_object_nnz(spx_object *a, int64_t *out);

SPX_API spx_status spx_dense_upload(spx_client *client, spx_object **out, const spx_dense *host,
                                    spx_future *done);

/* Waits, and copies all of `x`, in its own type and order. `size_bytes` must be its size. */
SPX_API spx_status spx_dense_download(spx_object *x, void *data, size_t size_bytes);

/* Makes a zero-copy array of values, all zeros, whose elements lie at *data until it is released. Kernels
 * read and write it there, so leave it alone while requests that use it are pending. Waits. */
SPX_API spx_status spx_dense_create_shared(spx_client *client, spx_object **out, const spx_meta *meta,
                                           void **data);

/* Indices are checked on the device, so a bad one surfaces at the next wait, with its position. Every
 * element of a BSR or Blocked-ELL block, and of a diagonal, that lies inside the matrix is stored. */
SPX_API spx_status spx_sparse_upload(spx_client *client, spx_object **out, const spx_sparse *host,
                                     spx_future *done);

/* Waits, and downloads in the format, index_dtype, base and block size that `host` names, sorted. Sets the
 * other fields, with arrays that spx_sparse_fini frees. */
SPX_API spx_status spx_sparse_download(spx_object *a, spx_sparse *host);
SPX_API void spx_sparse_fini(spx_sparse *host);

/* A matrix from resident arrays, laid out as in spx_sparse: CSR, CSC or COO. */
SPX_API spx_status spx_assemble(spx_object **out, spx_format format, int64_t rows, int64_t cols, int base,
                                spx_object *row_index, spx_object *col_index, spx_object *values,
                                spx_future *done);

/* The stored values as a resident vector, in CSR or CSC order. Waits if a's nnz is not known yet. */
SPX_API spx_status spx_values(spx_object **out, spx_object *a, spx_format format, spx_future *done);

/* a's pattern and plans with new values. They come in the order of a's upload, duplicates and all, unless
 * `csr_order` is set or an op or a name gave `a`. After a fork or a reconnection, an upload's order is
 * SPX_ERR_STALE. Pass &a as `out` to update it. */
SPX_API spx_status spx_set_values(spx_object **out, spx_object *a, spx_object *values, bool csr_order,
                                  spx_future *done);

/* Publishing ********************************************************************************************/

typedef struct spx_publishing {
    spx_sharing sharing; /* a group is the publisher's primary one */
    bool is_volatile;    /* keep it on the device only: never stored, never evicted, gone at a restart */
} spx_publishing;

/* Gives a snapshot of `object` a name, replacing the user's earlier one atomically. Waits until it is on
 * disk. `options` may be NULL. */
SPX_API spx_status spx_publish(spx_object *object, const char *name, const spx_publishing *options);

/* Opens the newest snapshot under a name: the user's own, else one shared by root or the daemon's user.
 * "UID/name" opens what another user has shared. Waits. */
SPX_API spx_status spx_open(spx_client *client, spx_object **out, const char *name);

/* Opens exactly that version, or is SPX_ERR_STALE once it is replaced and nobody holds it. 0 is the newest.
 */
SPX_API spx_status spx_open_version(spx_client *client, spx_object **out, const char *name, uint64_t version);

/* The version that the object was opened or published as; 0 if there is none, or it was overwritten since. */
SPX_API uint64_t spx_object_version(spx_object *object);

/* Removes one of the user's names. Those who have it open keep their snapshot. Waits. */
SPX_API spx_status spx_remove(spx_client *client, const char *name);

/* What this user can open, under the names that open it. The caller frees *out with free(). Waits. */
SPX_API spx_status spx_list(spx_client *client, spx_listing **out, size_t *count);

/* Products. docs/ops.md gives every op's formula, shapes and types. *************************************/

/* A number, or a resident scalar of the operands' type. A NULL alpha is 1, and a NULL beta is 0. */
typedef struct spx_scalar {
    double re, im;
    spx_object *resident;
} spx_scalar;

#define SPX_NUMBER(value) (&(const spx_scalar){.re = (value)})
#define SPX_RESIDENT(object) (&(const spx_scalar){.resident = (object)})

/* All zeros, or NULL, give the plain product. An op refuses what it has no use for. */
typedef struct spx_product {
    const spx_scalar *alpha, *beta;
    spx_trans trans_a, trans_b;
    spx_object *values;    /* SpMV, SpMM: batch x nnz value sets, in CSR order, to use in place of A's own */
    spx_object *structure; /* SpGEMM: compute only at this matrix's positions, such as an earlier result's */
    bool vendor;           /* SpMV: call cuSPARSE, which keeps no second copy of the matrix */
} spx_product;

/* y = alpha op(A) x + beta y */
SPX_API spx_status spx_spmv(spx_object **y, spx_object *a, spx_object *x, const spx_product *options,
                            spx_future *done);

/* C = alpha op(A) op(B) + beta C, where one of A and B is sparse */
SPX_API spx_status spx_spmm(spx_object **c, spx_object *a, spx_object *b, const spx_product *options,
                            spx_future *done);

/* C = alpha op(A) op(B), all sparse */
SPX_API spx_status spx_spgemm(spx_object **c, spx_object *a, spx_object *b, const spx_product *options,
                              spx_future *done);

/* out = alpha op(U) op(V) + beta S, at S's positions */
SPX_API spx_status spx_sddmm(spx_object **out, spx_object *s, spx_object *u, spx_object *v,
                             const spx_product *options, spx_future *done);

/* Solves, in f32, f64, c64 and c128 *********************************************************************/

/* All zeros, or NULL: the lower triangle, with its diagonal. */
typedef struct spx_triangle {
    bool upper; /* which triangle of A, before `trans`; the other is ignored */
    bool unit;  /* take the diagonal as ones, whatever is stored */
    spx_trans trans;
} spx_triangle;

/* Solves op(T) x = b, for a vector b or for each column of a matrix. */
SPX_API spx_status spx_spsv(spx_object **x, spx_object *a, spx_object *b, const spx_triangle *options,
                            spx_future *done);

/* Incomplete factors of A + shift I. ILU(0) gives L and U combined on A's pattern; see spx_split_lu. IC(0)
 * reads A's lower triangle and gives the L of L L^H. After spx_set_values they reuse the pattern's analysis.
 */
SPX_API spx_status spx_ilu0(spx_object **lu, spx_object *a, double shift, spx_future *done);
SPX_API spx_status spx_ic0(spx_object **l, spx_object *a, double shift, spx_future *done);

/* A preconditioner for A + shift I. Of any kind, it is a sparse matrix that holds a combined factor, as from
 * spx_ilu0, so it is published and opened like any other. To refresh it, make it again into the same *m. */
SPX_API spx_status spx_precondition(spx_object **m, spx_object *a, spx_precond kind, double shift,
                                    spx_future *done);

/* All zeros, or NULL: CG from zero, without a preconditioner. */
typedef struct spx_solver {
    spx_method method;
    spx_precond precond; /* built from A, and kept for later solves with the same values */
    spx_object *m;       /* or one from spx_precondition */
    bool has_guess;      /* start from what *x holds */

    /* Done when |b - A x| <= max(rtol |b|, atol). If both are 0, rtol is 1e-8, or 1e-5 in f32 and c64. */
    double rtol, atol;
    int64_t maxiter; /* 0: ten times the rows. GMRES counts its inner steps. */
    int64_t restart; /* of GMRES, at most 128; 0: 30 */

    /* batch x nnz value sets, in CSR order, in place of A's own. Then b and x are batch x rows. */
    spx_object *values;

    /* If not NULL, one more output: row-major f64, systems x (3 + history). A row has the stop, the
     * iterations and the residual, then the estimated residual after 0, 1, ... iterations, then NaNs. */
    spx_object **details;
    int64_t history;

    bool progress; /* have the daemon report about ten times a second, for spx_object_outcome */
} spx_solver;

/* Solves A x = b, for a vector b or for each column of a matrix. Unless every system converges, the request
 * ends with SPX_ERR_NOT_CONVERGED, but its outputs are good and hold how far it came. */
SPX_API spx_status spx_solve(spx_object **x, spx_object *a, spx_object *b, const spx_solver *options,
                             spx_future *done);

/* Waits, as spx_future_wait does, for the latest solve into `x`. *out is set on SPX_OK and on
 * SPX_ERR_NOT_CONVERGED; on SPX_ERR_AGAIN it is the latest progress, with the stop SPX_RUNNING. */
SPX_API spx_status spx_object_outcome(spx_object *x, int timeout_ms, spx_outcome *out);

/* Element by element ************************************************************************************/

/* Both sparse (add and sub on the union of the patterns, mul and div on the intersection), or both dense,
 * broadcast as in NumPy. div also takes a sparse a and a scalar b. */
SPX_API spx_status spx_add(spx_object **out, spx_object *a, spx_object *b, spx_future *done);
SPX_API spx_status spx_sub(spx_object **out, spx_object *a, spx_object *b, spx_future *done);
SPX_API spx_status spx_mul(spx_object **out, spx_object *a, spx_object *b, spx_future *done);
SPX_API spx_status spx_div(spx_object **out, spx_object *a, spx_object *b, spx_future *done);

/* `function` of each stored value, with its parameters p and q. */
SPX_API spx_status spx_map(spx_object **out, spx_object *a, spx_function function, double p, double q,
                           spx_future *done);

/* out = alpha diag(rows) A diag(cols). Each of the three may be NULL. */
SPX_API spx_status spx_scale(spx_object **out, spx_object *a, const spx_scalar *alpha, spx_object *rows,
                             spx_object *cols, spx_future *done);

SPX_API spx_status spx_cast(spx_object **out, spx_object *a, spx_dtype dtype, spx_future *done);
SPX_API spx_status spx_copy(spx_object **out, spx_object *a, spx_future *done);

/* One result for each row, for each column, or overall. */
SPX_API spx_status spx_reduce(spx_object **out, spx_object *a, spx_reduction reduction, spx_axis axis,
                              spx_future *done);

/* Structure *********************************************************************************************/

SPX_API spx_status spx_transpose(spx_object **out, spx_object *a, bool conjugate, spx_future *done);

/* A sparse matrix's elements, or a dense one's, in the given order. */
SPX_API spx_status spx_to_dense(spx_object **out, spx_object *a, spx_order order, spx_future *done);

/* Both keep what is NaN or has a magnitude over `threshold`. */
SPX_API spx_status spx_to_sparse(spx_object **out, spx_object *a, double threshold, spx_future *done);
SPX_API spx_status spx_prune(spx_object **out, spx_object *a, double threshold, spx_future *done);

/* The k largest of each row, ties to the lower column. Sparse: a matrix of those entries, and `indices` is
 * NULL. Dense: their values, largest first, and their i64 columns. */
SPX_API spx_status spx_topk(spx_object **out, spx_object **indices, spx_object *a, int64_t k,
                            spx_future *done);

/* Entries with column - row <= k; with column - row >= k. */
SPX_API spx_status spx_tril(spx_object **out, spx_object *a, int64_t k, spx_future *done);
SPX_API spx_status spx_triu(spx_object **out, spx_object *a, int64_t k, spx_future *done);

/* A combined factor as L, with ones on its diagonal, and U. */
SPX_API spx_status spx_split_lu(spx_object **l, spx_object **u, spx_object *a, spx_future *done);

/* The elements with column - row = k, as a vector: zero where absent, and empty if k is outside A. */
SPX_API spx_status spx_diagonal(spx_object **out, spx_object *a, int64_t k, spx_future *done);

/* Where each A[i, i] lies among the values in CSR or CSC order, as i64; -1 where there is none. */
SPX_API spx_status spx_diagonal_positions(spx_object **out, spx_object *a, spx_format format,
                                          spx_future *done);

/* out[i, j] = A[rows[i], cols[j]]. NULL takes all; indices may repeat. */
SPX_API spx_status spx_select(spx_object **out, spx_object *a, spx_object *rows, spx_object *cols,
                              spx_future *done);

/* out[i] = A[rows[i], cols[i]], as a vector: zero where absent. */
SPX_API spx_status spx_pick(spx_object **out, spx_object *a, spx_object *rows, spx_object *cols,
                            spx_future *done);

/* A range along each of a's axes, of a sparse matrix or a dense array. */
SPX_API spx_status spx_slice(spx_object **out, spx_object *a, const spx_range *ranges, spx_future *done);

/* Sparse matrices one below the other (SPX_BY_ROW) or side by side (SPX_BY_COL). */
SPX_API spx_status spx_stack(spx_object **out, spx_object *const *parts, size_t count, spx_axis axis,
                             spx_future *done);

/* Dense arrays ******************************************************************************************/

/* A NULL value is 0. */
SPX_API spx_status spx_fill(spx_client *client, spx_object **out, const spx_meta *meta,
                            const spx_scalar *value, spx_future *done);

/* The same elements, in the order that they lie in memory, under another shape and order. */
SPX_API spx_status spx_reshape(spx_object **out, spx_object *x, const spx_meta *meta, spx_future *done);

/* y = alpha x + beta y */
SPX_API spx_status spx_axpby(spx_object **y, const spx_scalar *alpha, spx_object *x, const spx_scalar *beta,
                             spx_future *done);

/* Resident scalars: the sum of conj(x) y, and the 2-norm. */
SPX_API spx_status spx_dot(spx_object **out, spx_object *x, spx_object *y, spx_future *done);
SPX_API spx_status spx_norm(spx_object **out, spx_object *x, spx_future *done);

/* out[i] = x[indices[i]], for a vector's elements or a matrix's rows. */
SPX_API spx_status spx_gather(spx_object **out, spx_object *x, spx_object *indices, spx_future *done);

/* y[indices[i]] = x[i], likewise. Where an index repeats, the last one wins. */
SPX_API spx_status spx_scatter(spx_object *y, spx_object *x, spx_object *indices, spx_future *done);

/* Overwrites the part of y that spx_slice would give with x, which broadcasts as in NumPy. */
SPX_API spx_status spx_paste(spx_object *y, spx_object *x, const spx_range *ranges, spx_future *done);

/* Sets every element of that part to `value`, or to 0 if that is NULL. y does not hold integers. */
SPX_API spx_status spx_paste_value(spx_object *y, const spx_scalar *value, const spx_range *ranges,
                                   spx_future *done);

#ifdef __cplusplus
}
#endif
#endif
