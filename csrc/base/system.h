/* Everything that the core asks of the operating system. */
#ifndef GS_BASE_SYSTEM_H
#define GS_BASE_SYSTEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A cache line, and the widest SIMD register. */
#define GS_ALIGNMENT 64

enum { GS_HUGE_PAGE = 2 << 20 };

/* Linux's usual size. macOS would give a thread 512 KB, and musl 128 KB. */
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
void gs_sleep(double seconds); /* less than one */

/* Registers `reset` to run in the child after each fork. */
void gs_after_fork(void (*reset)(void));

/* Registers what is to run before each fork, and after it on either side. */
void gs_around_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

/* A monotonic clock. */
double gs_seconds(void);

/* The processors that this process may use: its affinity, within any container quota. */
size_t gs_processor_count(void);
void gs_processor_name(char *name, size_t size);
uint64_t gs_physical_memory(void);

/* What could be allocated now without swapping, or any container's whole limit if that is less. */
uint64_t gs_available_memory(void);

/* Uninitialised, aligned to GS_ALIGNMENT, and on huge pages when large. NULL on failure. */
void *gs_aligned_allocate(size_t bytes);
void gs_aligned_free(void *memory);

/* Lets the system take whole pages back if it runs short. Their contents are then lost. */
void gs_offer_pages(void *memory, size_t bytes);

/* Stops counting the whole pages of a range as this process's. It must lie in a shared mapping of a
 * file, from which they come back when they are next read. */
void gs_forget_mapped_pages(const void *memory, size_t bytes);

/* Libraries stay loaded: drivers do not survive being unloaded. Both give NULL when absent. */
void *gs_library_open(const char *name);
void *gs_library_symbol(void *library, const char *name);

static inline void *gs_library_open_any(const char *const *names, size_t count) {
    void *library = NULL;
    for (size_t i = 0; !library && i < count; i++)
        library = gs_library_open(names[i]);
    return library;
}

/* The file that a symbol came from, with '/' between folders. Empty if that is not known. POSIX's
 * links are followed. */
void gs_library_path(const void *symbol, char *path, size_t size);

#endif
