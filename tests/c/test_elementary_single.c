/* The elementary functions in float32. */
#define GS_SINGLE 1
#include "elementary_checks.h"

void test_elementary_single(void) {
    check_elementary();
}
