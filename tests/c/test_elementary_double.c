#define GS_SINGLE 0
#include "elementary_checks.h"

void test_elementary_double(void) {
    check_elementary();
}
