/* The commands about published names, and about the daemon itself. */
#include "client/cli/handlers.h"
#include "client/cli/report.h"
#include "protocol/codec.h"
#include "protocol/error.h"

#include <stdlib.h>
#include <string.h>

spx_status run_put(struct job *job)
{
    return job_publish(job, job->in[0], job->values[FLAG_NAME].text);
}

spx_status run_get(struct job *job)
{
    *job_result(job) = job->in[0];
    return SPX_OK;
}

spx_status run_rm(struct job *job)
{
    SPX_TRY(job_connect(job));
    return spx_remove(job->client, bare_name(job->values[FLAG_NAME].text));
}

static json_t *listing_json(const spx_listing *item)
{
    const spx_meta *meta = &item->meta;

    /* clang-format off */
    return json_pack("{so so ss so sI sI sI sI ss sb sb}",
        "name", report_string(item->name),
        "kind", report_kind(meta),
        "dtype", spx_dtype_name(meta->dtype),
        "shape", report_shape(meta),
        "nnz", meta->kind == SPX_SPARSE ? (json_int_t)item->nnz : meta_elements(meta),
        "size_bytes", (json_int_t)item->size_bytes,
        "version", (json_int_t)item->version,
        "owner", (json_int_t)item->owner,
        "sharing", option_record.fields[OPTION_SHARING].choices[item->sharing],
        "volatile", item->is_volatile,
        "resident", item->resident);
    /* clang-format on */
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const spx_listing *)a)->name, ((const spx_listing *)b)->name);
}

spx_status run_ls(struct job *job)
{
    spx_listing *items = NULL;
    size_t count = 0;

    SPX_TRY(job_connect(job));
    SPX_TRY(spx_list(job->client, &items, &count));
    if (count > 1)
        qsort(items, count, sizeof *items, compare_names);

    json_t *rows = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(rows, listing_json(&items[i]));
    free(items);
    return report_print(rows, job_has(job, FLAG_JSON));
}

static json_t *devices_json(const spx_report *report)
{
    json_t *rows = json_array();

    for (uint64_t i = 0; i < report->device_count; i++) {
        const spx_device_report *device = &report->devices[i];

        /* clang-format off */
        json_array_append_new(rows, json_pack("{sI so sI sI sI sI sI sI sI}",
            "device", (json_int_t)i,
            "name", report_string(device->name),
            "limit_bytes", (json_int_t)device->limit_bytes,
            "used_bytes", (json_int_t)device->used_bytes,
            "free_bytes", (json_int_t)device->free_bytes,
            "plan_bytes", (json_int_t)device->plan_bytes,
            "connections", (json_int_t)device->connections,
            "jobs", (json_int_t)device->jobs,
            "launches", (json_int_t)device->launches));
        /* clang-format on */
    }
    return rows;
}

static json_t *ops_json(const spx_report *report)
{
    json_t *rows = json_array();

    for (uint64_t i = 0; i < report->op_count; i++) {
        const spx_op_report *op = &report->ops[i];
        json_t *dtypes = json_array();

        for (int dtype = 0; dtype < SPX_DTYPES; dtype++)
            if (op->dtypes >> dtype & 1)
                json_array_append_new(dtypes, json_string(spx_dtype_name(dtype)));
        json_array_append_new(rows, json_pack("{so sI sI so}", "name", report_string(op->name), "requests",
                                              (json_int_t)op->requests, "failures", (json_int_t)op->failures,
                                              "dtypes", dtypes));
    }
    return rows;
}

spx_status run_status(struct job *job)
{
    const bool as_json = job_has(job, FLAG_JSON);
    spx_report report;

    SPX_TRY(job_connect(job));
    SPX_TRY(spx_client_report(job->client, &report));
    /* clang-format off */
    return report_print(json_pack("{so so so sI sI sI sI so so*}",
        "backend", report_string(report.backend),
        "version", report_string(report.version),
        "socket", report_string(report.socket),
        "pid", (json_int_t)report.pid,
        "uptime_seconds", (json_int_t)report.uptime_s,
        "connections", (json_int_t)report.connections,
        "pinned_bytes", (json_int_t)report.pinned_bytes,
        "devices", devices_json(&report),
        "ops", as_json || job_has(job, FLAG_OPS) ? ops_json(&report) : NULL), as_json);
    /* clang-format on */
}

spx_status run_stop(struct job *job)
{
    SPX_TRY(job_connect(job));
    return spx_client_stop_daemon(job->client);
}
