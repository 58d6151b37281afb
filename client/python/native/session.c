/* The process's connection, and how a call leaves Python for libspx and comes back. */
#include "client/python/native/core.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

static struct session *current;
static _Thread_local PyThreadState *waiting; /* this thread's, during a call that may be interrupted */

/* Only the main thread runs signal handlers. Another would not even get the GIL back at shutdown. */
static bool is_interrupted(void)
{
    PyThreadState *thread = waiting;

    if (!thread || gettid() != getpid())
        return false;
    PyEval_RestoreThread(thread);

    const bool has_raised = PyErr_Occurred() || PyErr_CheckSignals() < 0;
    PyEval_SaveThread();
    return has_raised;
}

struct session *session_current(uint64_t number)
{
    return current && current->number == number ? current : NULL;
}

void session_unref(struct session *session)
{
    if (!session || --session->refs > 0)
        return;

    PyThreadState *thread = PyEval_SaveThread();
    spx_client_destroy(session->client);
    PyEval_RestoreThread(thread);
    free(session);
}

void visit_abandon(struct visit *visit)
{
    while (visit->held_count > 0)
        handle_unref(visit->held[--visit->held_count]);
    session_unref(visit->session);
    visit->session = NULL;
}

spx_object *visit_hold(struct visit *visit, PyObject *resident)
{
    struct handle *handle = resident_handle(resident);

    if (!handle) {
        visit_abandon(visit);
        return NULL;
    }
    handle->refs++;
    visit->held[visit->held_count++] = handle;
    return handle->object;
}

static spx_status check_current(const struct visit *visit)
{
    for (size_t i = 0; i < visit->held_count; i++)
        if (!session_current(visit->held[i]->session_number))
            return spx_fail(SPX_ERR_STALE, "an operand belongs to a connection that has ended; "
                                           "refresh() it if it is published, or else make it again");
    return current ? SPX_OK : spx_fail(SPX_ERR_CONNECTION, "spx has been disconnected");
}

bool visit_join(struct visit *visit)
{
    const spx_status status = check_current(visit);

    if (status != SPX_OK) {
        raise_status(status);
        visit_abandon(visit);
        return false;
    }
    visit->session = current;
    current->refs++;
    return true;
}

bool visit_begin(struct visit *visit)
{
    if (!visit->session && !visit_join(visit))
        return false;
    visit->outer = waiting;
    waiting = visit->thread = PyEval_SaveThread();
    return true;
}

static PyObject *adopt(const struct visit *visit, spx_object *object)
{
    struct handle *handle = PyErr_Occurred() ? NULL : malloc(sizeof *handle);

    if (!handle) {
        spx_object_release(object);
        return PyErr_Occurred() ? NULL : PyErr_NoMemory();
    }
    *handle =
        (struct handle){1, visit->session->number, object, object->meta, visit->done, visit->is_product};
    return resident_wrap(handle);
}

static PyObject *adopt_results(const struct visit *visit)
{
    if (!visit->made[0])
        return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);

    PyObject *first = adopt(visit, visit->made[0]);
    return visit->made[1] ? Py_BuildValue("(NN)", first, adopt(visit, visit->made[1])) : first;
}

PyObject *visit_end(struct visit *visit, spx_status status)
{
    PyEval_RestoreThread(visit->thread);
    waiting = visit->outer;
    if (status != SPX_OK)
        raise_status(status);

    PyObject *results = adopt_results(visit);
    visit_abandon(visit);
    return results;
}

spx_status await_request(spx_client *client, spx_future future)
{
    pthread_mutex_lock(&client->lock);

    spx_status status = SPX_OK;
    if (future.sequence > client->inherited && (status = client_settle(client, future.sequence)) == SPX_OK)
        status = client_outcome(client, future.sequence);
    return client_unlock(client, status);
}

