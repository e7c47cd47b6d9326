/* The elementary functions in float64. */
#define GS_SINGLE 0
#include "elementary_checks.h"

/* Some C libraries use too few digits of pi in range reduction. The expected values are from
 * mpmath. */
static void check_large_angles(void) {
    volatile double angle = 1e22;
    CHECK(fabs(sin(angle) + 0.8522008497671888) < 1e-15);
    CHECK(fabs(cos(angle) - 0.523214785395139) < 1e-15);
}

void test_elementary_double(void) {
    check_elementary();
    check_large_angles();
}
