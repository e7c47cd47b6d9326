/* Usage: core_tests [--opencl [arrays | glm]]. By default it tests the CPU core. With the option it
 * runs every kernel on each OpenCL device instead, on inputs small enough for a simulator. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"

gs_call record;
static int passed, failed;

bool check_that(bool holds, const char *text, const char *file, int line) {
    if (holds)
        passed++;
    else if (failed++ < 20)
        printf("%s:%d: failed: %s\n", file, line, text);
    return holds;
}

void require_ok(gs_status status, const char *text) {
    if (status == GS_OK)
        return;
    printf("%s: %s\n", text, record.message);
    exit(1);
}

static void test_device(gs_device *device, const char *only) {
    printf("%s (%s), %s, %s float64\n", device->spec, device->name, device->driver,
           device->has_float64 ? "with" : "without");
    if (strcmp(only, "glm") != 0)
        test_arrays(device);
    if (strcmp(only, "arrays") != 0) {
        test_glm(device);
        test_families(device);
    }
    CHECK(device->bytes_in_use == 0);
}

int main(int count, char **arguments) {
    gs_device *cpu;
    REQUIRE(gs_cpu_device(&cpu, &record));
    if (count > 1 && strcmp(arguments[1], "--opencl") == 0) {
        const gs_opencl_devices *found;
        REQUIRE(gs_find_opencl_devices(&found, &record));
        CHECK(found->count > 0);
        for (size_t i = 0; i < found->count; i++)
            test_device(found->devices[i], count > 2 ? arguments[2] : "");
    } else {
        test_elementary_double();
        test_elementary_single();
        test_philox();
        test_dense();
        test_threads();
        test_adaptation();
        test_device(cpu, "");
    }
    printf("C checks: %d held, %d did not\n", passed, failed);
    return failed != 0;
}