/* Hangs up at once, so that the daemon frees everything and other threads stop waiting. */
static void retire(struct session *session)
{
    PyThreadState *thread = PyEval_SaveThread();

    pthread_mutex_lock(&session->client->lock);
    shutdown(session->client->channel.socket, SHUT_RDWR);
    pthread_mutex_unlock(&session->client->lock);
    PyEval_RestoreThread(thread);
    session_unref(session);
}

static PyObject *disconnect(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none))
{
    struct session *session = current;

    current = NULL;
    if (session)
        retire(session);
    Py_RETURN_NONE;
}

static spx_status create_client(const spx_config *config, spx_client **out)
{
    spx_status status;

    do {
        PyThreadState *thread = PyEval_SaveThread();

        status = spx_client_create(config, out);
        PyEval_RestoreThread(thread);
    } while (status == SPX_ERR_AGAIN && PyErr_CheckSignals() == 0);
    return status;
}

/* Where threads race, the first to have connected wins. */
static PyObject *connect_once(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    static uint64_t sessions;
    static char *program;
    spx_config config = {.failures_by_thread = true, .is_interrupted = is_interrupted};
    const char *packaged;
    spx_client *client;

    if (!PyArg_ParseTuple(arguments, "yiy", &config.socket, &config.device, &packaged))
        return NULL;
    if (*packaged && !program)
        program = strdup(packaged);
    config.socket = *config.socket ? config.socket : NULL;
    config.choose_device = config.device >= 0;
    config.daemon_program = program;

    const spx_status status = create_client(&config, &client);
    if (status != SPX_OK)
        return raise_status(status);

    struct session *session = calloc(1, sizeof *session);
    if (!session) {
        spx_client_destroy(client);
        return PyErr_NoMemory();
    }

    const bool started = client->started;
    session->client = client;
    session->refs = 1;
    session->number = ++sessions;
    if (current)
        session_unref(session);
    else
        current = session;
    return PyBool_FromLong(started);
}

/* In a forked child, this is what connects afresh. */
static bool is_alive(spx_client *client)
{
    struct pollfd watch = {.events = POLLRDHUP};

    return spx_client_descriptor(client, &watch.fd) == SPX_OK && poll(&watch, 1, 0) <= 0;
}

static PyObject *check_connection(PyObject *module, PyObject *Py_UNUSED(none))
{
    struct visit visit = {0};

    if (!current)
        Py_RETURN_FALSE;
    if (!visit_begin(&visit))
        return NULL;

    const uint64_t number = visit.session->number;
    const bool has_ended = !is_alive(visit.session->client);
    Py_XDECREF(visit_end(&visit, SPX_OK));
    if (has_ended && session_current(number))
        Py_XDECREF(disconnect(module, NULL));
    return PyErr_Occurred() ? NULL : PyBool_FromLong(current != NULL);
}

static PyObject *synchronize(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none))
{
    struct visit visit = {0};

    if (!current)
        Py_RETURN_NONE;
    return visit_begin(&visit) ? visit_end(&visit, spx_client_wait(visit.session->client)) : NULL;
}

static PyObject *report(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none))
{
    struct visit visit = {0};
    spx_report report;

    if (!visit_begin(&visit))
        return NULL;
    Py_XDECREF(visit_end(&visit, spx_client_report(visit.session->client, &report)));
    if (PyErr_Occurred())
        return NULL;
    return Py_BuildValue("(NN)", PyUnicode_DecodeFSDefault(report.socket),
                         record_to_dict(&report_record, &report));
}

PyMethodDef session_functions[] = {
    {"connect", connect_once, METH_VARARGS},
    {"disconnect", disconnect, METH_NOARGS},
    {"check_connection", check_connection, METH_NOARGS},
    {"synchronize", synchronize, METH_NOARGS,
     "synchronize()\n--\n\nWaits for all that this process has submitted, and raises its first unseen "
     "failure."},
    {"report", report, METH_NOARGS},
    {0},
};
