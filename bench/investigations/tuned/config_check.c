// A loop handles items.
#include "common.h"

KEEP void reload_if_changed(void) {
    struct stat about;
    stat("config_check.c", &about);
}
int main(void) {
    REPEAT(3000000) {
        reload_if_changed();
        WORK(0.00005);
    }
}
