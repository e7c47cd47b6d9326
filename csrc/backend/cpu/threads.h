/* A persistent pool of threads. The calling thread is one of them. */
#ifndef GS_BACKEND_CPU_THREADS_H
#define GS_BACKEND_CPU_THREADS_H

#include <stddef.h>

#include "base/call.h"

/* Sizes the pool: GPUSTAT_NUM_THREADS, or else the usable processors, within OMP_NUM_THREADS.
 * Until this has succeeded the pool has one thread. */
gs_status gs_threads_configure(gs_call *call);

size_t gs_thread_count(void);

/* `worker` is below gs_thread_count(), and no two tasks of one job run with it at once. */
typedef void gs_task(void *context, size_t task, size_t worker);

/* Runs tasks 0 to count - 1 in any order, polling `call` between them, so each should take well
 * under a tenth of a second. For repeatable results, neither the split into tasks nor the order of
 * any sum may depend on the worker or on the number of threads. While another job has the pool,
 * this one runs on the calling thread alone. */
gs_status gs_parallel(size_t count, gs_task *task, void *context, gs_call *call);

/* The same for many short steps, of which each task takes `each` in a row. */
typedef void gs_step(void *context, size_t step, size_t worker);
gs_status gs_parallel_steps(size_t count, size_t each, gs_step *step, void *context, gs_call *call);

#endif
