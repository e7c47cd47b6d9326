/* The functions of system.h for Windows. */
#include "base/system.h"

#include <malloc.h>
#include <process.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include "base/size.h"

enum { PAGE = 4096 };

_Static_assert(sizeof(gs_mutex) == sizeof(SRWLOCK), "a gs_mutex stands for an SRWLOCK");
_Static_assert(sizeof(gs_condition) == sizeof(CONDITION_VARIABLE), "and likewise a gs_condition");

void gs_mutex_init(gs_mutex *mutex) {
    InitializeSRWLock((SRWLOCK *)mutex);
}

void gs_lock(gs_mutex *mutex) {
    AcquireSRWLockExclusive((SRWLOCK *)mutex);
}

void gs_unlock(gs_mutex *mutex) {
    ReleaseSRWLockExclusive((SRWLOCK *)mutex);
}

void gs_condition_init(gs_condition *condition) {
    InitializeConditionVariable((CONDITION_VARIABLE *)condition);
}

void gs_condition_wait(gs_condition *condition, gs_mutex *mutex) {
    SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex, INFINITE, 0);
}

void gs_condition_wake_all(gs_condition *condition) {
    WakeAllConditionVariable((CONDITION_VARIABLE *)condition);
}

typedef struct {
    void *(*run)(void *);
    void *argument;
} thread_job;

static unsigned __stdcall run_thread(void *context) {
    thread_job job = *(thread_job *)context;
    free(context);
    job.run(job.argument);
    return 0;
}

bool gs_thread_start(void *(*run)(void *), void *argument) {
    thread_job *job = malloc(sizeof *job);
    if (!job)
        return false;
    *job = (thread_job){run, argument};
    uintptr_t thread = _beginthreadex(NULL, GS_THREAD_STACK, run_thread, job,
                                      STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    if (thread)
        CloseHandle((HANDLE)thread);
    else
        free(job);
    return thread != 0;
}

void gs_thread_yield(void) {
    SwitchToThread();
}

void gs_sleep(double seconds) {
    Sleep((DWORD)(seconds * 1e3));
}

/* Windows has no fork. */
void gs_after_fork(void (*reset)(void)) {
    (void)reset;
}

void gs_around_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    (void)before, (void)in_parent, (void)in_child;
}

double gs_seconds(void) {
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return (double)ticks.QuadPart / (double)rate.QuadPart;
}

/* The affinity mask covers one group of up to 64 processors, and is 0 for a process that spans
 * several. */
size_t gs_processor_count(void) {
    DWORD_PTR allowed, all;
    if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) && allowed)
        return (size_t)__builtin_popcountll(allowed);
    return gs_max(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS), 1);
}

void gs_processor_name(char *name, size_t size) {
    char text[256];
    DWORD length = sizeof text;
    if (RegGetValueA(HKEY_LOCAL_MACHINE, "HARDWARE\\DESCRIPTION\\System\\CentralProcessor\\0",
                     "ProcessorNameString", RRF_RT_REG_SZ, NULL, text, &length) != ERROR_SUCCESS)
        text[0] = '\0';
    for (size_t end = strlen(text); end > 0 && text[end - 1] == ' '; end--)
        text[end - 1] = '\0';
    snprintf(name, size, "%s", *text ? text + strspn(text, " ") : "CPU");
}

static MEMORYSTATUSEX memory_status(void) {
    MEMORYSTATUSEX status = {.dwLength = sizeof status};
    GlobalMemoryStatusEx(&status);
    return status;
}

uint64_t gs_physical_memory(void) {
    return memory_status().ullTotalPhys;
}

/* ullAvailPageFile is the memory that this process may still commit. */
uint64_t gs_available_memory(void) {
    MEMORYSTATUSEX status = memory_status();
    return gs_min(status.ullAvailPhys, status.ullAvailPageFile);
}

/* Windows requires a privilege for huge pages, so they are not used. A large block still starts on
 * a page boundary, which gs_mark_pages_reclaimable needs. */
void *gs_aligned_allocate(size_t bytes) {
    if (bytes > PTRDIFF_MAX)
        return NULL;
    return _aligned_malloc(gs_max(bytes, 1), bytes >= GS_HUGE_PAGE ? PAGE : GS_ALIGNMENT);
}

void gs_aligned_free(void *memory) {
    _aligned_free(memory);
}

/* Windows gives large pages only to a process with a special privilege. */
void gs_prefer_huge_pages(void *memory, size_t bytes) {
    (void)memory, (void)bytes;
}

void gs_mark_pages_reclaimable(void *memory, size_t bytes) {
    VirtualAlloc(memory, bytes, MEM_RESET, PAGE_READWRITE);
}

/* Unlocking pages that are not locked takes them out of the working set. */
void gs_evict_mapped_pages(const void *memory, size_t bytes) {
    VirtualUnlock((void *)memory, bytes);
}

/* Python has removed PATH and the current folder from the DLL search path. If `name` is a path, the
 * library's own folder is also searched for its dependencies. */
void *gs_library_open(const char *name) {
    char path[4096];
    DWORD mode, length = strpbrk(name, "/\\") ? GetFullPathNameA(name, sizeof path, path, NULL) : 0;
    bool is_path = length > 0 && length < sizeof path;
    DWORD search =
        LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | (is_path ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0);
    SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode); /* no dialogue box */
    HMODULE library = LoadLibraryExA(is_path ? path : name, NULL, search);
    SetThreadErrorMode(mode, NULL);
    return library;
}

void *gs_library_symbol(void *library, const char *name) {
    return (void *)GetProcAddress(library, name);
}

void gs_library_path(const void *symbol, char *path, size_t size) {
    const DWORD by_address =
        GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
    HMODULE library;
    size_t length = GetModuleHandleExA(by_address, symbol, &library)
                        ? GetModuleFileNameA(library, path, (DWORD)size)
                        : 0;
    path[length < size ? length : 0] = '\0';
    for (char *next = path; (next = strchr(next, '\\'));)
        *next = '/';
}
