/* What a name means to a user. A plain name is the user's own, or else one that root or the daemon's user
 * has shared. Other users' are "UID/name", so that nobody can plant an object under a name that others use.
 */
#include "daemon/connection.h"
#include "daemon/store.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

enum { MOST_NAME_BYTES = 240 }; /* leaves room for "UID/" in a listing */

/* Where the name starts in "UID/name"; 0 in a plain one. */
static size_t prefix_length(const char *name)
{
    const size_t digits = strspn(name, "0123456789");

    return digits > 0 && name[digits] == '/' ? digits + 1 : 0;
}

spx_status store_check_name(const char *name)
{
    char printable[MOST_NAME_BYTES + 1];

    if (!*name || strlen(name) > MOST_NAME_BYTES)
        return spx_fail(SPX_ERR_INVALID, "a name has 1 to %d bytes", MOST_NAME_BYTES);
    memcpy(printable, name, strlen(name) + 1);
    spx_make_printable(printable);
    if (strcmp(printable, name) != 0)
        return spx_fail(SPX_ERR_INVALID, "a name must be printable UTF-8, unlike \"%s\"", printable);
    if (prefix_length(name) > 0)
        return spx_fail(SPX_ERR_DENIED, "\"%s\" has the form of another user's name, which you can only open",
                        name);
    return SPX_OK;
}

static bool may_open(const struct peer *peer, const struct snapshot *snapshot)
{
    bool is_in_group = peer->gid == snapshot->group;

    for (size_t g = 0; g < peer->group_count; g++)
        is_in_group |= peer->groups[g] == snapshot->group;
    return snapshot->listing.owner == peer->uid || snapshot->listing.sharing == SPX_SHARE_EVERYONE ||
           (snapshot->listing.sharing == SPX_SHARE_GROUP && is_in_group);
}

/* How well a plain name fits an owner's snapshot: 0 for not at all. */
static int plain_rank(const struct peer *peer, uint64_t owner)
{
    return owner == peer->uid ? 3 : owner == 0 ? 2 : owner == geteuid();
}

/* Under the list lock. *other is one that the name would open with its owner's prefix. */
static struct snapshot *look_up(struct store *store, const struct peer *peer, const char *name,
                                uint64_t version, const struct snapshot **other)
{
    const size_t prefix = prefix_length(name);
    struct snapshot *snapshot, *best = NULL;
    int best_rank = 0;

    DL_FOREACH (store->snapshots, snapshot) {
        const uint64_t owner = snapshot->listing.owner;

        if (!(version ? snapshot->listing.version == version : snapshot->is_named) ||
            strcmp(snapshot->listing.name, name + prefix) != 0 || !may_open(peer, snapshot))
            continue;

        const int rank = prefix ? owner == strtoull(name, NULL, 10) : plain_rank(peer, owner);
        *other = snapshot;
        best = rank > best_rank ? snapshot : best;
        best_rank = SPX_MAX_OF(rank, best_rank);
    }
    return best;
}

spx_status store_find(struct store *store, const struct peer *peer, const char *name, uint64_t version,
                      struct snapshot **out)
{
    const struct snapshot *other = NULL;
    spx_status status = SPX_OK;

    pthread_mutex_lock(&store->list_lock);
    struct snapshot *snapshot = look_up(store, peer, name, version, &other);
    if (snapshot && refcount_try_up(&snapshot->source.refs))
        *out = snapshot;
    else if (version)
        status = spx_fail(SPX_ERR_STALE, "version %" PRIu64 " of \"%s\" is gone; open the name afresh",
                          version, name);
    else if (other)
        status =
            spx_fail(SPX_ERR_NOT_FOUND, "nothing is named \"%s\", but another user shares \"%" PRIu64 "/%s\"",
                     name, other->listing.owner, other->listing.name);
    else
        status = spx_fail(SPX_ERR_NOT_FOUND, "nothing is named \"%s\"; spx-cli ls lists the names", name);
    pthread_mutex_unlock(&store->list_lock);
    return status;
}

/* Under the list lock. */
static spx_listing describe(struct store *store, const struct peer *peer, int device,
                            const struct snapshot *snapshot)
{
    const uint64_t owner = snapshot->listing.owner;
    const struct snapshot *other;
    spx_listing listing = snapshot->listing;

    listing.resident = snapshot_is_resident(snapshot, device);
    if (owner != peer->uid &&
        (!plain_rank(peer, owner) || look_up(store, peer, listing.name, 0, &other) != snapshot))
        snprintf(listing.name, sizeof listing.name, "%u/%.240s", (unsigned)owner, snapshot->listing.name);
    return listing;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const spx_listing *)a)->name, ((const spx_listing *)b)->name);
}

spx_status store_list(struct store *store, const struct peer *peer, int device, spx_listing **out,
                      size_t *count)
{
    const struct snapshot *snapshot;
    size_t most;

    pthread_mutex_lock(&store->list_lock);
    DL_COUNT(store->snapshots, snapshot, most);
    *count = 0;
    if ((*out = calloc(most + 1, sizeof **out)))
        DL_FOREACH (store->snapshots, snapshot)
            if (snapshot->is_named && may_open(peer, snapshot))
                (*out)[(*count)++] = describe(store, peer, device, snapshot);
    pthread_mutex_unlock(&store->list_lock);
    if (!*out)
        return fail_host_memory();
    qsort(*out, *count, sizeof **out, by_name);
    return SPX_OK;
}

bool store_has_volatile(struct store *store)
{
    const struct snapshot *snapshot;
    bool found = false;

    pthread_mutex_lock(&store->list_lock);
    DL_FOREACH (store->snapshots, snapshot)
        found |= snapshot->is_named && snapshot->listing.is_volatile;
    pthread_mutex_unlock(&store->list_lock);
    return found;
}
