/* The C tests' harness. They run without Python, under AddressSanitizer and UBSan. */
#ifndef GS_TESTS_CHECK_H
#define GS_TESTS_CHECK_H

#include <string.h>

#include "array/dtype.h"
#include "models/glm/family.h"

/* Records a failure and continues. Evaluates to the condition. */
#define CHECK(condition) check_that((condition), #condition, __FILE__, __LINE__)
bool check_that(bool holds, const char *text, const char *file, int line);

/* Ends the run, with the core's message, unless the status is GS_OK. */
#define REQUIRE(status) require_ok((status), #status)
void require_ok(gs_status status, const char *text);

extern gs_call record;

static inline bool can_store(gs_device *device, gs_dtype dtype) {
    return gs_check_dtype(device, dtype, &record) == GS_OK;
}

/* The family of a distribution with its default link. */
static inline const gs_family *family_of(const char *distribution) {
    const gs_family *family = gs_families;
    while (strcmp(family->distribution->name, distribution) != 0)
        family++;
    return family;
}

void test_elementary_double(void);
void test_elementary_single(void);
void test_row_functions(void);
void test_philox(void);
void test_dense(void);
void test_threads(void);
void test_adaptation(void);
void test_newton(void);
void test_priors(void);
void test_supernodal(gs_device *device);
void test_arrays(gs_device *device);
void test_linalg(gs_device *device);
void test_sparse(gs_device *device);
void test_glm(gs_device *device);
void test_families(gs_device *device);
void test_blocks(gs_device *device);
void test_terms(gs_device *device);
void test_new_rows(gs_device *device);
void test_absorbed(gs_device *device);
void test_mixed(gs_device *device);
void test_mixed_draws(gs_device *device);
void test_car(gs_device *device);

#endif
