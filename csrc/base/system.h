/* Everything that the core asks of the operating system. */
#ifndef GS_BASE_SYSTEM_H
#define GS_BASE_SYSTEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The size of a cache line, and of the widest SIMD register. */
#define GS_ALIGNMENT 64

enum { GS_HUGE_PAGE = 2 << 20 };

/* The stack size of the core's threads, which is Linux's usual one. The default is only 512 KB on
 * macOS, and 128 KB with musl. */
enum { GS_THREAD_STACK = 8 << 20 };

#ifdef _WIN32
/* An SRWLOCK and a CONDITION_VARIABLE, without the macros of windows.h. */
typedef struct {
    void *state;
} gs_mutex, gs_condition;
#define GS_MUTEX_INITIALIZER                                                                       \
    { 0 }
#define GS_CONDITION_INITIALIZER                                                                   \
    { 0 }
#else
#include <pthread.h>
typedef pthread_mutex_t gs_mutex;
typedef pthread_cond_t gs_condition;
#define GS_MUTEX_INITIALIZER PTHREAD_MUTEX_INITIALIZER
#define GS_CONDITION_INITIALIZER PTHREAD_COND_INITIALIZER
#endif

void gs_mutex_init(gs_mutex *mutex);
void gs_lock(gs_mutex *mutex);
void gs_unlock(gs_mutex *mutex);

void gs_condition_init(gs_condition *condition);
void gs_condition_wait(gs_condition *condition, gs_mutex *mutex);
void gs_condition_wake_all(gs_condition *condition);

/* Starts a detached thread that receives no signals. */
bool gs_thread_start(void *(*run)(void *), void *argument);
void gs_thread_yield(void);
void gs_sleep(double seconds); /* `seconds` must be less than 1 */

/* Registers `reset` to run in the child after each fork. */
void gs_after_fork(void (*reset)(void));

/* Registers handlers to run before each fork, and after it in the parent and in the child. */
void gs_around_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

/* A monotonic clock. */
double gs_seconds(void);

/* The number of processors that this process may use: its affinity mask, capped by any container
 * quota. */
size_t gs_processor_count(void);
void gs_processor_name(char *name, size_t size);
uint64_t gs_physical_memory(void);

/* The bytes that could be allocated now without swapping, capped by any container's limit. */
uint64_t gs_available_memory(void);

/* Returns uninitialised memory aligned to GS_ALIGNMENT, or NULL on failure. On Linux, a large block
 * asks for huge pages. */
void *gs_aligned_allocate(size_t bytes);
void gs_aligned_free(void *memory);

/* Asks for huge pages in a range of memory, if it is large. They take far fewer faults to fill. */
void gs_prefer_huge_pages(void *memory, size_t bytes);

/* Lets the system reclaim these pages if memory runs short. Their contents are then lost. `memory`
 * must start on a page boundary. */
void gs_mark_pages_reclaimable(void *memory, size_t bytes);

/* Removes the whole pages in a range from this process's resident memory. The range must lie in a
 * shared mapping of a file, from which the pages are reloaded when they are next read. */
void gs_evict_mapped_pages(const void *memory, size_t bytes);

/* Load a shared library, and look up a symbol in one. Each returns NULL if `name` is not found.
 * Libraries are never closed, because drivers do not survive being unloaded. */
void *gs_library_open(const char *name);
void *gs_library_symbol(void *library, const char *name);

static inline void *gs_library_open_any(const char *const *names, size_t count) {
    void *library = NULL;
    for (size_t i = 0; !library && i < count; i++)
        library = gs_library_open(names[i]);
    return library;
}

/* Writes the path of the library that defines `symbol`, with '/' between folders, or "" if it is
 * unknown. On POSIX, symbolic links are resolved. */
void gs_library_path(const void *symbol, char *path, size_t size);

#endif
