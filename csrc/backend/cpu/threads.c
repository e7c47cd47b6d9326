#include "backend/cpu/threads.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/size.h"
#include "base/system.h"

enum { MAX_THREADS = 1024 };

/* A sampler posts a job every few microseconds, and waking a sleeper takes about fifty. */
static const double spin_seconds = 200e-6;

typedef struct {
    gs_task *task;
    void *context;
    size_t count;
    atomic_size_t next;
} job;

static struct {
    atomic_size_t size;
    atomic_bool taken; /* by the caller whose job is running; guards `started` */
    size_t started;
    atomic_size_t named; /* workers that have taken their index */
    _Atomic(job *) current;
    atomic_uint posted;
    atomic_size_t inside; /* workers that may be reading `current` */
    atomic_size_t asleep;
    gs_mutex lock;
    gs_condition wake;
} pool = {.size = 1, .lock = GS_MUTEX_INITIALIZER, .wake = GS_CONDITION_INITIALIZER};

static void wait_for_post(unsigned seen) {
    double deadline = gs_seconds() + spin_seconds;
    while (pool.posted == seen && gs_seconds() < deadline)
        gs_thread_yield();
    if (pool.posted != seen)
        return;
    gs_lock(&pool.lock);
    pool.asleep++;
    while (pool.posted == seen)
        gs_condition_wait(&pool.wake, &pool.lock);
    pool.asleep--;
    gs_unlock(&pool.lock);
}

static bool run_next(job *work, size_t worker) {
    size_t task = work->next++;
    if (task >= work->count)
        return false;
    work->task(work->context, task, worker);
    return true;
}

static void *serve(void *unused) {
    (void)unused;
    size_t worker = ++pool.named;
    for (;;) {
        unsigned seen = pool.posted;
        pool.inside++;
        job *work = pool.current;
        while (work && run_next(work, worker))
            continue;
        pool.inside--;
        wait_for_post(seen);
    }
    return NULL;
}

static void post(job *work) {
    /* If the system refuses a thread, the others do its share. */
    while (pool.started + 1 < pool.size && gs_thread_start(serve, NULL))
        pool.started++;
    pool.current = work;
    pool.posted++;
    if (pool.asleep) {
        gs_lock(&pool.lock);
        gs_condition_wake_all(&pool.wake);
        gs_unlock(&pool.lock);
    }
}

/* Waits only for workers that joined, never for one that is still waking. */
static void withdraw(void) {
    pool.current = NULL;
    while (pool.inside)
        gs_thread_yield();
    pool.taken = false;
}

gs_status gs_parallel(size_t count, gs_task *task, void *context, gs_call *call) {
    job work = {task, context, count, 0};
    bool shared = count > 1 && pool.size > 1 && !atomic_exchange(&pool.taken, true);
    if (shared)
        post(&work);
    gs_status status = GS_OK;
    while (status == GS_OK && run_next(&work, 0))
        status = gs_poll(call);
    work.next = count;
    if (shared)
        withdraw();
    return status;
}

typedef struct {
    size_t count, each;
    gs_step *step;
    void *context;
} stepping;

static void take_steps(void *context, size_t task, size_t worker) {
    const stepping *s = context;
    for (size_t step = task * s->each; step < gs_min((task + 1) * s->each, s->count); step++)
        s->step(s->context, step, worker);
}

gs_status gs_parallel_steps(size_t count, size_t each, gs_step *step, void *context,
                            gs_call *call) {
    return gs_parallel(gs_divide_up(count, each), take_steps,
                       &(stepping){count, each, step, context}, call);
}

/* A child has none of its parent's threads. */
static void forget_workers(void) {
    pool.started = 0;
    pool.named = 0;
    pool.current = NULL;
    pool.inside = 0;
    pool.asleep = 0;
    pool.taken = false;
    gs_mutex_init(&pool.lock);
    gs_condition_init(&pool.wake);
}

__attribute__((constructor)) static void watch_forks(void) {
    gs_after_fork(forget_workers);
}

gs_status gs_threads_configure(gs_call *call) {
    size_t size = gs_min(gs_processor_count(), MAX_THREADS);
    const char *own = getenv("GPUSTAT_NUM_THREADS"), *shared = getenv("OMP_NUM_THREADS");
    if (own && *own) {
        char *rest;
        long asked = strtol(own, &rest, 10);
        if (*rest || asked < 1 || asked > MAX_THREADS)
            return GS_FAIL(call, GS_ERROR_VALUE,
                           "GPUSTAT_NUM_THREADS must be a whole number from 1 to %d, not '%s'",
                           MAX_THREADS, own);
        size = (size_t)asked;
    } else if (shared) {
        /* It may be a list, one entry per level of nesting. OpenMP too ignores a bad value. */
        long asked = strtol(shared, NULL, 10);
        if (asked > 0)
            size = gs_min(size, (size_t)asked);
    }
    pool.size = size;
    return GS_OK;
}

size_t gs_thread_count(void) {
    return pool.size;
}
