// A program computes in a cgroup.
#include "common.h"

KEEP void score_batch(void) { WORK(5); }
int main(void) { REPEAT(100) score_batch(); }
