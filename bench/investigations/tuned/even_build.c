// `make -j2` builds eight objects of one size.
#include "common.h"

int main(int count, char **words) {
    long units = atol(words[1]);
    WORK(units);
    fclose(fopen(words[2], "w"));
}
