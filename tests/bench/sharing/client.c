/* One client process of a crowd, on spx or on cuSPARSE. */
#include "tests/bench/peer/peer.h"
#include "tests/bench/sharing/crowd.h"
#include "tests/bench/sharing/stencil.h"

enum { WARMING_BURSTS = 3 };

struct client {
    const struct gathering *gathering;
    enum neighbour neighbour;
    struct stencil stencil;
    double *y; /* on the host */
    struct peer_spmv *peer;
    spx_client *connection;
    spx_object *a, *x, *outputs[MAX_IN_FLIGHT];
};

static spx_status upload_matrix(struct client *client, const struct csr *a)
{
    const spx_sparse view = csr_view(a);

    return spx_sparse_upload(client->connection, &client->a, &view, NULL);
}

static spx_status share_vectors(struct client *client)
{
    const spx_meta meta = dense_meta(&client->stencil.x);
    void *x, *y;

    SPX_TRY(spx_dense_create_shared(client->connection, &client->x, &meta, &x));
    SPX_TRY(spx_dense_create_shared(client->connection, client->outputs, &meta, &y));
    memcpy(x, client->stencil.x.data, meta_bytes(&meta));
    client->y = y;
    return SPX_OK;
}

static spx_status connect_to_spx(struct client *client)
{
    const struct gathering *gathering = client->gathering;
    const struct crowd *crowd = gathering->crowd;
    const spx_config config = {gathering->daemon->socket, .choose_device = true, .no_start = true,
                               .no_ring = gathering->way == SPX_SOCKET, .no_polling = crowd->sleeps};

    SPX_TRY(spx_client_create(&config, &client->connection));
    if (client->neighbour)
        return upload_matrix(client, gathering->load);
    SPX_TRY(crowd->published ? spx_open(client->connection, &client->a, PUBLISHED_NAME)
                             : upload_matrix(client, &client->stencil.a));
    return crowd->through_host ? share_vectors(client)
                               : spx_dense_upload(client->connection, &client->x, &client->stencil.x, NULL);
}

static spx_status start_peer(struct client *client)
{
    const struct gathering *gathering = client->gathering;
    const struct peer_spmv_options options = {
        gathering->crowd->in_flight, gathering->way == CUSPARSE_SLICED_ELL, gathering->crowd->through_host,
        gathering->way == CUSPARSE_UNDER_MPS};

    return peer_spmv_create(&client->stencil.a, &client->stencil.x, &options, &client->peer);
}

static spx_status poison(struct client *client)
{
    const struct crowd *crowd = client->gathering->crowd;
    const spx_dense nans = {SPX_F64, SPX_ROW_MAJOR, 1, {crowd->rows}, client->y};

    memset(client->y, 0xff, (size_t)crowd->rows * sizeof *client->y);
    if (client->peer)
        return peer_spmv_poison(client->peer);
    for (int i = 0; i < crowd->in_flight && !crowd->through_host; i++)
        SPX_TRY(spx_dense_upload(client->connection, &client->outputs[i], &nans, NULL));
    return spx_client_wait(client->connection);
}

spx_status client_create(const struct gathering *gathering, int number, struct client **out)
{
    static struct client client;
    const struct crowd *crowd = gathering->crowd;

    client = (struct client){gathering, number == crowd->clients ? crowd->neighbour : NO_NEIGHBOUR};
    stencil_init(&client.stencil, crowd->rows, crowd->published ? 0 : number, number);
    SPX_TRY(gathering->way >= CUSPARSE_ALG1 ? start_peer(&client) : connect_to_spx(&client));
    if (!client.y)
        client.y = array_create(crowd->rows, sizeof *client.y);
    for (int i = 0; i < WARMING_BURSTS; i++)
        SPX_TRY(client_burst(&client));
    *out = &client;
    return client.neighbour ? SPX_OK : poison(&client);
}

static spx_status submit(struct client *client, int output)
{
    if (client->peer)
        return peer_spmv_submit(client->peer, output);
    if (client->neighbour == LOOPS_SPGEMM)
        return spx_spgemm(client->outputs, client->a, client->a, NULL, NULL);
    if (client->neighbour == LOOPS_UPLOADS)
        return upload_matrix(client, client->gathering->load);
    return spx_spmv(&client->outputs[output], client->a, client->x, NULL, NULL);
}

spx_status client_burst(struct client *client)
{
    for (int i = 0; i < client->gathering->crowd->in_flight; i++)
        SPX_TRY(submit(client, i));
    return client->peer ? peer_spmv_wait(client->peer) : spx_client_wait(client->connection);
}

spx_status client_check(struct client *client)
{
    const struct crowd *crowd = client->gathering->crowd;

    for (int i = 0; i < crowd->in_flight && !client->neighbour; i++) {
        if (client->peer)
            SPX_TRY(peer_spmv_download(client->peer, i, client->y));
        else if (!crowd->through_host)
            SPX_TRY(
                spx_dense_download(client->outputs[i], client->y, (size_t)crowd->rows * sizeof *client->y));
        SPX_TRY(check_dense(&client->stencil.expected, SPX_F64, SPX_ROW_MAJOR, client->y));
    }
    return SPX_OK;
}
