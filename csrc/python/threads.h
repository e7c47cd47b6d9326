/* Tracks the Python threads that are inside the core, so that the process can exit safely.
 *
 * A finalising interpreter terminates any other thread that asks for the GIL, wherever it is. The C
 * library then runs the destructors of the drivers and of BLAS. Either would crash work in
 * progress. The core polls for interrupts, and a poll normally takes the GIL. So when the exit
 * begins, polls stop asking for the GIL. Once Python has finalised, they interrupt the work, and
 * the exit waits until no thread is in the core and the devices are idle.
 */
#ifndef GS_PYTHON_THREADS_H
#define GS_PYTHON_THREADS_H

#include "python/binding.h"

/* Every release of the GIL must use this pair. At exit, the thread may be terminated inside
 * gs_py_leave_core. */
PyThreadState *gs_py_enter_core(void);
void gs_py_leave_core(PyThreadState *thread);

/* A poll, for use between gs_py_enter_core and gs_py_leave_core. It runs the signal handlers, and
 * returns whether the work must stop. */
bool gs_py_must_stop(PyThreadState *thread);

/* Registers the exit handlers. Call it at import. Returns false with an exception on failure. */
bool gs_py_watch_exit(void);

#endif
