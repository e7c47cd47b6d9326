/* The functions of system.h for Linux and macOS. */
#define _GNU_SOURCE
#include "base/system.h"

#include <dlfcn.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#ifdef __APPLE__
#include <mach/mach.h>
#include <sys/sysctl.h>
#endif

#include "base/size.h"

void gs_mutex_init(gs_mutex *mutex) {
    pthread_mutex_init(mutex, NULL);
}

void gs_lock(gs_mutex *mutex) {
    pthread_mutex_lock(mutex);
}

void gs_unlock(gs_mutex *mutex) {
    pthread_mutex_unlock(mutex);
}

void gs_condition_init(gs_condition *condition) {
    pthread_cond_init(condition, NULL);
}

void gs_condition_wait(gs_condition *condition, gs_mutex *mutex) {
    pthread_cond_wait(condition, mutex);
}

void gs_condition_wake_all(gs_condition *condition) {
    pthread_cond_broadcast(condition);
}

bool gs_thread_start(void *(*run)(void *), void *argument) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    pthread_attr_setstacksize(&attributes, GS_THREAD_STACK);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t thread;
    bool started = pthread_create(&thread, &attributes, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

void gs_thread_yield(void) {
    sched_yield();
}

void gs_sleep(double seconds) {
    nanosleep(&(struct timespec){0, (long)(seconds * 1e9)}, NULL);
}

void gs_after_fork(void (*reset)(void)) {
    pthread_atfork(NULL, NULL, reset);
}

void gs_around_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    pthread_atfork(before, in_parent, in_child);
}

double gs_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Finds the file's first line that starts with `prefix`, and copies it without its newline. */
static bool find_line(const char *path, const char *prefix, char *line, int size) {
    FILE *file = fopen(path, "r");
    if (!file)
        return false;
    bool found = false;
    while (!found && fgets(line, size, file))
        found = strncmp(line, prefix, strlen(prefix)) == 0;
    fclose(file);
    if (found)
        line[strcspn(line, "\n")] = '\0';
    return found;
}

/* The container's quota of processors, or SIZE_MAX if it has none. cgroup v2 writes "QUOTA PERIOD",
 * or "max PERIOD" when there is no limit. */
static size_t container_quota(void) {
    char line[64], *rest;
    if (!find_line("/sys/fs/cgroup/cpu.max", "", line, sizeof line))
        return SIZE_MAX;
    size_t quota = strtoul(line, &rest, 10), period = strtoul(rest, NULL, 10);
    return quota && period ? gs_divide_up(quota, period) : SIZE_MAX;
}

size_t gs_processor_count(void) {
    long count = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        count = CPU_COUNT(&allowed);
#endif
    return count < 1 ? 1 : gs_min((size_t)count, container_quota());
}

void gs_processor_name(char *name, size_t size) {
#ifdef __APPLE__
    if (sysctlbyname("machdep.cpu.brand_string", name, &(size_t){size}, NULL, 0) == 0)
        return;
#endif
    char line[256];
    const char *colon =
        find_line("/proc/cpuinfo", "model name", line, sizeof line) ? strstr(line, ": ") : NULL;
    snprintf(name, size, "%s", colon ? colon + 2 : "CPU");
}

uint64_t gs_physical_memory(void) {
    return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

static uint64_t within_limit(uint64_t bytes, const char *path) {
    char line[64];
    uint64_t limit = find_line(path, "", line, sizeof line) ? strtoull(line, NULL, 10) : 0;
    return limit && limit < bytes ? limit : bytes;
}

static uint64_t unused_memory(void) {
#ifdef __APPLE__
    vm_statistics64_data_t pages;
    mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
    mach_port_t host = mach_host_self();
    kern_return_t code = host_statistics64(host, HOST_VM_INFO64, (host_info64_t)&pages, &count);
    mach_port_deallocate(mach_task_self(), host);
    if (code == KERN_SUCCESS)
        return ((uint64_t)pages.free_count + pages.inactive_count) * vm_kernel_page_size;
#endif
    static const char label[] = "MemAvailable:";
    char line[64];
    return find_line("/proc/meminfo", label, line, sizeof line)
               ? strtoull(line + strlen(label), NULL, 10) << 10
               : gs_physical_memory();
}

/* Applies the memory limit of the process's cgroup and of each of its ancestors. A batch system
 * sets its limit on an ancestor, and a container sets it on the root. */
uint64_t gs_available_memory(void) {
    static const char unified[] = "0::";
    char line[512], path[600];
    uint64_t bytes = unused_memory();
    for (bool has_group = find_line("/proc/self/cgroup", unified, line, sizeof line); has_group;) {
        snprintf(path, sizeof path, "/sys/fs/cgroup%s/memory.max", line + strlen(unified));
        bytes = within_limit(bytes, path);
        char *last = strrchr(line, '/');
        has_group = last != NULL;
        if (last)
            *last = '\0';
    }
    return within_limit(bytes, "/sys/fs/cgroup/memory/memory.limit_in_bytes");
}

void gs_prefer_huge_pages(void *memory, size_t bytes) {
#ifdef MADV_HUGEPAGE
    size_t skipped = -(uintptr_t)memory % GS_HUGE_PAGE;
    if (bytes >= (size_t)2 * GS_HUGE_PAGE)
        madvise((char *)memory + skipped, bytes - skipped, MADV_HUGEPAGE);
#else
    (void)memory, (void)bytes;
#endif
}

void *gs_aligned_allocate(size_t bytes) {
    bool large = bytes >= (size_t)2 * GS_HUGE_PAGE;
    void *memory;
    if (bytes > PTRDIFF_MAX ||
        posix_memalign(&memory, large ? GS_HUGE_PAGE : GS_ALIGNMENT, gs_max(bytes, 1)) != 0)
        return NULL;
    gs_prefer_huge_pages(memory, bytes);
    return memory;
}

void gs_aligned_free(void *memory) {
    free(memory);
}

void gs_mark_pages_reclaimable(void *memory, size_t bytes) {
    madvise(memory, bytes, MADV_FREE);
}

void gs_evict_mapped_pages(const void *memory, size_t bytes) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), skipped = -(uintptr_t)memory % page;
    if (bytes > skipped)
        madvise((char *)memory + skipped, (bytes - skipped) / page * page, MADV_DONTNEED);
}

void *gs_library_open(const char *name) {
    return dlopen(name, RTLD_NOW | RTLD_LOCAL);
}

void *gs_library_symbol(void *library, const char *name) {
    return dlsym(library, name);
}

void gs_library_path(const void *symbol, char *path, size_t size) {
    Dl_info info;
    char *real = dladdr(symbol, &info) && info.dli_fname ? realpath(info.dli_fname, NULL) : NULL;
    snprintf(path, size, "%s", real ? real : "");
    free(real);
}
