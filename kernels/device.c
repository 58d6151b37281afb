/* Choosing a backend, and opening its devices. */
#include "kernels/device.h"

#include "protocol/error.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#define USE_THE_CPU "; pass --backend cpu, or set SPX_BACKEND=cpu, to run on the CPU"

static bool gpu_is_present(void)
{
    return access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0;
}

/* The module is found through the program's run path, and brings in the CUDA libraries. */
static spx_status load_cuda(const struct backend **out, int *devices)
{
    if (!SPX_HAS_CUDA)
        return spx_fail(SPX_ERR_UNSUPPORTED, "this spxd was built without the CUDA Toolkit");

    void *module = dlopen("libspx-cuda.so", RTLD_NOW);
    const struct backend *(*entry)(void) = module ? dlsym(module, "spx_cuda_backend") : NULL;
    if (!entry)
        return spx_fail(SPX_ERR_UNSUPPORTED, "%s", dlerror());
    *out = entry();
    return (*out)->count_devices(devices);
}

spx_status backend_load(const char *name, const struct backend **out)
{
    const bool automatic = strcmp(name, "auto") == 0;
    int devices = 0;

    if (!automatic && strcmp(name, "cuda") != 0 && strcmp(name, "cpu") != 0)
        return spx_fail(SPX_ERR_INVALID, "the backend must be auto, cuda or cpu, not \"%s\"", name);
    if (automatic ? gpu_is_present() : strcmp(name, "cuda") == 0) {
        const spx_status status = load_cuda(out, &devices);

        if (status != SPX_OK)
            return spx_fail(status, "CUDA will not start: %s" USE_THE_CPU, spx_error_message());
        if (devices == 0 && !automatic)
            return spx_fail(SPX_ERR_NOT_FOUND, "CUDA finds no GPU" USE_THE_CPU);
    }
    if (devices == 0)
        *out = &cpu_backend;
    return SPX_OK;
}

spx_status device_open(struct device *device, struct memory_policy policy)
{
    const spx_status status = device->backend->open(device);

    if (status != SPX_OK)
        return spx_fail(status, "device %d will not start: %s" USE_THE_CPU, device->ordinal,
                        spx_error_message());
    allocator_init(&device->allocator, device, policy);
    return SPX_OK;
}

void device_close(struct device *device)
{
    allocator_fini(&device->allocator);
    device->backend->close(device);
}
