/* Usage: core_tests [--opencl PART...], with the parts arrays, linalg, logistic, families and car.
 * By default it tests the CPU core. With the option it runs those parts' kernels on each OpenCL
 * device instead, on inputs small enough for a simulator. */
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

/* No list stands for every part. */
static bool is_wanted(const char *part, char **parts) {
    while (parts && *parts && strcmp(*parts, part) != 0)
        parts++;
    return !parts || *parts;
}

static void test_device(gs_device *device, char **parts) {
    printf("%s (%s), %s, %s float64\n", device->spec, device->name, device->driver,
           device->has_float64 ? "with" : "without");
    if (is_wanted("arrays", parts))
        test_arrays(device);
    if (is_wanted("linalg", parts) && device->opencl)
        test_linalg(device);
    if (is_wanted("logistic", parts))
        test_glm(device);
    if (is_wanted("families", parts))
        test_families(device);
    if (is_wanted("blocks", parts))
        test_blocks(device);
    if (is_wanted("car", parts))
        test_car(device);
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
            test_device(found->devices[i], count > 2 ? arguments + 2 : NULL);
    } else {
        test_elementary_double();
        test_elementary_single();
        test_philox();
        test_dense();
        test_threads();
        test_adaptation();
        test_device(cpu, NULL);
    }
    printf("C checks: %d held, %d did not\n", passed, failed);
    return failed != 0;
}
