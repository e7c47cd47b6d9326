/* Fault injection, for a build of the extension that tools/check_hardening.py links with --wrap.
 *
 * Each call that can fail is a site. Sites are numbered in the order that they are reached, and
 * those in a chosen range fail. tests/binding/inject_faults.py drives the exported functions.
 */
#ifndef GS_TESTS_FAULTS_H
#define GS_TESTS_FAULTS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

/* Declares the two names that --wrap gives a function, and begins the wrapper's definition. */
#define WRAP(result, name, ...)                                                                    \
    result __real_##name(__VA_ARGS__);                                                             \
    result __wrap_##name(__VA_ARGS__)

typedef enum { BLOCKS, CONTEXTS, QUEUES, BUFFERS, PROGRAMS, KERNELS, EVENTS, KINDS } resource;

enum { MAX_CALLERS = 24 };

typedef struct {
    int64_t first, last; /* the sites that fail, counting from 1; none while `last` is 0 */
    int64_t code;        /* the error code of a failing OpenCL call */
    _Atomic int64_t reached;
    _Atomic(const char *) site; /* the name of site number `first` */
    _Atomic int64_t alive[KINDS];
    void *callers[MAX_CALLERS]; /* that site's backtrace, ending with NULL */
    uint64_t *paths; /* NULL, or an array that receives a hash of each site's backtrace */
    int64_t path_capacity;
} fault_plan;

EXPORTED extern fault_plan faults;

/* Counts one site, and returns whether it must fail. */
bool fails(const char *site);

/* Makes a site of each Python allocation during this thread's calls of the extension. */
EXPORTED void faults_watch_python(void);

/* Resets each OpenCL device, so that it soon reaches a milestone, recreates its upload queue, and
 * repeats its first-use checks. */
EXPORTED void faults_rewind_devices(void);

#endif
