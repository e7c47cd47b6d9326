/* Python's threads inside the core, and what becomes of them at exit.
 *
 * An interpreter that is finalising ends any other thread that asks for the GIL, wherever it is,
 * and then the C library runs the destructors of the drivers and of BLAS. Both would crash work in
 * progress. So the exit first stops the polls from asking for the GIL. Later it has them stop the
 * work, and waits until the core is empty and the devices are idle. */
#ifndef GS_PYTHON_THREADS_H
#define GS_PYTHON_THREADS_H

#include "python/binding.h"

/* Every release of the GIL goes through these. The thread may end in the second. */
PyThreadState *gs_py_enter_core(void);
void gs_py_leave_core(PyThreadState *thread);

/* For a poll, between those two: runs the signal handlers, and says whether to stop. */
bool gs_py_must_stop(PyThreadState *thread);

/* Call at import. False means an exception. */
bool gs_py_watch_exit(void);

#endif
