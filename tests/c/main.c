/* Usage: core_tests [--opencl SUBJECT...]
 *
 * By default it tests the CPU core. With --opencl it runs the subjects' kernels on each OpenCL
 * device instead, on inputs that are small enough for a simulator. The subjects are arrays, linalg,
 * logistic, families, blocks, terms, rows, absorbed, mixed, draws and car.
 */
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

/* A NULL list selects every subject. */
static bool is_wanted(const char *subject, char **subjects) {
    while (subjects && *subjects && strcmp(*subjects, subject) != 0)
        subjects++;
    return !subjects || *subjects;
}

static void test_device(gs_device *device, char **subjects) {
    printf("%s (%s), %s, %s float64\n", device->spec, device->name, device->driver,
           device->has_float64 ? "with" : "without");
    if (is_wanted("arrays", subjects))
        test_arrays(device);
    if (is_wanted("linalg", subjects) && device->opencl)
        test_linalg(device);
    if (is_wanted("linalg", subjects))
        test_sparse(device);
    if (is_wanted("logistic", subjects))
        test_glm(device);
    if (is_wanted("families", subjects))
        test_families(device);
    if (is_wanted("blocks", subjects))
        test_blocks(device);
    if (is_wanted("terms", subjects))
        test_terms(device);
    if (is_wanted("rows", subjects))
        test_new_rows(device);
    if (is_wanted("absorbed", subjects))
        test_absorbed(device);
    if (is_wanted("mixed", subjects))
        test_mixed(device);
    if (is_wanted("draws", subjects))
        test_mixed_draws(device);
    if (is_wanted("car", subjects))
        test_car(device);
    CHECK(device->bytes_in_use == 0);
}

int main(int count, char **arguments) {
    gs_device *cpu;
    REQUIRE(gs_cpu_device(&cpu, &record));
    if (count > 1 && strcmp(arguments[1], "--opencl") == 0) {
        const gs_opencl_devices *listing;
        REQUIRE(gs_find_opencl_devices(&listing, &record));
        CHECK(listing->count > 0);
        for (size_t i = 0; i < listing->count; i++)
            test_device(listing->devices[i], count > 2 ? arguments + 2 : NULL);
    } else {
        test_elementary_double();
        test_elementary_single();
        test_row_functions();
        test_philox();
        test_dense();
        test_supernodal(cpu);
        test_threads();
        test_adaptation();
        test_newton();
        test_priors();
        test_device(cpu, NULL);
    }
    printf("C checks: %d held, %d did not\n", passed, failed);
    return failed != 0;
}
