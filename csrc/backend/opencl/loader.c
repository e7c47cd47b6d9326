/* Opens the OpenCL library at run time, and fills the table of its entry points. */
#include "backend/opencl/loader.h"

#include <string.h>

#include "base/size.h"
#include "base/system.h"

typedef cl_int list_function(cl_uint, cl_platform_id *, cl_uint *);

#if defined(_WIN32)
static const char *const loader_names[] = {"OpenCL.dll"};
#elif defined(__APPLE__)
static const char *const loader_names[] = {"/System/Library/Frameworks/OpenCL.framework/OpenCL"};
#else
static const char *const loader_names[] = {"libOpenCL.so.1", "libOpenCL.so"};
#endif

#define ENTRY_POINT(slot, result, name, ...) {#name, (slot), offsetof(gs_cl_api, name)},
static const struct {
    const char *name;
    size_t slot, offset;
} entry_points[] = {GS_CL_FUNCTIONS(ENTRY_POINT)};

static void set_entry(gs_cl_api *api, size_t entry, void *address) {
    memcpy((char *)api + entry_points[entry].offset, &address, sizeof address);
}

static void list_platforms(list_function *list, gs_cl_platforms *platforms) {
    cl_uint count = 0;
    /* The loader returns an error code if there are no platforms. */
    platforms->code = list(GS_CL_MAX_PLATFORMS, platforms->ids, &count);
    platforms->count = platforms->code == CL_SUCCESS ? gs_min(count, GS_CL_MAX_PLATFORMS) : 0;
}

bool gs_cl_registered_platforms(gs_cl_platforms *platforms) {
    void *library = gs_library_open_any(loader_names, GS_COUNT(loader_names));
    if (!library)
        return false;
    for (size_t i = 0; i < GS_COUNT(entry_points); i++) {
        void *address = gs_library_symbol(library, entry_points[i].name);
        if (!address)
            return false;
        set_entry(&platforms->api, i, address);
    }
    list_platforms(platforms->api.clGetPlatformIDs, platforms);
    return true;
}

bool gs_cl_nvidia_platforms(gs_cl_platforms *platforms) {
    void *library = gs_library_open("libnvidia-opencl.so.1");
    if (!library)
        return false;
    void *(*find)(const char *) =
        (void *(*)(const char *))gs_library_symbol(library, "clGetExtensionFunctionAddress");
    list_function *list = find ? (list_function *)find("clIcdGetPlatformIDsKHR") : NULL;
    if (!list)
        return false;
    list_platforms(list, platforms);
    if (platforms->count == 0)
        return false;
    /* By the cl_khr_icd extension, a handle's first word points at its driver's dispatch table. */
    void *const *dispatch = *(void *const *const *)platforms->ids[0];
    for (size_t i = 0; i < GS_COUNT(entry_points); i++)
        set_entry(&platforms->api, i, dispatch[entry_points[i].slot]);
    return true;
}
