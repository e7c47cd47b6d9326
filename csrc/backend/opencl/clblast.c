/* Loads CLBlast at run time, corrects its tuning parameters, and calls its GEMM. */
#include "backend/opencl/clblast.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/opencl/context.h"
#include "base/size.h"

enum { ROW_MAJOR = 101, NO_TRANSPOSE = 111, TRANSPOSED = 112 };

#if defined(_WIN32)
static const char *const system_names[] = {"clblast.dll", "libclblast.dll"};
#elif defined(__APPLE__)
static const char *const system_names[] = {"libclblast.1.dylib",
                                           "/opt/homebrew/lib/libclblast.1.dylib",
                                           "/usr/local/lib/libclblast.1.dylib"};
#else
static const char *const system_names[] = {"libclblast.so.1"};
#endif

#define GEMM(real)                                                                                 \
    int, int, int, size_t, size_t, size_t, real, cl_mem, size_t, size_t, cl_mem, size_t, size_t,   \
        real, cl_mem, size_t, size_t, cl_command_queue *, cl_event *, cl_mem
typedef int scratch_function(int, int, int, size_t, size_t, size_t, size_t, size_t, size_t, size_t,
                             size_t, size_t, cl_command_queue *, size_t *);

static struct {
    int (*sgemm)(GEMM(float));
    int (*dgemm)(GEMM(double));
    scratch_function *scratch[2];
    int (*override)(cl_device_id, const char *, int, size_t, const char *const *, const size_t *);
    bool searched, is_loaded, is_old;
    char description[256];
} library;

/* Held during every call of CLBlast, because its caches are not thread-safe before 1.6.1. */
static gs_mutex lock = GS_MUTEX_INITIALIZER;

static bool find_functions(void *handle) {
    *(void **)&library.sgemm = gs_library_symbol(handle, "CLBlastSgemmWithTempBuffer");
    *(void **)&library.dgemm = gs_library_symbol(handle, "CLBlastDgemmWithTempBuffer");
    *(void **)&library.scratch[0] = gs_library_symbol(handle, "CLBlastDGemmTempBufferSize");
    *(void **)&library.scratch[1] = gs_library_symbol(handle, "CLBlastSGemmTempBufferSize");
    *(void **)&library.override = gs_library_symbol(handle, "CLBlastOverrideParameters");
    return library.sgemm && library.dgemm && library.scratch[0] && library.scratch[1] &&
           library.override;
}

/* CLBlast has no function that reports its version, so read it from the file name:
 * libclblast.so.1.6.3, or libclblast.1.6.3.dylib. */
static void read_version(void) {
    char path[4096];
    gs_library_path(*(void **)&library.sgemm, path, sizeof path);
    char *name = strrchr(path, '/'), *next = strchr(name ? name : path, '.');
    if (next && strncmp(next, ".so.", 4) == 0)
        next += 3;
    unsigned long version[3] = {0};
    int count = 0;
    for (; next && *next == '.' && isdigit((unsigned char)next[1]) && count < 3; count++)
        version[count] = strtoul(next + 1, &next, 10);
    library.is_old = count < 3 || version[0] * 10000 + version[1] * 100 + version[2] < 10603;
    snprintf(library.description, sizeof library.description,
             count < 3 ? "of unknown version" : "%lu.%lu.%lu", version[0], version[1], version[2]);
}

/* Opens the copy of CLBlast in the wheel. GS_BUNDLED_CLBLAST is its path relative to the
 * extension's folder. The extension is not linked to CLBlast, which requires an OpenCL loader,
 * because the extension must work without a loader. */
static void *open_bundled(void) {
#ifdef GS_BUNDLED_CLBLAST
    char path[4096];
    gs_library_path(&library, path, sizeof path - sizeof GS_BUNDLED_CLBLAST);
    char *slash = strrchr(path, '/');
    if (slash) {
        memcpy(slash + 1, GS_BUNDLED_CLBLAST, sizeof GS_BUNDLED_CLBLAST);
        return gs_library_open(path);
    }
#endif
    return NULL;
}

static void *open_default(void) {
    void *handle = open_bundled();
    return handle ? handle : gs_library_open_any(system_names, GS_COUNT(system_names));
}

