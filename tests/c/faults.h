/* Fault injection, for a build of the extension that tools/check_hardening.py links with --wrap.
 * Each call that can fail is a site. Sites are numbered as they are reached, and those in a chosen
 * range fail. tests/binding/inject_faults.py drives the exported functions. */
#ifndef GS_TESTS_FAULTS_H
#define GS_TESTS_FAULTS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

/* Declares the two names that --wrap gives a function, and begins the stand-in. */
#define WRAP(result, name, ...)                                                                    \
    result __real_##name(__VA_ARGS__);                                                             \
    result __wrap_##name(__VA_ARGS__)

typedef enum { BLOCKS, CONTEXTS, QUEUES, BUFFERS, PROGRAMS, KERNELS, EVENTS, KINDS } resource;

enum { MAX_CALLERS = 24 };

typedef struct {
    int64_t first, last; /* the sites that fail, counting from 1; none while `last` is 0 */
    int64_t code;        /* what OpenCL then gives */
    _Atomic int64_t reached;
    _Atomic(const char *) site; /* the name of the one numbered `first` */
    _Atomic int64_t alive[KINDS];
    void *callers[MAX_CALLERS]; /* of that site, with NULL after the last */
    uint64_t *paths;            /* NULL, or room for a hash of each site's callers */
    int64_t room;
} fault_plan;

EXPORTED extern fault_plan faults;

/* Reaches a site. */
bool fails(const char *site);

/* Makes sites of Python's allocations during this thread's calls of the extension. */
EXPORTED void faults_watch_python(void);

/* Has each OpenCL device soon pass a milestone, and make its second queue and its checks anew. */
EXPORTED void faults_rewind_devices(void);

#endif