static void search(void) {
    const char *requested = getenv("GPUSTAT_CLBLAST");
    bool is_requested = requested && *requested;
    const char *name = is_requested ? requested : system_names[0];
    bool is_off = strcmp(name, "off") == 0;
    void *handle = is_off ? NULL : is_requested ? gs_library_open(name) : open_default();
    library.is_loaded = handle && find_functions(handle);
    if (library.is_loaded)
        read_version();
    else
        snprintf(library.description, sizeof library.description,
                 is_off   ? "GPUSTAT_CLBLAST is %s"
                 : handle ? "%.200s is not CLBlast 1.4 or later"
                          : "%.200s could not be loaded",
                 name);
    library.searched = true;
}

bool gs_clblast_find(const char **description) {
    gs_lock(&lock);
    if (!library.searched)
        search();
    gs_unlock(&lock);
    *description = library.description;
    return library.is_loaded;
}

static gs_status check(gs_device *device, int code, const char *doing, gs_call *call) {
    return gs_cl_check(device->opencl, code, doing, call);
}

/* Before 1.6.3, CLBlast's tuning database has parameters that give wrong results with the kernel
 * variant GEMMK = 1. No version has parameters for NVIDIA's compute capability 9.0 or later. */
gs_status gs_clblast_tune(gs_device *device, bool single, gs_call *call) {
    static const char *const names[] = {"GEMMK", "KREG",  "KWG", "KWI", "MDIMA", "MDIMC",
                                        "NDIMB", "NDIMC", "MWG", "NWG", "SA",    "SB",
                                        "STRM",  "STRN",  "VWM", "VWN"};
    static const size_t large_tiles[] = {0, 1, 16, 2, 16, 16, 16, 16, 128, 128, 1, 1, 1, 1, 4, 4};
    static const size_t small_tiles[] = {0, 1, 16, 2, 16, 16, 16, 16, 64, 64, 1, 1, 1, 1, 2, 2};
    gs_cl_device *opencl = device->opencl;
    GS_TRY(gs_cl_ready(opencl, call));
    bool is_untuned = opencl->capability >= 90;
    int precision = single ? 32 : 64;
    gs_lock(&lock);
    /* Only large products use CLBlast. Make it use its large-product kernel at every size, so that
     * the small test product in linalg/opencl/gemm_dispatch.c tests that kernel. */
    int code = library.override(opencl->id, "GemmRoutine", precision, 1,
                                (const char *const[]){"XGEMM_MIN_INDIRECT_SIZE"}, &(size_t){0});
    if (code == 0 && (library.is_old || is_untuned))
        code = library.override(opencl->id, "Xgemm", precision, GS_COUNT(names), names,
                                opencl->capability >= 70 && (single || is_untuned) ? large_tiles
                                                                                   : small_tiles);
    gs_unlock(&lock);
    return check(device, code, "tuning CLBlast", call);
}

#define SHAPE(p)                                                                                   \
    ROW_MAJOR, (p)->left.is_transposed ? TRANSPOSED : NO_TRANSPOSE,                                \
        (p)->right.is_transposed ? TRANSPOSED : NO_TRANSPOSE, (p)->rows, (p)->columns, (p)->depth
#define OFFSET_AND_PITCH(matrix) (matrix).offset, (matrix).pitch
#define OPERANDS(p, real)                                                                          \
    (real)(p)->alpha, (p)->left.buffer->handle, OFFSET_AND_PITCH((p)->left),                       \
        (p)->right.buffer->handle, OFFSET_AND_PITCH((p)->right), (real)(p)->beta,                  \
        (p)->target.buffer->handle, OFFSET_AND_PITCH((p)->target)

gs_status gs_clblast_multiply(gs_device *device, const gs_clblast_product *p, gs_call *call) {
    cl_command_queue queue = device->opencl->queue;
    size_t bytes = 0;
    gs_lock(&lock);
    int code =
        library.scratch[p->single](SHAPE(p), OFFSET_AND_PITCH(p->left), OFFSET_AND_PITCH(p->right),
                                   OFFSET_AND_PITCH(p->target), &queue, &bytes);
    gs_unlock(&lock);
    GS_TRY(check(device, code, "asking CLBlast for its scratch", call));
    gs_buffer scratch;
    GS_TRY(gs_buffer_allocate(&scratch, device, bytes, call));
    gs_lock(&lock);
    code = p->single ? library.sgemm(SHAPE(p), OPERANDS(p, float), &queue, NULL, scratch.handle)
                     : library.dgemm(SHAPE(p), OPERANDS(p, double), &queue, NULL, scratch.handle);
    gs_unlock(&lock);
    gs_buffer_release(&scratch);
    return check(device, code, "running CLBlast's product", call);
}
